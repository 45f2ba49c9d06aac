#include "text/markup.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "text/characters.h"
#include "text/text_reader.h"

namespace commit_horizon {
namespace {

// What each Read function returns if its text is no markup. Its position is then of no use.
constexpr char32_t kNone = 0;

bool IsCharacter(char32_t rune) {
  return rune <= 0x10FFFF && !IsHighSurrogate(rune) && !IsLowSurrogate(rune) &&
         (rune >= U' ' || IsAmong(rune, U"\t\n\r\x1B"));
}

// The rune as a reader sees it.
char32_t Seen(char32_t rune) {
  if (rune < 0x80) return rune;
  if (IsIgnorable(rune)) return kInvisible;
  const int digit = ForeignDigitValue(rune);
  return digit >= 0 ? U'0' + digit : Fold(rune);
}

class Parser : public TextReader {
 public:
  Parser(const Text& text, Offset start, Offset line_start)
      : TextReader(text, {start, text.end()}, Markup::kMaxUnits), line_start_(line_start) {}

  Markup Read() {
    const char32_t first = Next();
    const char32_t decoded = ReadAfter(first);
    const char32_t rune = decoded == kEscape      ? ReadTerminalCode()
                          : decoded == kInvisible ? decoded
                                                  : Seen(decoded);
    const auto units = static_cast<uint32_t>(at_ - start_);
    if (rune == kNone || (rune == first && units == text_.at(start_).units())) return {};
    return {rune, units, cut_};
  }

 private:
  // Reads at least one digit and at most `most`; all `most` if `exact`.
  char32_t ReadNumber(int base, int most, bool exact) {
    char32_t number = 0;
    for (int count = 0; count < most; ++count, Next()) {
      const int digit = HexValue(Peek());
      if (digit < 0 || digit >= base) return exact ? kNone : number;
      number = number * base + digit;
    }
    return number;
  }

  char32_t ReadAfter(char32_t first) {
    if (first == U'%') return ReadPercent();
    if (first == U'&') return ReadReference();
    if (first == U'\\') return ReadBackslash();
    if (first == U'=') return ReadQuotedPrintable();
    if (first == U'+') return ReadPlus();
    // How `cat -v` and many logs write the escape character.
    return first == U'^' && Take(U"[") ? kEscape : first;
  }

  // One character of UTF-8, after its first percent sign. `sign` introduces each later byte.
  char32_t ReadUtf8(std::u32string_view sign) {
    const char32_t lead = ReadNumber(16, 2, true);
    if (lead < 0x80) return IsCharacter(lead) ? lead : kNone;
    if (lead < 0xC2 || lead > 0xF4) return kNone;
    const int length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    char32_t rune = lead & (0x7F >> length);
    for (int i = 1; i < length; ++i) {
      const char32_t byte = Take(sign) ? ReadNumber(16, 2, true) : kNone;
      if ((byte & 0xC0) != 0x80) return kNone;
      rune = rune << 6 | (byte & 0x3F);
    }
    return IsCharacter(rune) && Utf8Length(rune) == length ? rune : kNone;
  }

  // After `://name:`. The escapes there belong to a password, and must not split it into words.
  bool IsInUrlPassword() const {
    bool has_colon = false;
    for (Offset at = start_ - 1; at >= reach(); --at) {
      const Cell cell = text_.at(at);
      if (cell.units() == 0) continue;
      if (cell.rune() == U'/') return has_colon && RuneBefore(at) == U'/';
      if (cell.is_marked() || cell.rune() <= U' ' || IsAmong(cell.rune(), U"\"?")) return false;
      has_colon |= cell.rune() == U':';
    }
    return false;
  }

  char32_t ReadPercent() {
    const Offset from = at_;
    // A URL inside a URL is encoded twice.
    char32_t rune = Take(U"25") ? ReadUtf8(U"%25") : kNone;
    if (rune == kNone) {
      at_ = from;
      rune = ReadUtf8(U"%");
    }
    if (rune == kNone || IsInUrlPassword()) return kNone;
    // Encoders leave letters and digits alone, and seldom start a word with an escape.
    const bool starts_word = IsAmong(RuneBefore(start_), U" \t\n'\"`");
    if (IsAlphanumeric(rune) || (starts_word && IsDigit(Peek()))) cut_ = Cut::kKept;
    return rune;
  }

