// A small lazy DFA for each guard before a match, which it follows from every offset at once.
//
// Together the guards have more states than any cache holds, and each alone has few. So a state of
// all of them is a list of these, and a new one costs a lookup for each guard, not an NFA step.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "nfa.h"

namespace commit_horizon {

class Guards {
 public:
  using State = uint32_t;

  struct Step {
    State next : 31 = 0;
    State matched : 1 = 0;  // The guard matches the text before the byte.
  };

  explicit Guards(Nfa& nfa) : nfa_(&nfa), states_(1), table_(nfa.class_count()) {}

  State Start(ProgramId guard) { return Intern(guard, nfa_->Start({&guard, 1}), Neighbour::kEdge); }
  Step Next(State state, uint8_t byte) {
    const Step known = table_[Entry(state, byte)];
    return known.next != 0 ? known : Compute(state, byte);
  }
  // It matches here, whatever follows.
  bool Matches(State state) const { return states_[state]->matches; }
  // The same state in this cache.
  State Adopt(const Guards& other, State state) { return Intern(*other.states_[state]); }
  size_t memory() const { return bytes_; }

 private:
  struct Key {
    ProgramId guard;
    Neighbour before;
    bool matches;
    std::vector<InstructionId> waiting;

    auto operator<=>(const Key&) const = default;
  };

  size_t Entry(State state, uint8_t byte) const {
    return size_t{state} * nfa_->class_count() + nfa_->byte_class(byte);
  }
  State Intern(ProgramId guard, Frontier frontier, Neighbour before) {
    return Intern({guard, before, !frontier.matches.empty(), std::move(frontier.waiting)});
  }
  State Intern(Key key);
  Step Compute(State state, uint8_t byte);

  Nfa* nfa_;
  std::map<Key, State> ids_;
  std::vector<const Key*> states_;  // 0 is no state.
  std::vector<Step> table_;
  size_t bytes_ = 0;
};

}  // namespace commit_horizon
