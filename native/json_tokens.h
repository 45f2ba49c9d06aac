// Finds the ends of JSON tokens in raw bytes, and decodes strings.
//
// Every function takes the range [at, end), never reads outside it, and returns the position after
// the token, or nullptr if the range does not start with a complete, valid one.

#ifndef COMMIT_HORIZON_NATIVE_JSON_TOKENS_H_
#define COMMIT_HORIZON_NATIVE_JSON_TOKENS_H_

#include <cstdint>
#include <string>

namespace commit_horizon {

// SkipJsonValue refuses containers nested deeper than this.
inline constexpr int kMaxSkippedDepth = 32;

// `at` is just after the opening quote, and the result is at the closing one. Clears `*plain` if
// the content has an escape or a byte outside ASCII.
const uint8_t* FindJsonStringEnd(const uint8_t* at, const uint8_t* end, bool* plain);

const uint8_t* SkipJsonNumber(const uint8_t* at, const uint8_t* end);

// Any value that stands on one line. A line break could end the frame, so it is refused.
const uint8_t* SkipJsonValue(const uint8_t* at, const uint8_t* end);

// Appends the range as UTF-16, resolving JSON escapes if `unescape`. False on a bad escape or on
// invalid UTF-8.
bool AppendUtf16(const uint8_t* at, const uint8_t* end, bool unescape, std::u16string* out);

}  // namespace commit_horizon

#endif  // COMMIT_HORIZON_NATIVE_JSON_TOKENS_H_
