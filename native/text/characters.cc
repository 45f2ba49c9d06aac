#include "text/characters.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace commit_horizon {
namespace {

// The zero of each run of ten digits, as of Unicode 17.
constexpr char32_t kZeros[] = {
    0x660,   0x6F0,   0x7C0,   0x966,   0x9E6,   0xA66,   0xAE6,   0xB66,   0xBE6,   0xC66,
    0xCE6,   0xD66,   0xDE6,   0xE50,   0xED0,   0xF20,   0x1040,  0x1090,  0x17E0,  0x1810,
    0x1946,  0x19D0,  0x1A80,  0x1A90,  0x1B50,  0x1BB0,  0x1C40,  0x1C50,  0xA620,  0xA8D0,
    0xA900,  0xA9D0,  0xA9F0,  0xAA50,  0xABF0,  0xFF10,  0x104A0, 0x10D30, 0x10D40, 0x11066,
    0x110F0, 0x11136, 0x111D0, 0x112F0, 0x11450, 0x114D0, 0x11650, 0x116C0, 0x116D0, 0x116DA,
    0x11730, 0x118E0, 0x11950, 0x11BF0, 0x11C50, 0x11D50, 0x11DA0, 0x11DE0, 0x11F50, 0x16130,
    0x16A60, 0x16AC0, 0x16B50, 0x16D70, 0x1CCF0, 0x1D7CE, 0x1D7D8, 0x1D7E2, 0x1D7EC, 0x1D7F6,
    0x1E140, 0x1E2F0, 0x1E4F0, 0x1E5F1, 0x1E950, 0x1FBF0};

// First and last, ascending.
constexpr std::pair<char32_t, char32_t> kIgnorable[] = {
    {0xAD, 0xAD},       {0x34F, 0x34F},    {0x61C, 0x61C},   {0x115F, 0x1160}, {0x17B4, 0x17B5},
    {0x180B, 0x180F},   {0x200B, 0x200F},  {0x202A, 0x202E}, {0x2060, 0x206F}, {0x3164, 0x3164},
    {0xFE00, 0xFE0F},   {0xFEFF, 0xFEFF},  {0xFFA0, 0xFFA0}, {0xFFF0, 0xFFF8}, {0x1BCA0, 0x1BCA3},
    {0x1D173, 0x1D17A}, {0xE0000, 0xE0FFF}};

// The names of consecutive characters from `first` on. A dash stands for one that has no name.
struct NamedRun {
  char32_t first;
  std::string_view names;
};

constexpr NamedRun kNamedRuns[] = {
    {U'\t', "Tab NewLine"},
    {U'!', "excl quot num dollar percnt amp apos lpar rpar ast plus comma - period sol"},
    {U':', "colon semi lt equals gt quest commat"},
    {U'[', "lsqb bsol rsqb Hat lowbar grave"},
    {U'[', "lbrack - rbrack - UnderBar"},
    {U'{', "lcub vert rcub"},
    {U'{', "lbrace verbar rbrace"},
    {0xA0, "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg"},
    {0xA0, "NonBreakingSpace"},
    {0xB0, "deg plusmn sup2 sup3 acute micro para middot cedil sup1 ordm raquo"},
    {0xC0,
     "Agrave Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute "
     "Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml "
     "Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc "
     "euml igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash "
     "ugrave uacute ucirc uuml yacute thorn yuml"},
    {0x100,
     "Amacr amacr Abreve abreve Aogon aogon Cacute cacute Ccirc ccirc Cdot cdot Ccaron ccaron "
     "Dcaron dcaron Dstrok dstrok Emacr emacr - - Edot edot Eogon eogon Ecaron ecaron Gcirc "
     "gcirc Gbreve gbreve Gdot gdot Gcedil - Hcirc hcirc Hstrok hstrok Itilde itilde Imacr imacr "
     "- - Iogon iogon Idot imath IJlig ijlig Jcirc jcirc Kcedil kcedil kgreen Lacute lacute "
     "Lcedil lcedil Lcaron lcaron Lmidot lmidot Lstrok lstrok Nacute nacute Ncedil ncedil Ncaron "
     "ncaron napos ENG eng Omacr omacr - - Odblac odblac OElig oelig Racute racute Rcedil rcedil "
     "Rcaron rcaron Sacute sacute Scirc scirc Scedil scedil Scaron scaron Tcedil tcedil Tcaron "
     "tcaron Tstrok tstrok Utilde utilde Umacr umacr Ubreve ubreve Uring uring Udblac udblac "
     "Uogon uogon Wcirc wcirc Ycirc ycirc Yuml Zacute zacute Zdot zdot Zcaron zcaron"},
    {0x2002,
     "ensp emsp emsp13 emsp14 - numsp puncsp thinsp hairsp ZeroWidthSpace zwnj zwj lrm rlm"},
    {0x2009, "ThinSpace VeryThinSpace"},
    {0x2010, "hyphen - - ndash mdash - - - lsquo rsquo sbquo - ldquo rdquo bdquo"},
    {0x2010, "dash"},
    {0x205F, "MediumSpace NoBreak"},
    {0x2212, "minus"}};

}  // namespace

constexpr std::array<bool, 0x2000> kUnusualBlocks = [] {
  std::array<bool, 0x2000> blocks{};
  const auto add = [&blocks](char32_t first, char32_t last) {
    for (size_t block = first >> 4; block <= last >> 4 && block < blocks.size(); ++block)
      blocks[block] = true;
  };
  for (const char32_t zero : kZeros) add(zero, zero + 9);
  for (const auto& [first, last] : kIgnorable) add(first, last);
  return blocks;
}();

constexpr std::array<bool, 0x1000> kPlainBlocks = [] {
  std::array<bool, 0x1000> blocks{};
  for (char32_t first = 0x80; first < 0x10000; first += 16) {
    bool is_plain = !kUnusualBlocks[first >> 4] && !IsHighSurrogate(first) && !IsBoxDrawing(first);
    for (char32_t rune = first; rune < first + 16 && first < 0x3010; ++rune)
      is_plain = is_plain && Fold(rune) == rune;
    blocks[first >> 4] = is_plain && first < 0xFF00;
  }
  return blocks;
}();

int ForeignDigitValue(char32_t rune) {
  const char32_t* const after = std::upper_bound(std::begin(kZeros), std::end(kZeros), rune);
  return after != kZeros && rune - after[-1] < 10 ? static_cast<int>(rune - after[-1]) : -1;
}

bool IsIgnorable(char32_t rune) {
  for (const auto& [first, last] : kIgnorable) {
    if (rune <= last) return rune >= first;
  }
  return false;
}

char32_t NamedCharacter(std::string_view name) {
  for (auto [rune, names] : kNamedRuns) {
    for (; !names.empty(); ++rune) {
      const std::string_view known = names.substr(0, names.find(' '));
      if (known == name) return rune;
      names.remove_prefix(std::min(names.size(), known.size() + 1));
    }
  }
  return 0;
}

}  // namespace commit_horizon
