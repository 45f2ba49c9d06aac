#include "frames/json_tokens.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "text/characters.h"

namespace commit_horizon {
namespace {

// By the byte after a backslash. 0 for any that is no escape of two bytes.
constexpr std::array<uint8_t, 256> kEscaped = [] {
  constexpr std::string_view kLetters = "n\"\\/bfrt";
  constexpr std::string_view kUnits = "\n\"\\/\b\f\r\t";
  std::array<uint8_t, 256> escaped{};
  for (size_t i = 0; i < kLetters.size(); ++i) escaped[kLetters[i]] = kUnits[i];
  return escaped;
}();

// `at` is on the backslash.
inline const uint8_t* ReadEscape(const uint8_t* at, const uint8_t* end, char16_t* unit) {
  if (end - at < 2) return nullptr;
  *unit = kEscaped[at[1]];
  if (*unit != 0) return at + 2;
  if (at[1] != 'u' || end - at < 6) return nullptr;
  int value = 0;
  for (int i = 2; i < 6; ++i) {
    const int digit = HexValue(at[i]);
    if (digit < 0) return nullptr;
    value = value * 16 + digit;
  }
  *unit = static_cast<char16_t>(value);
  return at + 6;
}

// `at` is on a byte outside ASCII. Overlong forms and surrogates are invalid.
const uint8_t* ReadCodePoint(const uint8_t* at, const uint8_t* end, uint32_t* point) {
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const int length = std::countl_one(*at);
  if (length < 2 || length > 4 || end - at < length) return nullptr;
  uint32_t value = *at & (0x7Fu >> length);
  for (int i = 1; i < length; ++i) {
    if ((at[i] & 0xC0) != 0x80) return nullptr;
    value = (value << 6) | (at[i] & 0x3Fu);
  }
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < kSmallest[length] || value > 0x10FFFF || surrogate) return nullptr;
  *point = value;
  return at + length;
}

// Passes what FindSpecial stops at in most text, and needs no check: `\n`, and bytes outside ASCII.
// `at` must not be inside an escape. The result is in none either, unless it is on such an `n`.
const uint8_t* SkipLines(const uint8_t* at, [[maybe_unused]] const uint8_t* end) {
#ifdef COMMIT_HORIZON_VECTORS
  using namespace vectors;
  for (; static_cast<size_t>(end - at) > kWidth; at += kWidth) {
    const auto bytes = Load<Bytes>(at);
    const auto is_escape = (bytes == '\\') & (Load<Bytes>(at + 1) != 'n');
    const uint64_t found = BitsOf((bytes == '"') | is_escape | IsIn<0, 0x1F>(bytes));
    if (found != 0) return at + CountBefore(found);
  }
#endif
  return at;
}

const uint8_t* SkipDigits(const uint8_t* at, const uint8_t* end) {
  const uint8_t* const start = at;
  while (at < end && *at >= '0' && *at <= '9') ++at;
  return at == start ? nullptr : at;
}

const uint8_t* SkipBlanks(const uint8_t* at, const uint8_t* end, bool multiline) {
  while (at < end && (*at == ' ' || *at == '\t' || (multiline && (*at == '\n' || *at == '\r'))))
    ++at;
  return at;
}

const uint8_t* SkipWord(const uint8_t* at, const uint8_t* end, std::string_view word) {
  const bool found = static_cast<size_t>(end - at) >= word.size() &&
                     std::memcmp(at, word.data(), word.size()) == 0;
  return found ? at + word.size() : nullptr;
}

const uint8_t* SkipString(const uint8_t* at, const uint8_t* end) {
  if (at == end || *at != '"') return nullptr;
  bool plain = true;
  at = FindJsonStringEnd(at + 1, end, &plain);
  return at == nullptr ? nullptr : at + 1;
}

const uint8_t* SkipScalar(const uint8_t* at, const uint8_t* end) {
  if (*at == '"') return SkipString(at, end);
  if (*at == 't') return SkipWord(at, end, "true");
  if (*at == 'f') return SkipWord(at, end, "false");
  if (*at == 'n') return SkipWord(at, end, "null");
  return SkipJsonNumber(at, end);
}

const uint8_t* SkipKey(const uint8_t* at, const uint8_t* end, bool multiline) {
  at = SkipString(SkipBlanks(at, end, multiline), end);
  return at == nullptr ? nullptr : SkipWord(SkipBlanks(at, end, multiline), end, ":");
}

}  // namespace

