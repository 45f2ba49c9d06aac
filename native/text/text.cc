#include "text/text.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "text/characters.h"
#include "vectors.h"

namespace commit_horizon {
namespace {

// More than this is given back once the text is short again.
constexpr size_t kLargeCapacity = 4096;

struct Character {
  char32_t rune;
  uint32_t units;  // 0: more text is needed to tell.
};
constexpr Character kIncomplete{0, 0};

// `text` starts with a backslash, which stands for itself unless it begins a valid escape.
Character ReadEscape(std::u16string_view text, bool final) {
  constexpr Character kBackslash{U'\\', 1};
  constexpr std::u16string_view kNames = u"\"\\/bfnrt";
  constexpr std::u16string_view kMeanings = u"\"\\/\b\f\n\r\t";
  if (text.size() < 2) return final ? kBackslash : kIncomplete;
  if (const size_t index = kNames.find(text[1]); index != kNames.npos) return {kMeanings[index], 2};
  if (text[1] != u'u') return kBackslash;
  char32_t rune = 0;
  for (size_t i = 2; i < 6; ++i) {
    if (i == text.size()) return final ? kBackslash : kIncomplete;
    const int digit = HexValue(text[i]);
    if (digit < 0) return kBackslash;
    rune = rune << 4 | digit;
  }
  return {rune, 6};
}

Character ReadUnit(std::u16string_view text, bool escapes, bool final) {
  return escapes && text[0] == u'\\' ? ReadEscape(text, final) : Character{text[0], 1};
}

Character ReadCharacter(std::u16string_view text, bool escapes, bool final) {
  const Character high = ReadUnit(text, escapes, final);
  if (!IsHighSurrogate(high.rune)) return high;
  if (text.size() == high.units) return final ? high : kIncomplete;
  const Character low = ReadUnit(text.substr(high.units), escapes, final);
  if (low.units == 0) return kIncomplete;
  if (!IsLowSurrogate(low.rune)) return high;
  return {0x10000 + ((high.rune - 0xD800) << 10) + (low.rune - 0xDC00), high.units + low.units};
}

bool OpensJson(char16_t unit) { return (unit | 0x20) == u'{'; }

// `rest` follows a bracket. Most are code's, with no quote next.
bool MayOpenJson(std::u16string_view rest) {
  constexpr size_t kReach = 40;
  for (const char16_t unit : rest.substr(0, kReach)) {
    if (unit > u' ' && !OpensJson(unit)) return unit == u'"';
  }
  return true;
}

bool MattersInString(char16_t unit) { return unit == u'"' || unit == u'\\' || unit == u'\n'; }

}  // namespace

void Text::Append(std::u16string_view units) {
  if (waiting_.empty()) {
    const size_t decoded = Decode(units, false);
    if (decoded < units.size()) waiting_ = units.substr(decoded);
  } else {
    waiting_ += units;
    waiting_.erase(0, Decode(waiting_, false));
  }
}

bool Text::Matters(std::u16string_view units, size_t index) const {
  const auto before = [&](size_t distance) {
    return size_ + index < distance ? U' ' : cells_.data()[size_ + index - distance].rune();
  };
  // The ends of INSERT, CREAT, REPLACE INT, COPY, <tr>, <th> and <td>.
  if (units[index] == u'T') {
    const char32_t last = before(1) | 0x20;
    return (before(2) | 0x20) == (last == U'n' ? U'i' : U'e') && IsAmong(last, U"ran");
  }
  if (units[index] == u'Y') return (before(2) | 0x20) == U'o';
  if (units[index] == u'>') return (before(2) | 0x20) == U't';
  // The first name in a printed row. After a word, the bracket is a call's or an index's.
  if (units[index] == u'\'') {
    return IsAmong(before(1), U"([") ? !IsAlphanumeric(before(2))
                                     : before(1) == U' ' && before(2) == U'[';
  }
  if (units[index] == u'+') return before(1) != U' ';
  if (index + 1 == units.size() || units[index + 1] >= 0x80) return true;
  const char16_t next = units[index + 1];
  switch (units[index]) {
    case u'=': {
      const bool is_known = index + 2 < units.size() && units[index + 2] < 0x80;
      return EndsLine(next) || MayBeQuotedByte(before(1), next, is_known ? units[index + 2] : u'A');
    }
    case u'[':
    case u'{':
      return MayOpenJson(units.substr(index + 1));
    case u'%':
      return HexValue(next) >= 0;
    case u'&':
      return IsAsciiLetter(next) || next == u'#';
    case u'^':
      return next == u'[';
    case u'\\':
      return IsAsciiLetter(next) ? next == u'e' || next == u'x' || next == u'u' : next > u' ';
    default:
      return true;
  }
}

bool Text::HasGap(Range range) const {
  Offset at = range.start;
#ifdef COMMIT_HORIZON_VECTORS
  using namespace vectors;
  for (; at < range.end && HasVectorAt(at); at += kWidth - 1) {
    const uint64_t spaces = BitsOf(BytesAt(cells_from(at)) == ' ');
    const uint64_t found = spaces & spaces >> 1;
    if (found != 0) return at + static_cast<Offset>(CountBefore(found)) < range.end;
  }
#endif
  const auto is_space = [](Cell cell) { return cell.is_ascii() && cell.rune() == U' '; };
  while (at < range.end && !(is_space(this->at(at)) && is_space(this->at(at + 1)))) ++at;
  return at < range.end;
}

size_t Text::Encode(Range range, uint8_t* bytes, uint16_t* starts) const {
  const Cell* const cells = cells_from(range.start);
  const auto count = static_cast<size_t>(range.end - range.start);
  size_t size = 0;
  size_t at = 0;
  while (at < count) {
#ifdef COMMIT_HORIZON_VECTORS
    using namespace vectors;
    for (Shorts offsets = Shorts{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<int16_t>(at);
         at + kWidth <= count; offsets += int16_t{kWidth}, size += kWidth, at += kWidth) {
      const Bytes narrow = BytesAt(cells + at);
      Store(narrow, bytes + size);
      Store(offsets, starts + size);
      Store(offsets + 8, starts + size + 8);
      const uint64_t others = BitsOf(narrow == kNotAscii);
      if (others == 0) [[likely]]
        continue;
      size += CountBefore(others);
      at += CountBefore(others);
      break;
    }
#endif
    // One space between words of another script is no reason to go back to vectors.
    for (bool goes_on = at < count; goes_on;
         goes_on = at < count && (at + kSpareBytes > count || !cells[at].is_ascii() ||
                                  !cells[at + 1].is_ascii())) {
      const Cell cell = cells[at];
      const uint64_t four_times = at * 0x0001000100010001;
      std::memcpy(starts + size, &four_times, sizeof(four_times));
      size += EncodeUtf8(cell.rune(), bytes + size);
      at += cell.units();
    }
  }
  starts[size] = static_cast<uint16_t>(at);
  return size;
}

void Text::Flush() {
  if (waiting_.empty()) return;
  Decode(waiting_, true);
  waiting_.clear();
}

void Text::Grow(size_t count) { cells_.Resize(std::max(size_ + count, size_ * 2), size_); }

size_t Text::Decode(std::u16string_view units, bool final) {
  Cell* const out = Reserve(units.size());
  size_t read = 0;
  while (read < units.size()) {
    if (json_ == Json::kOutside && units[read] < 0xD800 && !OpensJson(units[read])) {
      out[read] = Cell(Fold(units[read]), 1, JsonPlace::kOutside);
      ++read;
      continue;
    }
    const bool in_string = json_ == Json::kInString;
    if (in_string && units[read] < 0xD800 && !MattersInString(units[read])) {
      out[read] = Cell(Fold(units[read]), 1, JsonPlace::kInString);
      ++read;
      continue;
    }
    const Character character = ReadCharacter(units.substr(read), in_string, final);
    if (character.units == 0) break;
    FollowJson(units[read]);
    const JsonPlace place = in_string                       ? JsonPlace::kInString
                            : json_ != Json::kBetweenValues ? JsonPlace::kOutside
                            : after_number_mark_            ? JsonPlace::kInNumber
                                                            : JsonPlace::kBetweenValues;
    after_number_mark_ = IsAmong(units[read], U"-.");
    out[read] = Cell(Fold(character.rune), character.units, place);
    if (!in_string && json_ == Json::kInString) out[read].bits_ |= Cell::kOpensString;
    std::fill_n(out + read + 1, character.units - 1, Cell());
    read += character.units;
  }
  size_ += read;
  return read;
}

// JSON starts at brackets followed by a quote, and lasts until they close or the text stops looking
// like JSON. It depends on earlier text alone, so it is the same for every split.
void Text::FollowJson(char16_t unit) {
  if (json_ == Json::kInString) {
    if (unit == u'"') json_ = Json::kBetweenValues;
    if (unit == u'\n') json_ = Json::kOutside;
  } else if (json_ == Json::kOutside) {
    if (!OpensJson(unit)) return;
    json_ = Json::kOpening;
    json_depth_ = 1;
  } else if (OpensJson(unit)) {
    ++json_depth_;
  } else if (unit == u'"') {
    json_ = Json::kInString;
  } else if (!IsAmong(unit, U" \n\r\t")) {
    const bool continues =
        json_ == Json::kBetweenValues &&
        (IsAmong(unit, U"}]") ? --json_depth_ > 0 : IsAmong(unit, U",:0123456789+-.Etruefalsn"));
    if (!continues) json_ = Json::kOutside;
  }
}

void Text::Drop(Offset offset) {
  const Cell* const first = cells_.data() + (offset - begin_);
  size_ -= offset - begin_;
  std::memmove(cells_.data(), first, size_ * sizeof(Cell));
  begin_ = offset;
  if (cells_.capacity() > kLargeCapacity && cells_.capacity() > size_ * 8) {
    cells_.Resize(size_ * 2, size_);
  }
}

void Text::Reset() {
  // The next text is likely to need as much room.
  if (cells_.capacity() > 4 * kLargeCapacity) cells_.Resize(0, 0);
  size_ = 0;
  begin_ = 0;
  json_ = Json::kOutside;
  waiting_.clear();
}

}  // namespace commit_horizon
