// The transitions of an automaton that is walked for every byte, in one column for each byte class.
//
// Most states are left by few bytes, so rows by state would spread the transitions in use over many
// more cache lines. States are numbered as text first needs them, which puts the busy ones
// together.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "patterns/nfa.h"

namespace commit_horizon {

class ColumnTable {
 public:
  static constexpr uint16_t kUnknown = 0;
  // The transition is known, and is no plain step to another state.
  static constexpr uint16_t kSpecial = 1;
  static constexpr uint16_t kFirstState = 2;
  // It is in no UTF-8, and never has a transition.
  static constexpr uint8_t kNoByte = 0xFF;

  explicit ColumnTable(const Nfa& nfa) : nfa_(&nfa) { Resize(kFirstState); }

  uint16_t Next(size_t state, uint8_t byte) const { return columns_[byte][state]; }
  // Call for each state before it is used.
  void Admit(uint16_t state) {
    if (state >= capacity_) Resize(size_t{state} * 3 / 2);
  }
  void Set(size_t state, uint8_t byte, uint16_t next);
  // From now on the two numbers that are no state have the transitions of this one.
  void GuessFrom(size_t state);
  size_t memory() const { return stored_.size() * capacity_ * sizeof(uint16_t); }

 private:
  void Resize(size_t capacity);

  std::array<uint16_t*, 256> columns_{};
  // Classes that have not been read share the first, which stays empty.
  std::vector<std::vector<uint16_t>> stored_{1};
  std::array<uint16_t, 256> stored_at_{};  // By byte.
  size_t capacity_ = 0;
  size_t guess_ = kUnknown;
  const Nfa* nfa_;
};

}  // namespace commit_horizon