const uint8_t* FindEscapedStringEnd(const uint8_t* at, const uint8_t* end) {
  while ((at = FindSpecial(SkipLines(at, end), end)) < end) {
    if (*at == '"') return at;
    if (*at < 0x20) return nullptr;
    if (*at == '\\') {
      char16_t unit = 0;
      at = ReadEscape(at, end, &unit);
      if (at == nullptr) return nullptr;
    } else {
      while (at < end && *at >= 0x80) ++at;
    }
  }
  return nullptr;
}

const uint8_t* SkipJsonNumber(const uint8_t* at, const uint8_t* end) {
  if (at < end && *at == '-') ++at;
  at = at < end && *at == '0' ? at + 1 : SkipDigits(at, end);
  if (at != nullptr && at < end && *at == '.') at = SkipDigits(at + 1, end);
  if (at != nullptr && at < end && (*at | 0x20) == 'e') {
    ++at;
    if (at < end && (*at == '+' || *at == '-')) ++at;
    at = SkipDigits(at, end);
  }
  return at;
}

JsonClass ClassifyJsonValue(const uint8_t* at, const uint8_t* end) {
  if (at == end) return JsonClass::kOther;
  if (*at == '"') return JsonClass::kString;
  if (*at == '-' || (*at >= '0' && *at <= '9')) return JsonClass::kNumber;
  if (*at != '{' && *at != '[') return JsonClass::kOther;
  const uint8_t* const inside = SkipBlanks(at + 1, end, true);
  const bool is_empty = inside < end && (*inside == '}' || *inside == ']');
  if (*at == '{') return is_empty ? JsonClass::kEmptyObject : JsonClass::kObject;
  return is_empty ? JsonClass::kEmptyArray : JsonClass::kArray;
}

const uint8_t* SkipJsonValue(const uint8_t* at, const uint8_t* end, bool multiline) {
  uint8_t closers[kMaxSkippedDepth];
  int depth = 0;
  while (true) {
    at = SkipBlanks(at, end, multiline);
    if (at == end) return nullptr;
    bool opened = *at == '{' || *at == '[';
    if (opened) {
      if (depth == kMaxSkippedDepth) return nullptr;
      closers[depth++] = *at == '{' ? '}' : ']';
      ++at;
    } else if ((at = SkipScalar(at, end)) == nullptr) {
      return nullptr;
    }
    for (; depth > 0; --depth, ++at, opened = false) {
      at = SkipBlanks(at, end, multiline);
      if (at == end || *at != closers[depth - 1]) break;
    }
    if (depth == 0) return at;
    if (!opened) at = SkipWord(at, end, ",");
    if (at != nullptr && closers[depth - 1] == '}') at = SkipKey(at, end, multiline);
    if (at == nullptr) return nullptr;
  }
}

char16_t* DecodeUtf16(const uint8_t* at, const uint8_t* end, bool unescape, char16_t* next) {
  while (at != nullptr && at < end) {
#ifdef COMMIT_HORIZON_VECTORS
    using namespace vectors;
    // There is room for a unit for each byte that is left.
    if (static_cast<size_t>(end - at) >= kWidth && *at < 0x80) {
      const auto bytes = Load<Bytes>(at);
      Store(WidenFirst(bytes), next);
      Store(WidenLast(bytes), next + kWidth / 2);
      const uint64_t specials = SpecialsIn(bytes);
      if (specials == 0) {
        at += kWidth;
        next += kWidth;
        continue;
      }
      at += CountBefore(specials);
      next += CountBefore(specials);
    }
#endif
    if (*at >= 0x80) {
      uint32_t point = 0;
      at = ReadCodePoint(at, end, &point);
      if (point > 0xFFFF) {
        *next++ = static_cast<char16_t>(0xD7C0 + (point >> 10));
        point = 0xDC00 + (point & 0x3FF);
      }
      *next++ = static_cast<char16_t>(point);
    } else if (*at == '\\' && unescape) {
      at = ReadEscape(at, end, next++);
    } else {
      *next++ = *at++;
    }
  }
  return at != nullptr ? next : nullptr;
}

bool AppendUtf16(const uint8_t* at, const uint8_t* end, bool unescape, std::u16string* out) {
  const size_t before = out->size();
  out->resize(before + static_cast<size_t>(end - at));
  const char16_t* const last = DecodeUtf16(at, end, unescape, out->data() + before);
  out->resize(last != nullptr ? static_cast<size_t>(last - out->data()) : before);
  return last != nullptr;
}

}  // namespace commit_horizon
