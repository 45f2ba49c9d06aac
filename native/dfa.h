// A lazily built DFA with two kinds of state in one table.
//
// An anchored state is where the programs stand that began at one offset. A context state follows
// the guards before a match, from every offset at once; its transitions also say which anchored
// state a start at that byte enters. So a start that its guards refuse is never opened.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "guards.h"
#include "pattern_set.h"

namespace commit_horizon {

// The offset of a state's row in the table. Odd for an anchored state that reports a match.
using StateId = uint32_t;
constexpr StateId kDead = 0;
constexpr bool ReportsMatch(StateId state) { return (state & 1) != 0; }

struct State {
  const Frontier* frontier = nullptr;                  // Of an anchored state.
  const std::vector<Guards::State>* guards = nullptr;  // Of a context state.
  Neighbour before = Neighbour::kOther;
  bool tries_every_end = false;  // A pattern with Selection::kEvery is alive.
  PatternMask alive = 0;
  uint16_t idle_lane = 0;                            // For a context state; see Lane::Enter.
  std::optional<bool> follows_label = std::nullopt;  // The same; see Engine::IsLabel.
  // Lets a cursor find two starts in one state without comparing every pair.
  uint64_t claimed_in_round = 0;
  size_t claimed_by = 0;
};

inline uint64_t Mix(uint64_t hash, uint32_t value) {
  return (hash ^ (hash >> 29) ^ value) * 0x9E3779B97F4A7C15;
}

struct ContextStep {
  StateId context;
  StateId start;
};

class Dfa {
 public:
  Dfa(PatternSet& set, size_t max_bytes);

  StateId Next(StateId state, uint8_t byte) {
    const StateId next = table_[state + set_.nfa.byte_class(byte)];
    return next != kUnknown ? next : ComputeNext(state, byte);
  }

  ContextStep NextContext(StateId context, uint8_t byte) {
    const StateId* entry = &table_[context + 2 * set_.nfa.byte_class(byte)];
    return entry[0] != kUnknown ? ContextStep{entry[0], entry[1]} : ComputeContext(context, byte);
  }

  // The context at the start of a text.
  StateId first_context() const { return first_context_; }
  // Some guard matches in the first context, whatever follows, and not in the second.
  bool MatchesMore(StateId context, StateId other);
  // Where one guard or allow pattern begins.
  StateId StartOf(ProgramId program, Neighbour before);
  StateId Without(StateId state, ProgramId pattern);
  // The programs that match, beyond those the state reports, if the text ends here.
  const std::vector<ProgramId>& MatchesAtEnd(StateId state);

  // Valid until the next state is built.
  State& at(StateId state) { return states_[table_[state - 1]]; }
  uint64_t NewRound() { return ++round_; }

  bool is_full() const { return memory() > limit_; }
  size_t memory() const { return bytes_ + guards_.memory(); }

  // Empties the cache. `visit` must pass every StateId still in use to the function it is given,
  // which rewrites it. Carrying them over, instead of rescanning held text, keeps time linear.
  using Keep = std::function<void(StateId&)>;
  void Collect(const std::function<void(const Keep&)>& visit);

 private:
  static constexpr StateId kUnknown = ~StateId{0};
  // An estimate of a map node with its vectors' headers and the allocator's share.
  static constexpr size_t kEntryOverheadBytes = 160;

  struct Key {
    Frontier frontier;
    Neighbour before;

    bool operator==(const Key& other) const;
  };
  // A state for each of PatternSet::guards_before, or a bit for each that has matched.
  using ByGuard = std::pair<std::vector<uint32_t>, Neighbour>;
  struct KeyHash {
    size_t operator()(const Key& key) const;
    size_t operator()(const ByGuard& key) const;
  };

  // Counts one more cached entry, with `bytes` of its own, against the cap.
  void Charge(size_t bytes) { bytes_ += bytes + kEntryOverheadBytes; }
  void Clear();
  StateId Intern(Frontier frontier, Neighbour before);
  StateId InternContext(const ByGuard& key);
  StateId AddRow(const State& state, size_t entries, bool has_match);
  StateId ComputeNext(StateId state, uint8_t byte);
  ContextStep ComputeContext(StateId context, uint8_t byte);
  // The state before the first byte, of the patterns whose guards agree with `guards_matched`.
  StateId Entry(const ByGuard& guards_matched);

  // A row is the state's index, then one entry per byte class; two in a context state.
  std::vector<StateId> table_;
  PatternSet& set_;
  size_t bytes_ = 0;
  size_t limit_;
  uint64_t round_ = 0;
  std::vector<State> states_;
  StateId first_context_ = kDead;
  const size_t max_bytes_;
  std::unordered_map<Key, StateId, KeyHash> ids_;
  Guards guards_;
  std::unordered_map<ByGuard, StateId, KeyHash> contexts_;
  std::unordered_map<ByGuard, StateId, KeyHash> entries_;
  ByGuard next_, matched_;  // Scratch for ComputeContext.
  std::unordered_map<uint32_t, StateId> starts_;
  std::unordered_map<StateId, std::vector<ProgramId>> matches_at_end_;
};

}  // namespace commit_horizon
