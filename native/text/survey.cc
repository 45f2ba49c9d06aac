#include "text/survey.h"

#include <bit>
#include <cstring>
#include <utility>

namespace commit_horizon {
namespace {

// Stands for every unit outside ASCII, and for those around the stretch.
constexpr int8_t kOther = 0x7F;

// A bit for each of 64 units.
struct Flags {
  uint64_t feeds = 0;
  uint64_t doubts = 0;  // More than those that are stops.
  uint64_t dividers = 0;
};

#ifdef COMMIT_HORIZON_VECTORS
using vectors::Bytes;
using vectors::kWidth;
#else
// The same expressions serve one byte at a time.
using Bytes = int8_t;
constexpr size_t kWidth = 1;
uint64_t BitsOf(int flag) { return flag & 1; }
#endif

// One comparison is left for each character that has one of the kinds.
template <uint8_t kKinds, int8_t kFirst = 0>
auto HasKind(Bytes bytes) {
  decltype(bytes == 0) found{};
  [&]<int8_t... kByte>(std::integer_sequence<int8_t, kByte...>) {
    ((found =
          kByte < kFirst || (kAsciiKinds[kByte] & kKinds) == 0 ? found : found | (bytes == kByte)),
     ...);
  }
  (std::make_integer_sequence<int8_t, kOther>());
  return found;
}

Flags FlagsOf(const int8_t* first) {
#ifdef COMMIT_HORIZON_VECTORS
  using vectors::BitsOf;
#endif
  Flags flags;
  for (size_t at = 0; at < 64; at += kWidth) {
    const auto load = [from = first + at](int offset) {
      Bytes bytes;
      std::memcpy(&bytes, from + offset, kWidth);
      return bytes;
    };
    const Bytes before = load(-1), bytes = load(0), after = load(1);
    // No escape starts with a space. The rest of kMayMatter end a word, and so follow a letter.
    const auto doubts = ((bytes < ' ') & (bytes != '\t')) | (bytes == kOther) |
                        HasKind<kStartsJson | kStartsMarkup, ' '>(bytes) |
                        ((bytes == '=') & (after != ' ')) |
                        (HasKind<kMayMatter, '>'>(bytes) & (before > '@'));
    // One delimiter at the end, as after a statement, divides nothing. Nor does an indent.
    const auto dividers = (HasKind<kDelimits>(bytes) & (after != '\n')) |
                          ((bytes == ' ') & (after == ' ') & (before != ' ') & (before != '\n'));
    flags.feeds |= BitsOf(bytes == '\n') << at;
    flags.doubts |= BitsOf(doubts) << at;
    flags.dividers |= BitsOf(dividers) << at;
  }
  return flags;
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
    const auto [feeds, doubts, dividers] = FlagsOf(bytes + at);
    uint64_t stops = feeds | (size - at < kBits ? uint64_t{1} << (size - at) : 0);
    for (uint64_t left = doubts & ~feeds; left != 0; left &= left - 1) {
      const size_t index = at + std::countr_zero(left);
      const char16_t unit = units[index];
      if (unit < 0x80 ? kAsciiKinds[unit] == 0 || !text.Matters(units, index) : IsPlainWide(unit))
        continue;
      // Later units are judged by their neighbours as folded.
      cells[index] = Cell(Fold(unit), 1, JsonPlace::kOutside);
      stops |= uint64_t{1} << (index - at);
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
