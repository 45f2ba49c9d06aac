// The fast lane: ordinary text, in which nothing has matched, costs one table lookup a byte.
//
// A lane state stands for a context state together with all live starts. The offsets of those
// starts are kept outside it, in numbered slots, and each transition names the slot that a new
// start takes. So stepping has no branch that depends on the text, until a match makes the cursor
// leave the lane.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "dfa.h"

namespace commit_horizon {

class Lane {
 public:
  static constexpr uint8_t kSlots = 8;
  // Takes the offset when no start opens. Whoever stops stepping sets it to the offset reached, so
  // that it is the earliest slot of a state with no live start.
  static constexpr uint8_t kSpareSlot = 0;

  // Also serves as a position in the lane.
  struct alignas(4) Transition {
    uint16_t next = 0;
    uint8_t new_slot = 0;
    uint8_t earliest_slot = 0;  // Of `next`.

    // False if the transition is not computed yet, or leaves the lane.
    bool stays() const { return next != 0; }
    bool known() const { return next != 0 || new_slot != 0; }
  };

  struct Start {
    StateId state;
    uint8_t slot;

    auto operator<=>(const Start&) const = default;
  };

  struct Members {
    StateId context;
    std::vector<Start> starts;  // Earliest first.

    auto operator<=>(const Members&) const = default;
  };

  Lane(Dfa& dfa, const Nfa& nfa) : dfa_(dfa), nfa_(nfa) { Clear(); }

  // The position with this context and no live start. It may fail to stay, if the lane is full.
  Transition Enter(StateId context) {
    uint16_t& idle = dfa_.at(context).idle_lane;
    if (idle == 0) idle = Intern({context, {}});
    return {.next = idle};
  }

  // The transitions on one byte, by state. Valid until the next state is built.
  const Transition* column(uint8_t byte) const { return columns_[byte]; }
  Transition Next(uint16_t state, uint8_t byte) {
    const Transition known = columns_[byte][state];
    return known.known() ? known : Compute(state, byte);
  }

  const Members& members(uint16_t state) const { return *members_[state]; }

  // Lane states refer to DFA states, so the two caches are emptied together.
  void Clear();

 private:
  // Returns 0 if there is no number left for a new state.
  uint16_t Intern(Members members);
  Transition Compute(uint16_t state, uint8_t byte);
  void Resize(size_t capacity);

  // One column for each byte class. Most states are left by few bytes, so rows by state would
  // spread the transitions in use over many more cache lines.
  std::array<Transition*, 256> columns_{};
  std::vector<Transition> table_;
  size_t capacity_ = 0;  // States in a column.
  Dfa& dfa_;
  const Nfa& nfa_;
  std::map<Members, uint16_t> ids_;
  std::vector<const Members*> members_;  // By state; 0 is no state.
};

}  // namespace commit_horizon
