#include "text/survey.h"

#include <bit>
#include <cstring>
#include <utility>

namespace commit_horizon {
namespace {

// Stands for every unit outside ASCII, and for the one before the stretch.
constexpr int8_t kOther = 0x7F;

// A bit for each of 64 units.
struct Flags {
  uint64_t feeds = 0;
  uint64_t spaces = 0;
  uint64_t delimiters = 0;
  uint64_t doubts = 0;  // More than those that are stops.
};

#ifdef COMMIT_HORIZON_VECTORS
using vectors::BitsOf;
using vectors::Bytes;
using vectors::kWidth;
#else
// The same expressions serve one byte at a time.
using Bytes = int8_t;
constexpr size_t kWidth = 1;
uint64_t BitsOf(int flag) { return flag & 1; }
#endif

// Each of kAsciiKinds from kStartsJson on, unless its neighbour clears it, and all outside ASCII.
template <typename Units>
constexpr auto AreDoubtful(Units before, Units units, Units after) {
  // Pairs that differ in one bit take one comparison.
  const auto marks = (units < ' ') | (units == kOther) | ((units | 0x20) == '{') |
                     ((units | 2) == '^') | (units == '%') | (units == '&') | (units == '+');
  // No escape starts with a space, and no row in a word. The rest of kMayMatter end a word.
  return marks | ((units == '=') & (after != ' ')) |
         ((units == '\'') & ((before < ')') | (before == '[') | (before == kOther))) |
         (((units == 'T') | (units == 'Y') | (units == '>')) & (before > '@'));
}

constexpr bool DoubtsAllKinds() {
  for (int unit = 0; unit < kOther; ++unit) {
    if (kAsciiKinds[unit] >= kStartsJson && AreDoubtful<int>(kOther, unit, 'a') == 0) return false;
  }
  return true;
}
static_assert(DoubtsAllKinds());

Flags FlagsOf(const int8_t* first) {
  Flags flags;
  for (size_t at = 0; at < 64; at += kWidth) {
    const auto load = [from = first + at](int offset) {
      Bytes bytes;
      std::memcpy(&bytes, from + offset, kWidth);
      return bytes;
    };
    const Bytes bytes = load(0);
    flags.feeds |= BitsOf(bytes == '\n') << at;
    flags.spaces |= BitsOf(bytes == ' ') << at;
    flags.delimiters |= BitsOf((bytes == ',') | (bytes == ';') | (bytes == '|') | (bytes == '\t'))
                        << at;
    flags.doubts |= BitsOf(AreDoubtful(load(-1), bytes, load(1))) << at;
  }
  return flags;
}

// One delimiter at the end, as after a statement, divides nothing. Nor does an indent.
uint64_t DividersOf(const Flags& flags, int8_t before, int8_t after) {
  const uint64_t before_feeds = flags.feeds >> 1 | uint64_t{after == '\n'} << 63;
  const uint64_t before_spaces = flags.spaces >> 1 | uint64_t{after == ' '} << 63;
  const uint64_t after_blanks =
      (flags.spaces | flags.feeds) << 1 | uint64_t{before == ' ' || before == '\n'};
  return (flags.delimiters & ~before_feeds) | (flags.spaces & before_spaces & ~after_blanks);
}

// For a unit outside ASCII: its cell is all that there is to it.
bool OnlyFolds(char16_t unit) {
  const char32_t rune = Fold(unit);
  if (rune < 0x80) return kAsciiKinds[rune] < kStartsJson;
  return !IsHighSurrogate(unit) &&
         (!MayBeUnusual(unit) || (!IsIgnorable(unit) && ForeignDigitValue(unit) < 0));
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only what is written here is read
Survey::Survey(Text& text, std::u16string_view units) {
  const size_t size = units.size();
  Cell* const cells = text.Reserve(size);
  int8_t padded[kMaxUnits + 2 * kBits];
  int8_t* const bytes = padded + 16;
  size_t at = 0;
#ifdef COMMIT_HORIZON_VECTORS
  using namespace vectors;
  for (; at < size && size >= kWidth; at += kWidth) {
    at = std::min(at, size - kWidth);
    const Shorts halves[] = {Load<Shorts>(&units[at]), Load<Shorts>(&units[at + 8])};
    const Shorts one_unit = Shorts{} + static_cast<int16_t>(Cell::kOneUnit >> 16);
    for (size_t half = 0; half < 2; ++half) {
      Store(WidenFirst(halves[half], one_unit), cells + at + 8 * half);
      Store(WidenLast(halves[half], one_unit), cells + at + 8 * half + 4);
    }
    // The upper half of the units would become negative bytes.
    const Bytes narrow = Narrow(halves[0], halves[1]);
    Store(narrow ^ (narrow < 0), bytes + at);
  }
#endif
  for (; at < size; ++at) {
    cells[at] = Cell(units[at], 1, JsonPlace::kOutside);
    bytes[at] = static_cast<int8_t>(std::min<int>(units[at], kOther));
  }
  bytes[-1] = kOther;
  std::memset(bytes + size, 'a', kBits + 1);

  uint16_t* stop = stops_;
  bool is_divided = false;
  for (at = 0; at <= size; at += kBits) {
    const Flags flags = FlagsOf(bytes + at);
    uint64_t dividers = DividersOf(flags, (bytes + at)[-1], bytes[at + kBits]);
    uint64_t stops = flags.feeds | (size - at < kBits ? uint64_t{1} << (size - at) : 0);
    for (uint64_t left = flags.doubts & ~flags.feeds & ~flags.delimiters; left != 0;
         left &= left - 1) {
      const size_t index = at + std::countr_zero(left);
      const char16_t unit = units[index];
      const uint64_t bit = left & -left;
      if (unit < 0x80) {
        stops |= kAsciiKinds[unit] != 0 && text.Matters(units, index) ? bit : 0;
      } else if (!kPlainBlocks[unit >> 4]) {
        const char32_t rune = Fold(unit);
        // Later units are judged by their neighbours as folded.
        cells[index] = Cell(rune, 1, JsonPlace::kOutside);
        if (!OnlyFolds(unit)) {
          stops |= bit;
        } else if (rune < 0x80 ? rune == U' ' || kAsciiKinds[rune] == kDelimits
                               : IsBoxDrawing(rune)) {
          dividers |= bit;
        }
      }
    }
    // A divider's bit carries as far as the next stop.
    const uint64_t sum = ~stops + ((dividers | (is_divided ? 1 : 0)) & ~stops);
    divided_[at / kBits] = sum | (is_divided ? 1 : 0);
    is_divided = sum < ~stops;
    // Always a few, which saves a branch that no processor could foresee.
    do {
      for (int count = 0; count < 3; ++count, stops &= stops - 1) {
        *stop = static_cast<uint16_t>(at + std::countr_zero(stops | uint64_t{1} << 63));
        stop += stops != 0 ? 1 : 0;
      }
    } while (stops != 0);
  }
}

}  // namespace commit_horizon
