#include "guards.h"

namespace commit_horizon {

Guards::State Guards::Intern(Key key) {
  const auto [entry, is_new] = ids_.try_emplace(std::move(key), static_cast<State>(states_.size()));
  if (is_new) {
    states_.push_back(&entry->first);
    table_.resize(table_.size() + nfa_->class_count());
    bytes_ += nfa_->class_count() * sizeof(Step) + 2 * sizeof(*entry) +
              entry->first.waiting.capacity() * sizeof(InstructionId);
  }
  return entry->second;
}

Guards::Step Guards::Compute(State state, uint8_t byte) {
  const Key& from = *states_[state];
  Frontier next = nfa_->Step(from.waiting, from.before, byte, {&from.guard, 1});
  const bool matched = from.matches || !next.late_matches.empty();
  const Step step{Intern(from.guard, std::move(next), NeighbourOf(byte)), matched};
  return table_[Entry(state, byte)] = step;
}

}  // namespace commit_horizon