  char32_t ReadQuotedPrintable() {
    cut_ = Cut::kGuessed;
    const char32_t before = RuneBefore(start_);
    if (before == U'=') return kNone;
    if (EndsLine(Peek())) {
      const bool is_bare = Next() == U'\n';
      return IsSoftBreak(is_bare) && (is_bare || Take(U"\n")) ? kInvisible : kNone;
    }
    const Offset from = at_;
    const char32_t high = Next();
    if (HexValue(high) < 0 || !MayBeQuotedByte(before, high, Next())) return kNone;
    const Offset after = std::exchange(at_, from);
    const char32_t byte = ReadNumber(16, 2, true);
    if (byte >= 0x80) {
      at_ = from;
      if (const char32_t rune = ReadUtf8(U"="); rune != kNone) return rune;
      // Latin-1, unless the digits are the start of a hash.
      at_ = after;
      return (byte >= 0xC0 || byte == 0xA0) && (HexValue(Peek()) < 0 || Peek() >= U'a') ? byte
                                                                                        : kNone;
    }
    if (IsAlphanumeric(byte) || !IsCharacter(byte) || byte == kEscape) return kNone;
    // After a name, it is still the start of a number or an id in `n=400` and `id=2B41`.
    const bool follows_name = IsAsciiLetter(before) || before == U'_';
    return !follows_name || byte == U'=' || IsAsciiLetter(Peek()) ? byte : kNone;
  }

  // The line is `name: value` or `name=value`, and too short for mail to have broken it.
  bool EndsSetting() const {
    if (line_start_ < reach()) return false;
    const auto is_in_name = [](Cell cell) {
      return IsAlphanumeric(cell.rune()) || IsAmong(cell.rune(), U"_.-");
    };
    const Offset name =
        text_.Find({line_start_, start_}, [](Cell cell) { return !IsAmong(cell.rune(), U" -"); });
    const Offset sign = text_.Find({name, start_}, std::not_fn(is_in_name));
    if (sign + 2 >= start_ || text_.at(sign).is_marked() || !IsAmong(text_.at(sign).rune(), U":="))
      return false;
    return text_.Find({sign + 2, start_}, [](Cell cell) { return cell.rune() == U' '; }) == start_;
  }

  // Mail breaks a line anywhere, but settings and base64 end in an equals sign too.
  bool IsSoftBreak(bool is_bare) const {
    constexpr Offset kFullLine = 75;
    constexpr Offset kLongRun = 20;
    Offset run = start_;  // Of base64, in either alphabet.
    bool has_lower = false;
    bool has_upper = false;
    bool has_digit = false;
    bool has_dash = false;
    for (; run > reach() && !text_.at(run - 1).is_marked(); --run) {
      const char32_t rune = text_.at(run - 1).rune();
      if (!IsAlphanumeric(rune) && !IsAmong(rune, U"+/-_")) break;
      has_lower |= rune >= U'a';
      has_upper |= rune >= U'A' && rune <= U'Z';
      has_digit |= IsDigit(rune);
      has_dash |= rune == U'-' || rune == U'_';
    }
    // Mail would have written the setting's own sign as `=3D`.
    if (run > reach() && text_.at(run - 1).rune() == U'=' && !text_.at(run - 1).is_marked()) {
      return false;
    }
    if (start_ - line_start_ == kFullLine) return true;
    const Offset length = start_ - run;
    if (run == line_start_ &&
        (length == 0 || (IsAsciiLetter(text_.at(run).rune()) && (is_bare || !has_lower)))) {
      return false;
    }
    if (is_bare && has_lower && (has_upper || has_digit) && EndsSetting()) return false;
    if (!has_lower || !has_upper) return true;
    // One sign of padding follows three characters, the last with two bits to spare.
    const bool is_cut = run == reach() && run > 0;
    const bool is_padded = (length % 4 == 3 || is_cut) && length > 8 &&
                           IsAmong(RuneBefore(start_), U"AEIMQUYcgkosw048");
    return !is_padded && !(is_bare && !has_dash && length >= kLongRun);
  }

