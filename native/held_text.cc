#include "held_text.h"

#include <algorithm>

#include "text.h"

namespace commit_horizon {
namespace {

// A surrogate counts two bytes, so that a pair counts four however it is split.
int UnitBytes(char16_t unit) {
  return IsHighSurrogate(unit) || IsLowSurrogate(unit) ? 2 : Utf8Length(unit);
}

}  // namespace

size_t HeldText::Utf8Bytes(std::u16string_view text) {
  size_t bytes = 0;
  for (const char16_t unit : text) bytes += UnitBytes(unit);
  return bytes;
}

void HeldText::MakeRoom(size_t count) {
  // As much free room as text to move keeps moving linear.
  const size_t wanted = std::max(size() * 2 + count, kUsualCapacity);
  const char16_t* const first = units_.data() + begin_;
  if (wanted <= units_.size() && units_.size() <= wanted * 2) {
    std::copy(first, first + size(), units_.data());
  } else {
    std::vector<char16_t> resized(wanted);
    std::copy_n(first, size(), resized.data());
    units_.swap(resized);
  }
  end_ = size();
  begin_ = 0;
}

size_t HeldText::PrefixOf(int64_t bytes, bool round_up, size_t limit) const {
  limit = std::min(limit, size());
  size_t count = 0;
  while (bytes > 0 && count < limit) {
    const size_t at = begin_ + count;
    const bool is_pair =
        IsHighSurrogate(units_[at]) && at + 1 < end_ && IsLowSurrogate(units_[at + 1]);
    bytes -= is_pair ? 4 : UnitBytes(units_[at]);
    if (bytes < 0 && !round_up) break;
    count += is_pair ? 2 : 1;
  }
  return std::min(count, limit);
}

}  // namespace commit_horizon
