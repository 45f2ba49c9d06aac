// Memory for tables that only grow. Whoever lends the blocks frees them, so nothing that stands in
// one may need a destructor.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace commit_horizon {

class BlockSource {
 public:
  // Zeroed, and aligned for any number or pointer.
  virtual void* Lend(size_t bytes) = 0;

 protected:
  ~BlockSource() = default;
};

class Arena {
 public:
  Arena(void* first, size_t bytes) : free_(static_cast<uint8_t*>(first)), left_(bytes) {}

  // It must last for as long as anything is allocated.
  void set_source(BlockSource* source) { source_ = source; }

  // Zeroed.
  template <typename Element>
  Element* New(size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an element may be a pointer
    const size_t bytes = (count * sizeof(Element) + 7) & ~size_t{7};
    if (bytes > left_) {
      if (bytes > block_bytes_ / 2) return static_cast<Element*>(source_->Lend(bytes));
      free_ = static_cast<uint8_t*>(source_->Lend(block_bytes_));
      left_ = block_bytes_;
      block_bytes_ = std::min(2 * block_bytes_, kMaxBlockBytes);
    }
    void* const taken = free_;
    free_ += bytes;
    left_ -= bytes;
    return static_cast<Element*>(taken);
  }

 private:
  static constexpr size_t kMaxBlockBytes = 1 << 19;

  BlockSource* source_ = nullptr;
  uint8_t* free_;
  size_t left_;
  size_t block_bytes_ = 1 << 14;
};

}  // namespace commit_horizon
