// Text as the automaton reads it: one cell per UTF-16 unit of the original, so that offsets need no
// conversion, with each character folded and stored in the cell of its first unit.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "small_buffer.h"
#include "text/characters.h"
#include "vectors.h"

namespace commit_horizon {

// UTF-16 units from the start of a channel's original text.
using Offset = int64_t;

struct Range {
  Offset start;
  Offset end;
};

// Stands for text that a reader does not see. It is no character, and takes no bytes of UTF-8.
constexpr char32_t kInvisible = 0x1FFFFF;

// Where a character stands in a JSON document within the text.
// kInNumber follows a number's sign or point, where no string can start.
enum class JsonPlace : uint8_t { kOutside, kBetweenValues, kInString, kInNumber };

class Cell {
 public:
  // A filler: a later unit of the character before it.
  Cell() = default;
  Cell(char32_t rune, uint32_t units, JsonPlace place)
      : bits_(rune | units << 21 | static_cast<uint32_t>(place) << 28) {}

  char32_t rune() const { return bits_ & 0x1FFFFF; }
  // Original UTF-16 units: 1, 2 for a surrogate pair, more for an escape, 0 for a filler.
  uint32_t units() const { return bits_ >> 21 & 0x7F; }
  // One unit, and one byte of UTF-8.
  bool is_ascii() const { return (bits_ & kCharacter & ~0x7F) == kOneUnit; }
  JsonPlace place() const { return static_cast<JsonPlace>(bits_ >> 28 & 3); }
  // The quotes of a JSON string.
  bool opens_string() const { return (bits_ & kOpensString) != 0; }
  bool closes_string() const {
    return rune() == U'"' && units() == 1 && place() == JsonPlace::kInString;
  }
  // Part of a Mark; see marked_text.h.
  bool is_marked() const { return (bits_ & kMarked) != 0; }

 private:
  friend class Survey;
  friend class Text;
  static constexpr uint32_t kCharacter = 0x0FFFFFFF;  // The rune and the units.
  static constexpr uint32_t kOneUnit = 1U << 21;
  static constexpr uint32_t kOpensString = 1U << 30;
  static constexpr uint32_t kMarked = 1U << 31;

