#include "lane.h"

#include <algorithm>
#include <bit>

namespace commit_horizon {

void Lane::Clear() {
  table_.clear();
  ids_.clear();
  members_.clear();
}

LaneId Lane::Intern(Members members) {
  const auto [entry, is_new] = ids_.try_emplace(std::move(members), kNone);
  if (!is_new) return entry->second;
  const std::vector<Start>& starts = entry->first.starts;
  Transition& header = table_.emplace_back();
  header.next_ = static_cast<uint32_t>(members_.size());
  header.slot_ = starts.empty() ? kSpareSlot : starts.front().slot;
  members_.push_back(&entry->first);
  entry->second = static_cast<LaneId>(table_.size());
  table_.resize(table_.size() + nfa_.class_count());
  dfa_.Charge(nfa_.class_count() * sizeof(Transition) + starts.capacity() * sizeof(Start));
  return entry->second;
}

Lane::Transition Lane::Compute(LaneId state, uint8_t byte) {
  const Members& from = members(state);
  const ContextStep step = dfa_.NextContext(from.context, byte);
  Members next{step.context, {}};
  bool leaves = false;
  const auto keep = [&](StateId live, uint32_t slot) {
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
  const auto free_slot = static_cast<uint32_t>(std::countr_one(taken));
  const bool opens = keep(step.start, free_slot);

  Transition transition;
  if (leaves || table_.size() > kMaxEntries || (opens && free_slot == kSlots)) {
    transition.slot_ = 1;  // Known, and does not stay.
  } else {
    transition.next_ = Intern(std::move(next));
    transition.slot_ = opens ? free_slot : kSpareSlot;
  }
  return table_[state + nfa_.byte_class(byte)] = transition;
}

}  // namespace commit_horizon
