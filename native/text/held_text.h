// A channel's original text from the point released so far. Keeping it here spares JavaScript two
// slices and a concatenation for every frame. Counts are UTF-16 units unless named bytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "small_buffer.h"

namespace commit_horizon {

class HeldText {
 public:
  // Returns where to write `count` more units; Extend then makes them part of the text.
  char16_t* Reserve(size_t count) {
    if (end_ + count > units_.capacity()) MakeRoom(count);
    return units_.data() + end_;
  }

  void Extend(size_t count, bool is_ascii) {
    bytes_ += is_ascii ? count : Utf8Bytes({units_.data() + end_, count});
    end_ += count;
  }

  // The view is valid until the next Reserve or Shrink.
  std::u16string_view Release(size_t count) {
    const std::u16string_view released(units_.data() + begin_, count);
    const bool is_ascii = bytes_ == size();
    begin_ += count;
    // Whichever part is shorter is measured.
    bytes_ = is_ascii         ? size()
             : count < size() ? bytes_ - Utf8Bytes(released)
                              : Utf8Bytes({units_.data() + begin_, size()});
    return released;
  }

  std::u16string_view ReleaseAllBut(size_t count) {
    return Release(size() - std::min(count, size()));
  }

  // Gives back the room that a long push or a long hold needed.
  void Shrink() {
    if (units_.capacity() > kUsualCapacity * 8 && units_.capacity() > size() * 8) MakeRoom(0);
  }

  // The length of the prefix that has `bytes` bytes, in whole characters and at most `limit`.
  size_t PrefixOf(int64_t bytes, bool round_up, size_t limit) const;

  size_t size() const { return end_ - begin_; }
  size_t bytes() const { return bytes_; }
  size_t memory() const { return units_.heap_bytes(); }

 private:
  static constexpr size_t kUsualCapacity = 128;

  static size_t Utf8Bytes(std::u16string_view text);
  void MakeRoom(size_t count);

  size_t begin_ = 0;
  size_t end_ = 0;
  size_t bytes_ = 0;  // As UTF-8.
  SmallBuffer<char16_t, kUsualCapacity> units_;
};

}  // namespace commit_horizon
