#include "vault/echoes.h"

#include <algorithm>
#include <array>

#include "text/text.h"

namespace commit_horizon {
namespace {

constexpr char16_t kNotAscii = 0x80;
constexpr size_t kLeastBareDigits = 9;
// Of one character: four bytes of UTF-8, each with a percent sign.
constexpr size_t kMaxSpelledUnits = 12;

constexpr bool IsDigit(char16_t unit) { return unit >= u'0' && unit <= u'9'; }

// The echoes that a character gives a value.
constexpr std::array<uint8_t, kNotAscii + 1> kEchoesByUnit = [] {
  std::array<uint8_t, kNotAscii + 1> echoes{};
  for (char16_t unit = 0; unit <= kNotAscii; ++unit) {
    const auto is_in = [unit](std::u16string_view marks) {
      return std::find(marks.begin(), marks.end(), unit) != marks.end();
    };
    const bool is_letter = (unit | 0x20) >= u'a' && (unit | 0x20) <= u'z';
    if (!is_letter && !IsDigit(unit) && !is_in(u"_.!~*'()-")) echoes[unit] |= 1 << kUrlComponent;
    if (is_in(u"!'()*")) echoes[unit] |= 1 << kPercentEncoded;
    if (is_in(u"&<>\"")) echoes[unit] |= 1 << kHtml;
    if (unit == kNotAscii) echoes[unit] |= 1 << kAsciiJson;
    if (is_in(u"&<>")) echoes[unit] |= 1 << kHtmlSafeJson;
    if (is_in(u" ().+-")) echoes[unit] |= 1 << kBareDigits;
  }
  return echoes;
}();

uint32_t EchoesOf(char16_t unit) { return kEchoesByUnit[std::min(unit, kNotAscii)]; }

bool IsGroupedNumber(std::u16string_view value) {
  if (value.front() == u'+') value.remove_prefix(1);
  size_t digits = 0;
  for (const char16_t unit : value) {
    if (IsDigit(unit)) {
      ++digits;
    } else if (unit == u'+' || (EchoesOf(unit) & 1 << kBareDigits) == 0) {
      return false;
    }
  }
  return digits >= kLeastBareDigits && IsDigit(value.back());
}

// Moves `at` past the first half of a pair. A lone surrogate becomes U+FFFD.
char16_t* WritePercents(std::u16string_view value, size_t& at, char16_t* out) {
  char32_t rune = value[at];
  if (IsHighSurrogate(rune) && at + 1 < value.size() && IsLowSurrogate(value[at + 1])) {
    rune = 0x10000 + ((rune & 0x3FF) << 10 | (value[++at] & 0x3FF));
  } else if (IsHighSurrogate(rune) || IsLowSurrogate(rune)) {
    rune = 0xFFFD;
  }
  uint8_t bytes[4];
  const int length = EncodeUtf8(rune, bytes);
  for (int i = 0; i < length; ++i) {
    *out++ = u'%';
    for (const int shift : {4, 0}) *out++ = u"0123456789ABCDEF"[bytes[i] >> shift & 15];
  }
  return out;
}

char16_t* WriteReference(char16_t unit, char16_t* out) {
  const std::u16string_view reference = unit == u'&'   ? u"&amp;"
                                        : unit == u'<' ? u"&lt;"
                                        : unit == u'>' ? u"&gt;"
                                                       : u"&quot;";
  return std::copy(reference.begin(), reference.end(), out);
}

char16_t* WriteUnicodeEscape(char16_t unit, char16_t* out) {
  *out++ = u'\\';
  *out++ = u'u';
  for (const int shift : {12, 8, 4, 0}) *out++ = u"0123456789abcdef"[unit >> shift & 15];
  return out;
}

}  // namespace

uint32_t EchoesOf(std::u16string_view value) {
  uint32_t echoes = 1 << kAsItIs;
  for (const char16_t unit : value) echoes |= EchoesOf(unit);
  if ((echoes & 1 << kBareDigits) != 0 && !IsGroupedNumber(value)) echoes ^= 1 << kBareDigits;
  return echoes;
}

std::u16string_view Spell(std::u16string_view value, Echo echo, std::u16string& room) {
  if (echo == kAsItIs) return value;
  if (room.size() < value.size()) room.resize(2 * value.size());
  const uint32_t changed = 1U << echo | (echo == kPercentEncoded ? 1U << kUrlComponent : 0);
  char16_t* out = room.data();
  for (size_t at = 0; at < value.size(); ++at) {
    const char16_t unit = value[at];
    if ((EchoesOf(unit) & changed) == 0) {
      *out++ = unit;
      continue;
    }
    const size_t written = out - room.data();
    const size_t needed = written + kMaxSpelledUnits + value.size() - at;
    if (room.size() < needed) room.resize(2 * needed);
    out = room.data() + written;
    if (echo == kUrlComponent || echo == kPercentEncoded) {
      out = WritePercents(value, at, out);
    } else if (echo == kHtml) {
      out = WriteReference(unit, out);
    } else if (echo != kBareDigits) {
      out = WriteUnicodeEscape(unit, out);
    }
  }
  return {room.data(), static_cast<size_t>(out - room.data())};
}

}  // namespace commit_horizon
