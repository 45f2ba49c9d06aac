// Finds the ends of JSON tokens in raw bytes, and decodes strings.
//
// Every function takes the range [at, end), never reads outside it, and returns the position after
// the token, or nullptr if the range does not start with a complete, valid one.

#ifndef COMMIT_HORIZON_NATIVE_JSON_TOKENS_H_
#define COMMIT_HORIZON_NATIVE_JSON_TOKENS_H_

#include <cstdint>
#include <cstring>
#include <string>

#include "vectors.h"

namespace commit_horizon {

// SkipJsonValue refuses containers nested deeper than this.
inline constexpr int kMaxSkippedDepth = 32;

constexpr bool IsSpecial(uint8_t byte) {
  return byte == '"' || byte == '\\' || byte < 0x20 || byte >= 0x80;
}

#ifdef COMMIT_HORIZON_VECTORS
inline uint64_t SpecialsIn(vectors::Bytes bytes) {
  return vectors::BitsOf((bytes == '"') | (bytes == '\\') | (bytes < 0x20));
}
#endif

// The first quote, backslash, control character or byte outside ASCII; else `end`.
inline const uint8_t* FindSpecial(const uint8_t* at, const uint8_t* end) {
#ifdef COMMIT_HORIZON_VECTORS
  using namespace vectors;
  for (; static_cast<size_t>(end - at) >= kWidth; at += kWidth) {
    if (const uint64_t found = SpecialsIn(Load<Bytes>(at))) return at + CountBefore(found);
  }
#endif
  while (at < end && !IsSpecial(*at)) ++at;
  return at;
}

// FindJsonStringEnd for the rest of a string that is not plain.
const uint8_t* FindEscapedStringEnd(const uint8_t* at, const uint8_t* end);

// `at` is just after the opening quote, and the result is at the closing one. Clears `*plain` if
// the content has an escape or a byte outside ASCII.
inline const uint8_t* FindJsonStringEnd(const uint8_t* at, const uint8_t* end, bool* plain) {
  at = FindSpecial(at, end);
  if (at < end && *at == '"') return at;
  *plain = false;
  return FindEscapedStringEnd(at, end);
}

const uint8_t* SkipJsonNumber(const uint8_t* at, const uint8_t* end);

// What a table can tell of a value without looking inside it.
enum class JsonClass : uint8_t {
  kOther,
  kString,
  kNumber,
  kObject,
  kEmptyObject,
  kArray,
  kEmptyArray
};

// Does not validate. kOther for true, false, null and what is no value.
JsonClass ClassifyJsonValue(const uint8_t* at, const uint8_t* end);

// Any value. Unless `multiline`, a line break could end the frame, so it is refused.
const uint8_t* SkipJsonValue(const uint8_t* at, const uint8_t* end, bool multiline);

// Writes the range as UTF-16, resolving JSON escapes if `unescape`, and returns the end of that.
// It needs room for a unit a byte. Null on a bad escape or on invalid UTF-8.
char16_t* DecodeUtf16(const uint8_t* at, const uint8_t* end, bool unescape, char16_t* next);

// The same, at the end of a string. False where that gives null.
bool AppendUtf16(const uint8_t* at, const uint8_t* end, bool unescape, std::u16string* out);

}  // namespace commit_horizon

#endif  // COMMIT_HORIZON_NATIVE_JSON_TOKENS_H_
