#include "scan/list_set.h"

#include <algorithm>
#include <bit>

namespace commit_horizon {
namespace {

uint32_t HashOf(ListSet::List list) {
  uint64_t hash = list.size();
  const auto mix = [&hash](uint64_t items) {
    hash = (std::rotl(hash, 23) ^ items) * 0x9E3779B97F4A7C15;
  };
  for (; list.size() >= 2; list = list.subspan(2)) mix(uint64_t{list[1]} << 32 | list[0]);
  mix(list.empty() ? 0 : list[0]);
  return static_cast<uint32_t>(hash >> 32);
}

}  // namespace

ListSet::Added ListSet::Add(List list) {
  if (lists_.size() * 2 >= slots_.size()) Grow();
  const uint32_t hash = HashOf(list);
  for (size_t at = hash;; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.count == 0) {
      lists_.push_back(Copy(list));
      bytes_ += list.size_bytes() + sizeof(List) + 3 * sizeof(Slot);
      slot = {hash, static_cast<uint32_t>(lists_.size())};
      return {slot.count - 1, true};
    }
    if (slot.hash != hash) continue;
    const List known = lists_[slot.count - 1];
    if (std::equal(list.begin(), list.end(), known.begin(), known.end())) {
      return {slot.count - 1, false};
    }
  }
}

ListSet::List ListSet::Copy(List list) {
  if (blocks_.empty() || blocks_.back().size() + list.size() > blocks_.back().capacity()) {
    const size_t usual = size_t{256} << std::min<size_t>(blocks_.size(), 6);
    blocks_.emplace_back().reserve(std::max(usual, list.size()));
  }
  std::vector<uint32_t>& block = blocks_.back();
  block.insert(block.end(), list.begin(), list.end());
  return List(block).last(list.size());
}

void ListSet::Grow() {
  std::vector<Slot> grown(std::max<size_t>(16, slots_.size() * 2));
  const size_t mask = grown.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.count == 0) continue;
    size_t at = slot.hash & mask;
    while (grown[at].count != 0) at = (at + 1) & mask;
    grown[at] = slot;
  }
  slots_.swap(grown);
}

}  // namespace commit_horizon
