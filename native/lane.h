// The fast lane: ordinary text, in which nothing has matched, costs one table lookup a byte.
//
// A lane state stands for a context state together with all live starts. The offsets of those
// starts are kept outside it, in numbered slots, and each transition names the slot that a new
// start takes. So stepping has no branch that depends on the text, until a match makes the cursor
// leave the lane.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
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

  Lane(Dfa& dfa, const Nfa& nfa, size_t max_bytes) : dfa_(dfa), nfa_(nfa), max_bytes_(max_bytes) {
    Clear();
  }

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
    return known.known() || credit_ < kStepsPerTransition ? known : Compute(state, byte);
  }
  // The same for a character. A start opens at its first byte.
  Transition NextCharacter(uint16_t state, char32_t rune);
  // Text such as base64 has a new transition at almost every byte, which costs more than a step
  // outside the lane. So after a first allowance, those steps pay for new transitions.
  void CountSlowStep() { credit_ = std::min(credit_ + 1, kMaxCredit); }

  const Members& members(uint16_t state) const { return *members_[state]; }

  bool is_full() const { return members_.size() > UINT16_MAX || memory() > max_bytes_; }
  size_t memory() const { return member_bytes_ + table_.size() * sizeof(Transition); }
  // Lane states refer to DFA states, so this must come before the DFA's cache is emptied.
  void Clear();
  // Changes when the states lose their numbers.
  uint64_t generation() const { return generation_; }

 private:
  static constexpr size_t kStepsPerTransition = 32;
  static constexpr size_t kMaxCredit = kStepsPerTransition << 16;

  struct Hash {
    size_t operator()(const Members& members) const;
  };

  // Returns 0 if there is no number left for a new state.
  uint16_t Intern(const Members& members);
  Transition Compute(uint16_t state, uint8_t byte);
  void Resize(size_t capacity);
  void FindColumns();

  // One column for each byte class. Most states are left by few bytes, so rows by state would
  // spread the transitions in use over many more cache lines. Classes that have not been read share
  // the first column, which stays empty.
  std::array<Transition*, 256> columns_{};
  std::vector<Transition> table_;
  size_t capacity_ = 0;  // States in a column.
  std::array<uint16_t, 256> column_of_class_{};
  size_t column_count_ = 1;
  size_t credit_ = kMaxCredit;
  Dfa& dfa_;
  const Nfa& nfa_;
  const size_t max_bytes_;
  size_t member_bytes_ = 0;
  uint64_t generation_ = 0;
  Members next_;  // Scratch for Compute.
  std::unordered_map<Members, uint16_t, Hash> ids_;
  std::vector<const Members*> members_;  // By state; 0 is no state.
};

}  // namespace commit_horizon
