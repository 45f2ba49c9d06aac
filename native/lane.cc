#include "lane.h"

#include <algorithm>
#include <bit>

namespace commit_horizon {

void Lane::Clear() {
  ids_.clear();
  members_.assign(1, nullptr);
  capacity_ = 0;
  Resize(0);
}

void Lane::Resize(size_t capacity) {
  // An odd number of cache lines, so that the columns do not all compete for the same cache sets.
  constexpr size_t kPerCacheLine = 64 / sizeof(Transition);
  capacity = (capacity / kPerCacheLine | 1) * kPerCacheLine;
  std::vector<Transition> table(capacity * nfa_.class_count());
  for (size_t column = 0; column < nfa_.class_count(); ++column) {
    std::copy_n(table_.data() + column * capacity_, capacity_, &table[column * capacity]);
  }
  table_.swap(table);
  capacity_ = capacity;
  for (int byte = 0; byte < 256; ++byte) columns_[byte] = &table_[nfa_.byte_class(byte) * capacity];
}

uint16_t Lane::Intern(Members members) {
  if (const auto known = ids_.find(members); known != ids_.end()) return known->second;
  if (members_.size() > UINT16_MAX) return 0;
  if (members_.size() == capacity_) Resize(capacity_ * 2);
  // Twice the state's share of the table, which may be half empty.
  dfa_.Charge(2 * nfa_.class_count() * sizeof(Transition) +
              members.starts.capacity() * sizeof(Start));
  const auto id = static_cast<uint16_t>(members_.size());
  members_.push_back(&ids_.emplace(std::move(members), id).first->first);
  return id;
}

Lane::Transition Lane::Compute(uint16_t state, uint8_t byte) {
  const Members& from = members(state);
  const ContextStep step = dfa_.NextContext(from.context, byte);
  Members next{step.context, {}};
  bool leaves = false;
  const auto keep = [&](StateId live, uint8_t slot) {
    leaves |= ReportsMatch(live);
    // With no match between them, a later start in the same state adds nothing to an earlier one.
    const bool repeats = live != kDead && !dfa_.at(live).tries_every_end &&
                         std::any_of(next.starts.begin(), next.starts.end(),
                                     [live](const Start& start) { return start.state == live; });
    if (live == kDead || repeats) return false;
    next.starts.push_back({live, slot});
    return true;
  };

  // A slot freed by this byte is not reused yet: leaving in mid-character goes back to its start.
  uint32_t taken = 1 << kSpareSlot;
  for (const Start& start : from.starts) {
    taken |= 1 << start.slot;
    keep(dfa_.Next(start.state, byte), start.slot);
  }
  const auto free_slot = static_cast<uint8_t>(std::countr_one(taken));
  const bool opens = keep(step.start, free_slot);

  Transition transition{.new_slot = opens ? free_slot : kSpareSlot,
                        .earliest_slot = next.starts.empty() ? kSpareSlot : next.starts[0].slot};
  if (!leaves && transition.new_slot < kSlots) transition.next = Intern(std::move(next));
  if (!transition.stays()) transition.new_slot = kSlots;  // Marks it as known.
  return columns_[byte][state] = transition;
}

}  // namespace commit_horizon
