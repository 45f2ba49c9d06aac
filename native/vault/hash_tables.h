// Tables by hash that keep no key, and stand in an arena.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "vault/arena.h"

namespace commit_horizon {

// From hashes to items, which are never zero. Several may have one hash, and the user tells them
// apart. A hash's high bits pick a page, and a full page splits, so no step moves more than one.
class HashPages {
 public:
  explicit HashPages(Arena& arena) : pages_(arena.New<Page*>(1)) { pages_[0] = arena.New<Page>(1); }

  // The first item with the hash that `accepts`, or zero.
  template <typename Accepts>
  uint32_t Find(uint32_t hash, Accepts accepts) const {
    return Seek(PageOf(hash), hash, accepts).item;
  }

  // The place of that item. If it holds zero, the caller must set it.
  template <typename Accepts>
  uint32_t& Claim(Arena& arena, uint32_t hash, Accepts accepts) {
    while (PageOf(hash).count == kMaxCount) Split(arena, hash);
    Page& page = PageOf(hash);
    Slot& slot = Seek(page, hash, accepts);
    if (slot.item == 0) ++page.count;
    slot.hash = hash;
    return slot.item;
  }

 private:
  static constexpr uint32_t kSlots = 256;
  static constexpr uint32_t kMaxCount = kSlots * 5 / 8;

  struct Slot {
    uint32_t hash;
    uint32_t item;
  };
  struct Page {
    uint32_t count;
    uint32_t depth;  // The high bits that its hashes share.
    std::array<Slot, kSlots> slots;
  };

  static size_t HighBits(uint32_t hash, uint32_t count) { return uint64_t{hash} << count >> 32; }
  Page& PageOf(uint32_t hash) const { return *pages_[HighBits(hash, depth_)]; }

  template <typename Accepts>
  static Slot& Seek(Page& page, uint32_t hash, Accepts accepts) {
    for (uint32_t at = hash;; ++at) {
      Slot& slot = page.slots[at % kSlots];
      if (slot.item == 0 || (slot.hash == hash && accepts(slot.item))) return slot;
    }
  }

  void Split(Arena& arena, uint32_t hash) {
    Page& low = PageOf(hash);
    if (low.depth == depth_) {
      Page** const doubled = arena.New<Page*>(size_t{1} << ++depth_);
      for (size_t at = 0; at < size_t{1} << depth_; ++at) doubled[at] = pages_[at / 2];
      pages_ = doubled;
    }
    std::array<Slot, kSlots> moved;
    size_t count = 0;
    for (const Slot& slot : low.slots) {
      moved[count] = slot;
      count += slot.item != 0 ? 1 : 0;
    }
    Page* const high = arena.New<Page>(1);
    low.count = 0;
    low.slots = {};
    high->depth = ++low.depth;
    const uint32_t spare = depth_ - low.depth;
    std::fill_n(pages_ + ((HighBits(hash, low.depth) | 1) << spare), size_t{1} << spare, high);
    for (size_t at = 0; at < count; ++at) {
      Page& page = PageOf(moved[at].hash);
      Seek(page, moved[at].hash, [](uint32_t) { return false; }) = moved[at];
      ++page.count;
    }
  }

  Page** pages_;
  uint32_t depth_ = 0;
};

// Tells that a hash was never added, from far less memory than a table needs.
class HashFilter {
 public:
  explicit HashFilter(Arena& arena) : words_(arena.New<uint32_t>(kFirstWords)) {}

  bool MayHave(uint32_t hash) const { return (~words_[IndexOf(hash)] & BitsOf(hash)) == 0; }

  void Add(Arena& arena, uint32_t hash) {
    added_ += MayHave(hash) ? 0 : 1;
    words_[IndexOf(hash)] |= BitsOf(hash);
    if (added_ > mask_ && mask_ + 1 < kMaxWords) Grow(arena);
  }

 private:
  static constexpr uint32_t kFirstWords = 1 << 10;
  static constexpr uint32_t kMaxWords = 1 << 19;
  static constexpr uint32_t kGrowth = 8;

  static uint32_t BitsOf(uint32_t hash) { return 1U << (hash >> 27) | 1U << (hash >> 22 & 31); }
  uint32_t IndexOf(uint32_t hash) const { return hash & mask_; }

  // A hash's low bits pick its word, so copies side by side have every hash that the original had.
  void Grow(Arena& arena) {
    const size_t size = size_t{mask_} + 1;
    uint32_t* const grown = arena.New<uint32_t>(size * kGrowth);
    for (size_t copy = 0; copy < kGrowth; ++copy) std::copy_n(words_, size, grown + copy * size);
    words_ = grown;
    mask_ = static_cast<uint32_t>(size * kGrowth - 1);
    added_ = 0;
  }

  uint32_t* words_;
  uint32_t mask_ = kFirstWords - 1;
  uint32_t added_ = 0;  // Since it last grew.
};

}  // namespace commit_horizon