  uint32_t bits_ = 0;
};

constexpr int Utf8Length(char32_t rune) {
  return rune < 0x80 ? 1 : rune < 0x800 ? 2 : rune < 0x10000 ? 3 : rune != kInvisible ? 4 : 0;
}

// Writes up to four bytes, and returns the length. A lone surrogate takes three bytes, which RE2
// reads as one character.
inline int EncodeUtf8(char32_t rune, uint8_t* bytes) {
  const auto six_bits = [rune](int shift) {
    return static_cast<uint8_t>(0x80 | (rune >> shift & 0x3F));
  };
  if (rune < 0x80) {
    bytes[0] = static_cast<uint8_t>(rune);
    return 1;
  }
  if (rune < 0x800) {
    bytes[0] = static_cast<uint8_t>(0xC0 | rune >> 6);
    bytes[1] = six_bits(0);
    return 2;
  }
  if (rune < 0x10000) {
    bytes[0] = static_cast<uint8_t>(0xE0 | rune >> 12);
    bytes[1] = six_bits(6);
    bytes[2] = six_bits(0);
    return 3;
  }
  bytes[0] = static_cast<uint8_t>(0xF0 | rune >> 18);
  bytes[1] = six_bits(12);
  bytes[2] = six_bits(6);
  bytes[3] = six_bits(0);
  return Utf8Length(rune);
}

// What an ASCII character may be a part of. All from kStartsJson on may end a run of plain text.
// kMayMatter is for the many characters that seldom do: see Text::Matters.
enum AsciiKind : uint8_t {
  kDelimits = 1,
  kStartsJson = 2,
  kStartsMarkup = 4,
  kEndsLine = 8,
  kMayMatter = 16
};
inline constexpr std::array<uint8_t, 0x80> kAsciiKinds = [] {
  std::array<uint8_t, 0x80> kinds{};
  kinds['|'] = kinds[','] = kinds[';'] = kinds['\t'] = kDelimits;
  kinds['{'] = kinds['['] = kStartsJson;
  kinds['%'] = kinds['&'] = kinds['\\'] = kinds['+'] = kinds['^'] = kinds[0x1B] = kStartsMarkup;
  kinds['\n'] = kinds['\r'] = kEndsLine;
  kinds['='] = kinds['T'] = kinds['Y'] = kinds['>'] = kinds['\''] = kMayMatter;
  return kinds;
}();

constexpr bool EndsLine(char32_t rune) { return rune == U'\n' || rune == U'\r'; }

// False if an equals sign between these is surely no escape of quoted-printable. After a name, two
// digits are a number, as in `port=22`, but an address needs its `=40`.
constexpr bool MayBeQuotedByte(char32_t before, char32_t high, char32_t low) {
  if (HexValue(high) < 0 || HexValue(low) < 0 || high >= U'a' || low >= U'a') return false;
  const bool follows_name = IsAsciiLetter(before) || before == U'_';
  return !follows_name || !IsDigit(high) || !IsDigit(low) || (high == U'4' && low == U'0');
}

struct AsciiRange {
  char first;
  char last;
};
inline constexpr AsciiRange kSpaces{' ', ' '};
inline constexpr AsciiRange kDigits{'0', '9'};

enum class Look : uint8_t { kQuickly, kClosely };

// The recent part of a channel's text. Offsets in [begin(), end()) can be read.
class Text {
 public:
  // Decodes more text. An unfinished surrogate pair or JSON escape waits for the next call.
  void Append(std::u16string_view units);
  // True if AppendPlain may be called.
  bool takes_plain() const { return json_ == Json::kOutside && !is_waiting(); }
  bool is_waiting() const { return !waiting_.empty(); }
  // Appends the leading units that need no decoding, for as long as `accept(unit, offset)` does and
  // up to the end of the line. Returns their number, and adds their kinds to `kinds`. This lets a
  // cursor read plain text in one loop instead of three.
  // kQuickly stops at all that may matter, which keeps a call out of the loop.
  template <Look kLook, typename Accept>
  size_t AppendPlain(std::u16string_view units, Accept accept, uint8_t& kinds) {
    Cell* const out = Reserve(units.size());
    const Offset first = end();
    const auto take = [&](size_t index) {
      out[index] = Cell(units[index], 1, JsonPlace::kOutside);
      return accept(units[index], first + static_cast<Offset>(index));
    };
    size_t read = 0;
    uint32_t found = kinds;
    for (; read < units.size() && units[read] < 0x80; ++read) {
      const uint32_t kind = kAsciiKinds[units[read]];
      if (kind >= kStartsJson) [[unlikely]] {
        if (kLook == Look::kClosely && kind != kEndsLine && !Matters(units, read) && take(read))
          continue;
        if (kind == kEndsLine && take(read)) {
          found |= kEndsLine;
          ++read;
        }
        break;
      }
      if (!take(read)) break;
      found |= kind;
    }
    kinds = static_cast<uint8_t>(found);
    size_ += read;
    return read;
  }
  // Appends units whose cells a Survey has written, where AppendPlain could.
  void AppendSurveyed(size_t count) { size_ += count; }
  void TakeBack(size_t count) { size_ -= count; }
  // Appends a character that is one unit and needs no decoding, where AppendPlain could.
  void AppendPlain(char16_t unit) {
    *Reserve(1) = Cell(unit, 1, JsonPlace::kOutside);
    ++size_;
  }
  // Takes what is waiting as it stands.
  void Flush();
  // True if `count` more units would pass the usual capacity, so that it is time to Forget.
  bool IsCrowded(size_t count) const { return size_ + count > kUsualCapacity; }
  // Allows text before `offset` to be dropped, and says whether it was.
  bool Forget(Offset offset) {
    // Moving cells only once a third of them are spent keeps this linear.
    if (offset <= begin_ || (offset - begin_) * 2 < end() - offset) return false;
    Drop(offset);
    return true;
  }
  void Mark(Range range) {
    for (Offset at = range.start; at < range.end; ++at)
      cells_.data()[at - begin_].bits_ |= Cell::kMarked;
  }
  void Reset();

