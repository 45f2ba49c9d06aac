#include "text/held_text.h"

#include <algorithm>
#include <cstring>

#include "text/text.h"

namespace commit_horizon {
namespace {

// A surrogate counts two bytes, so that a pair counts four however it is split.
int UnitBytes(char16_t unit) {
  return 1 + int{unit >= 0x80} + int{unit >= 0x800} - int{(unit & 0xF800) == 0xD800};
}

}  // namespace

size_t HeldText::Utf8Bytes(std::u16string_view text) {
  // A sum of 16 bits lets the compiler take eight units at a time.
  constexpr size_t kUnitsInSum = UINT16_MAX / 3;
  size_t bytes = 0;
  for (size_t at = 0; at < text.size(); at += kUnitsInSum) {
    uint16_t sum = 0;
    for (const char16_t unit : text.substr(at, kUnitsInSum)) sum += UnitBytes(unit);
    bytes += sum;
  }
  return bytes;
}

void HeldText::MakeRoom(size_t count) {
  if (begin_ > 0) std::memmove(units_.data(), units_.data() + begin_, size() * sizeof(char16_t));
  // As much free room as there is text to move keeps moving linear.
  const size_t wanted = size() * 2 + count;
  if (wanted > units_.capacity() || wanted * 2 < units_.capacity()) units_.Resize(wanted, size());
  end_ = size();
  begin_ = 0;
}

size_t HeldText::PrefixOf(int64_t bytes, bool round_up, size_t limit) const {
  limit = std::min(limit, size());
  size_t count = 0;
  while (bytes > 0 && count < limit) {
    const char16_t* const at = units_.data() + begin_ + count;
    const bool is_pair = IsHighSurrogate(at[0]) && count + 1 < size() && IsLowSurrogate(at[1]);
    bytes -= is_pair ? 4 : UnitBytes(at[0]);
    if (bytes < 0 && !round_up) break;
    count += is_pair ? 2 : 1;
  }
  return std::min(count, limit);
}

}  // namespace commit_horizon
