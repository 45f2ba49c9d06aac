// Finds what may be a placeholder's code in a request's bytes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "text/characters.h"
#include "vectors.h"

namespace commit_horizon {

// The first underscore or dash that has `length` small letters or digits after it, or `end`.
inline const uint8_t* FindCodeMark(const uint8_t* at, const uint8_t* end, ptrdiff_t length) {
  const auto has_code = [length](const uint8_t* mark) {
    return std::all_of(mark + 1, mark + 1 + length,
                       [](uint8_t byte) { return IsDigit(byte) || (byte >= 'a' && byte <= 'z'); });
  };
#ifdef COMMIT_HORIZON_VECTORS
  using namespace vectors;
  for (; end - at >= length + ptrdiff_t{kWidth}; at += kWidth) {
    const auto bytes = Load<Bytes>(at);
    auto marks = (bytes == '_') | (bytes == '-');
    // Most words have ended at one of these.
    for (const ptrdiff_t offset : {ptrdiff_t{1}, length / 2, length})
      marks &= Load<Bytes>(at + offset) >= '0';
    for (uint64_t left = BitsOf(marks); left != 0; left &= left - 1) {
      if (has_code(at + CountBefore(left))) return at + CountBefore(left);
    }
  }
#endif
  for (; end - at > length; ++at) {
    if ((*at == '_' || *at == '-') && has_code(at)) return at;
  }
  return end;
}

}  // namespace commit_horizon
