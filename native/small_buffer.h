// An array that lives inside its owner while it is small, so that a stream's usual state is one
// block of memory. A large one grows by realloc, which need not copy or touch the new pages.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <type_traits>

namespace commit_horizon {

template <typename Item, size_t kInline>
class SmallBuffer {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  SmallBuffer() = default;
  SmallBuffer(const SmallBuffer&) = delete;
  ~SmallBuffer() {
    if (data_ != inline_) std::free(data_);
  }

  Item* data() const { return data_; }
  size_t capacity() const { return capacity_; }
  size_t heap_bytes() const { return data_ == inline_ ? 0 : capacity_ * sizeof(Item); }

  // Keeps the first `kept` items, which must fit. Any others are left undefined.
  void Resize(size_t capacity, size_t kept) {
    Item* const heap = data_ == inline_ ? nullptr : data_;
    if (capacity <= kInline) {
      if (heap != nullptr) std::copy_n(heap, kept, inline_);
      std::free(heap);
      data_ = inline_;
    } else {
      data_ = static_cast<Item*>(std::realloc(heap, capacity * sizeof(Item)));
      if (data_ == nullptr) std::abort();  // As operator new does without exceptions.
      if (heap == nullptr) std::copy_n(inline_, kept, data_);
    }
    capacity_ = std::max(capacity, kInline);
  }

 private:
  Item* data_ = inline_;
  size_t capacity_ = kInline;
  Item inline_[kInline]{};
};

}  // namespace commit_horizon