  char32_t ReadReference() {
    if (!Take(U"amp;")) return ReadReferenceName();
    // Escaped twice, as in `&amp;nbsp;`.
    const Offset from = at_;
    const char32_t rune = ReadReferenceName();
    if (rune == kNone) at_ = from;
    return rune == kNone ? U'&' : rune;
  }

  char32_t ReadReferenceName() {
    constexpr size_t kLongestName = 16;
    if (Take(U"#")) {
      const char32_t rune = ReadNumber(Take(U"x") || Take(U"X") ? 16 : 10, 8, false);
      // Browsers do without the semicolon, but then it may be a number sign before a value.
      if (!Take(U";")) cut_ = Cut::kKept;
      return IsCharacter(rune) ? rune : kNone;
    }
    if (!IsAsciiLetter(Peek())) return kNone;
    std::string name;
    while (name.size() < kLongestName && IsAlphanumeric(Peek())) name += static_cast<char>(Next());
    return Take(U";") ? NamedCharacter(name) : kNone;
  }

  char32_t ReadBackslash() {
    if (Take(U"033") || Take(U"33") || Take(U"e")) return kEscape;
    const char32_t next = Next();
    if (next == U'x' || next == U'u') {
      // How programs print what has no glyph. Letters stay, because `CORP\u1234567` is a login.
      const char32_t rune = ReadNumber(16, next == U'x' ? 2 : 4, true);
      const char32_t seen = Seen(rune);
      const bool is_mark = seen == kInvisible || (seen < 0x7F && !IsAlphanumeric(seen));
      return is_mark && IsCharacter(rune) ? rune : kNone;
    }
    cut_ = Cut::kWidened;
    return next > U' ' && next < 0x7F && !IsAlphanumeric(next) ? next : kNone;
  }

  // After the escape character. A code that moves the cursor leaves a gap.
  char32_t ReadTerminalCode() {
    if (Take(U"(B")) return kInvisible;
    if (Take(U"\\")) return U' ';
    const char32_t command = ReadTerminalCommand();
    if (IsInvisibleCommand(command)) return kInvisible;
    return IsAsciiLetter(command) ? U' ' : kNone;
  }

  // A space, inside a query's value or after other encoding in the same word.
  char32_t ReadPlus() {
    bool in_name = false;
    for (Offset at = start_ - 1; at >= reach(); --at) {
      const Cell cell = text_.at(at);
      const char32_t rune = cell.rune();
      if (cell.units() == 0) continue;
      if (rune == U'=' && at + cell.units() == start_) return kNone;
      if (cell.is_marked() && IsAmong(rune, U"%+")) return U' ';
      // A marked semicolon ends `&amp;`.
      if (in_name && IsAmong(rune, cell.is_marked() ? U"&;" : U"?&")) return U' ';
      if (rune <= U' ' || IsAmong(rune, U"\"'`,;<>")) return kNone;
      // An earlier plus has found nothing before it, unless it was a value's sign.
      if (rune == U'+' && RuneBefore(at) != U'=') return kNone;
      in_name = rune == U'=' || (in_name && (IsAlphanumeric(rune) || IsAmong(rune, U"_-.[]")));
    }
    return kNone;
  }

  // How far back the text is sure to be kept.
  Offset reach() const { return std::max<Offset>(start_ - Markup::kMaxUnits, 0); }

  // A space if there is nothing within reach.
  char32_t RuneBefore(Offset at) const {
    while (--at >= reach()) {
      if (text_.at(at).units() > 0) return text_.at(at).rune();
    }
    return U' ';
  }

  const Offset line_start_;
  Cut cut_ = Cut::kDropped;
};

}  // namespace

std::optional<Markup> ReadMarkup(const Text& text, Offset start, Offset line_start, bool final) {
  Parser parser(text, start, line_start);
  const Markup markup = parser.Read();
  if (parser.starved() && !final) return std::nullopt;
  return markup;
}

}  // namespace commit_horizon