  Offset begin() const { return begin_; }
  Offset end() const { return begin_ + static_cast<Offset>(size_); }
  // Includes the units that are waiting.
  Offset received() const { return end() + static_cast<Offset>(waiting_.size()); }
  Cell at(Offset offset) const { return cells_.data()[offset - begin_]; }
  const Cell* cells_from(Offset offset) const { return cells_.data() + (offset - begin_); }
  // The first offset in the range whose cell passes `test`, or the range's end.
  template <typename Test>
  Offset Find(Range range, Test test) const {
    const Cell* const first = cells_from(range.start);
    return range.start + (std::find_if(first, first + (range.end - range.start), test) - first);
  }
  // The same as Find, but only the cells are tested that have one of `kAscii`, or are not ASCII.
  template <char... kAscii, typename Test>
  Offset FindAmong(Range range, Test test) const {
#ifdef COMMIT_HORIZON_VECTORS
    using namespace vectors;
    for (; range.start < range.end && HasVectorAt(range.start); range.start += kWidth) {
      const Bytes bytes = BytesAt(cells_from(range.start));
      for (uint64_t left = BitsOf(((bytes == kNotAscii) | ... | (bytes == kAscii))); left != 0;
           left &= left - 1) {
        const Offset found = range.start + static_cast<Offset>(CountBefore(left));
        if (found >= range.end) return range.end;
        if (test(at(found))) return found;
      }
    }
    if (range.start >= range.end) return range.end;
#endif
    return Find(range, [&](Cell cell) {
      return ((!cell.is_ascii()) || ... || (cell.rune() == char32_t{kAscii})) && test(cell);
    });
  }
  // The first offset from `at` on that has no character of the ranges. Or end().
  template <AsciiRange... kRanges>
  Offset Skip(Offset at) const {
#ifdef COMMIT_HORIZON_VECTORS
    using namespace vectors;
    for (; at < end() && HasVectorAt(at); at += kWidth) {
      const Bytes bytes = BytesAt(cells_from(at));
      const uint64_t others = BitsOf((IsIn<kRanges.first, kRanges.last>(bytes) | ...)) ^ kAllBits;
      if (others != 0) return std::min(end(), at + static_cast<Offset>(CountBefore(others)));
    }
    if (at >= end()) return end();
#endif
    return Find({at, end()}, [](Cell cell) {
      const auto rune = static_cast<int32_t>(cell.rune());
      return !cell.is_ascii() || ((rune < kRanges.first || rune > kRanges.last) && ...);
    });
  }
  // True if two spaces in a row start in the range, which must end before end().
  bool HasGap(Range range) const;
  // Writes the characters that start in the range as UTF-8, and for each byte and the end how far
  // into the range its character starts. Returns the number of bytes. May write kSpareBytes more.
  static constexpr size_t kSpareBytes = 16;
  size_t Encode(Range range, uint8_t* bytes, uint16_t* starts) const;
  size_t memory() const { return cells_.heap_bytes(); }

 private:
  friend class Survey;

  enum class Json : uint8_t { kOutside, kOpening, kBetweenValues, kInString };
  static constexpr size_t kUsualCapacity = 192;
  static constexpr int8_t kNotAscii = 0x7F;

#ifdef COMMIT_HORIZON_VECTORS
  bool HasVectorAt(Offset at) const {
    return static_cast<size_t>(at - begin_) + vectors::kWidth <= cells_.capacity();
  }
  // A cell that is not ASCII gives kNotAscii.
  static vectors::Bytes BytesAt(const Cell* cells) {
    using namespace vectors;
    const auto runes = [cells](size_t from) {
      return (Load<Words>(cells + from) & int32_t{Cell::kCharacter}) ^ int32_t { Cell::kOneUnit };
    };
    return Narrow(Narrow(runes(0), runes(4)), Narrow(runes(8), runes(12)));
  }
#endif
  // False if the neighbours of a unit that would end a run show it to be plain. Those before it
  // must be in the unused cells.
  bool Matters(std::u16string_view units, size_t index) const;
  // Returns the first unused cell.
  Cell* Reserve(size_t count) {
    if (size_ + count > cells_.capacity()) Grow(count);
    return cells_.data() + size_;
  }
  void Grow(size_t count);
  // Returns how many units were decoded; with `final`, all of them.
  size_t Decode(std::u16string_view units, bool final);
  void FollowJson(char16_t unit);
  void Drop(Offset offset);

  size_t size_ = 0;
  Offset begin_ = 0;
  Json json_ = Json::kOutside;
  Offset json_depth_ = 0;
  bool after_number_mark_ = false;
  std::u16string waiting_;
  SmallBuffer<Cell, kUsualCapacity> cells_;  // The first size_ are in use.
};

}  // namespace commit_horizon
