// The fast lane: ordinary text, in which nothing has matched, costs one table lookup a byte.
//
// A lane state stands for a context state together with all live starts. The offsets of those
// starts are kept outside it, in numbered slots, and each transition names the slot that a new
// start takes. So stepping has no branch that depends on the text, until a match makes the cursor
// leave the lane.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "dfa.h"

namespace commit_horizon {

// The offset of a state's row in the table.
using LaneId = uint32_t;

class Lane {
 public:
  static constexpr uint32_t kSlots = 8;
  // Takes the offset when no start opens. Whoever stops stepping sets it to the offset reached, so
  // that it is the earliest slot of a state with no live start.
  static constexpr uint32_t kSpareSlot = 0;
  static constexpr LaneId kNone = 0;

  class Transition {
   public:
    // False if the transition is not computed yet, or leaves the lane.
    bool stays() const { return next_ != kNone; }
    bool known() const { return next_ != kNone || slot_ != 0; }
    LaneId next() const { return next_; }
    uint32_t slot() const { return slot_; }

   private:
    friend class Lane;
    uint32_t next_ : 24 = kNone;
    uint32_t slot_ : 8 = 0;
  };

  struct Start {
    StateId state;
    uint32_t slot;

    auto operator<=>(const Start&) const = default;
  };

  struct Members {
    StateId context;
    std::vector<Start> starts;  // Earliest first.

    auto operator<=>(const Members&) const = default;
  };

  Lane(Dfa& dfa, const Nfa& nfa) : dfa_(dfa), nfa_(nfa) { Clear(); }

  // The state with this context and no live start.
  LaneId Enter(StateId context) {
    LaneId& idle = dfa_.at(context).idle_lane;
    if (idle == kNone) idle = Intern({context, {}});
    return idle;
  }

  // Valid until the next state is built.
  const Transition* table() const { return table_.data(); }
  Transition Next(LaneId state, uint8_t byte) {
    const Transition known = table_[state + nfa_.byte_class(byte)];
    return known.known() ? known : Compute(state, byte);
  }

  uint32_t earliest_slot(LaneId state) const { return table_[state - 1].slot_; }
  const Members& members(LaneId state) const { return *members_[table_[state - 1].next_]; }

  // Lane states refer to DFA states, so the two caches are emptied together.
  void Clear();

 private:
  static constexpr size_t kMaxEntries = 1 << 23;  // Half of what a transition can address.

  LaneId Intern(Members members);
  Transition Compute(LaneId state, uint8_t byte);

  // A row is a header, with the state's index and earliest slot, then one entry per byte class.
  std::vector<Transition> table_;
  Dfa& dfa_;
  const Nfa& nfa_;
  std::map<Members, LaneId> ids_;
  std::vector<const Members*> members_;
};

}  // namespace commit_horizon
