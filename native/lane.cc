#include "lane.h"

#include <algorithm>
#include <bit>

#include "text.h"

namespace commit_horizon {

size_t Lane::Hash::operator()(const Members& members) const {
  uint64_t hash = Mix(1, members.context);
  for (const Start& start : members.starts) hash = Mix(hash, start.state * kSlots + start.slot);
  return static_cast<size_t>(hash ^ (hash >> 32));
}

void Lane::Clear() {
  for (const auto& [members, id] : ids_) dfa_.at(members.context).idle_lane = 0;
  ids_.clear();
  members_.assign(1, nullptr);
  column_of_class_ = {};
  column_count_ = 1;
  capacity_ = member_bytes_ = 0;
  ++generation_;
  Resize(0);
}

void Lane::Resize(size_t capacity) {
  // An odd number of cache lines, so that the columns do not all compete for the same cache sets.
  constexpr size_t kPerCacheLine = 64 / sizeof(Transition);
  capacity = (capacity / kPerCacheLine | 1) * kPerCacheLine;
  std::vector<Transition> table(capacity * column_count_);
  for (size_t column = 0; column < column_count_; ++column) {
    std::copy_n(table_.data() + column * capacity_, capacity_, &table[column * capacity]);
  }
  table_.swap(table);
  capacity_ = capacity;
  FindColumns();
}

void Lane::FindColumns() {
  for (int byte = 0; byte < 256; ++byte) {
    columns_[byte] = &table_[column_of_class_[nfa_.byte_class(byte)] * capacity_];
  }
}

uint16_t Lane::Intern(const Members& members) {
  // An estimate of a map node with the allocator's share.
  constexpr size_t kEntryBytes = 112;
  if (const auto known = ids_.find(members); known != ids_.end()) return known->second;
  if (members_.size() > UINT16_MAX) return 0;
  if (members_.size() == capacity_) Resize(std::min<size_t>(capacity_ * 2, UINT16_MAX + 1));
  member_bytes_ += kEntryBytes + members.starts.size() * sizeof(Start);
  const auto id = static_cast<uint16_t>(members_.size());
  members_.push_back(&ids_.emplace(members, id).first->first);
  return id;
}

Lane::Transition Lane::NextCharacter(uint16_t state, char32_t rune) {
  uint8_t bytes[4];
  const int length = EncodeUtf8(rune, bytes);
  Transition step = Next(state, bytes[0]);
  const uint8_t new_slot = step.new_slot;
  for (int i = 1; i < length && step.stays(); ++i) step = Next(step.next, bytes[i]);
  step.new_slot = new_slot;
  return step;
}

Lane::Transition Lane::Compute(uint16_t state, uint8_t byte) {
  if (is_full() || dfa_.is_full()) return {};
  credit_ -= kStepsPerTransition;
  const Members& from = members(state);
  const ContextStep step = dfa_.NextContext(from.context, byte);
  Members& next = next_;
  next.context = step.context;
  next.starts.clear();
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
  if (!leaves && transition.new_slot < kSlots) transition.next = Intern(next);
  if (!transition.stays()) transition.new_slot = kSlots;  // Marks it as known.
  if (uint16_t& column = column_of_class_[nfa_.byte_class(byte)]; column == 0) {
    column = static_cast<uint16_t>(column_count_++);
    table_.resize(column_count_ * capacity_);
    FindColumns();
  }
  return columns_[byte][state] = transition;
}

}  // namespace commit_horizon
