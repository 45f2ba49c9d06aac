// A lazily built DFA with several kinds of state.
//
// An anchored state is where the programs stand that began at one offset. A context state follows
// the guards before a match, from every offset at once, except on the ways that begin with a word.
// The LabelFinder has those until the word is complete, and a tail state from there on. So what
// follows a label multiplies no other state. The guards that hold before a byte make an entry,
// which says where a start there goes. So a start that its guards refuse is never opened.
//
// Most states are only met by the lane, which asks for a few of their steps once and keeps them. So
// those steps are in a map, and a state gets a row of the table only when a search steps from it.
// The lane keeps no step of a tail, which therefore has a row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "scan/label_finder.h"
#include "vectors.h"

namespace commit_horizon {

// Twice a state's number. Odd for an anchored state that reports a match.
using StateId = uint32_t;
constexpr StateId kDead = 0;
constexpr bool ReportsMatch(StateId state) { return (state & 1) != 0; }

struct State {
  // As in Frontier. A context or a tail has only `waiting`, with places as Nfa::Read gives them.
  std::span<const InstructionId> waiting = {};
  std::span<const ProgramId> matches = {};
  std::span<const ProgramId> late_matches = {};
  Neighbour before = Neighbour::kOther;
  bool tries_every_end = false;                      // A pattern with Selection::kEvery is alive.
  uint16_t idle_lane = 0;                            // For a context state; see Lane::Enter.
  std::optional<bool> follows_label = std::nullopt;  // Or a tail; see Engine::IsLabel.
  PatternMask alive = 0;
  // Lets a cursor find two starts in one state without comparing every pair.
  uint64_t claimed_in_round = 0;
  size_t claimed_by = 0;
};

// All that the guards know of the text so far.
struct Context {
  StateId state;
  LabelFinder::State word;
  StateId tail = kDead;
};

// From a context or a tail. A tail's entry is kDead if none of its guards holds.
struct ContextStep {
  StateId next;
  StateId entry;
};

class Dfa {
 public:
  static constexpr StateId kUnknown = ~StateId{0};

  // Rewrites the states that are still in use when the cache is emptied. Carrying them over,
  // instead of rescanning held text, keeps time linear.
  class Keep {
   public:
    // Leaves them as they are.
    Keep() = default;
    Keep(const Dfa& old, Dfa& fresh) : old_(&old), fresh_(&fresh) {}
    void operator()(StateId& anchored) const;
    void operator()(Context& context) const;

   private:
    const Dfa* old_ = nullptr;
    Dfa* fresh_ = nullptr;
  };

  Dfa(PatternSet& set, size_t max_bytes);

  StateId Next(StateId state, uint8_t byte) {
    const StateId next = table_[CellOf(state, byte, 1)];
    return next != kUnknown ? next : ComputeNext(state, byte);
  }
  // Moves the context past a byte, and returns the state of a start there.
  StateId Advance(Context& context, uint8_t byte) {
    const auto [word, label] = labels_.Next(context.word, byte);
    const auto [state, entry] = NextContext(context.state, byte);
    const auto [tail, more] = context.tail != kDead ? NextTail(context.tail, byte) : ContextStep{};
    context = {state, word, label == 0 ? tail : AfterLabel(tail, label, byte)};
    return StartAt(more == kDead ? entry : Join(entry, more), byte);
  }
  // From a context or a tail. Both parts are kUnknown if the step has yet to be worked out.
  ContextStep KnownStep(StateId from, uint8_t byte) const {
    const StateId* cells = &table_[CellOf(from, byte, 2)];
    return {cells[0], cells[1]};
  }
  ContextStep NextTail(StateId tail, uint8_t byte) {
    const ContextStep known = KnownStep(tail, byte);
    return known.next != kUnknown ? known : ComputeTail(tail, byte);
  }
  // The tail once `byte` has completed a label.
  StateId AfterLabel(StateId tail, LabelFinder::Label label, uint8_t byte);
  // A context's entry with a tail's.
  StateId Join(StateId entry, StateId more);
  StateId StartAt(StateId entry, uint8_t byte) {
    const StateId start = table_[CellOf(entry, byte, 1)];
    return start != kUnknown ? start : ComputeStart(entry, byte);
  }
  // The same steps, for the lane.
  void Prefetch(StateId state, uint8_t byte) const { steps_.Prefetch(KeyOfStep(state, byte)); }
  StateId NextOnce(StateId state, uint8_t byte);
  ContextStep NextContextOnce(StateId context, uint8_t byte);
  LabelFinder& labels() { return labels_; }

  // The context at the start of a text.
  Context first_context() const { return {first_context_, LabelFinder::kFirst}; }
  // Some guard matches in a context or tail, whatever follows, and not in `other`.
  bool MatchesMore(StateId state, Context other);
  // Where one guard or allow pattern begins.
  StateId StartOf(ProgramId program, Neighbour before);
  StateId Without(StateId state, ProgramId pattern);
  // The programs that match, beyond those the state reports, if the text ends here.
  const std::vector<ProgramId>& MatchesAtEnd(StateId state);

  // Valid until the next state is built. Its lists last until the cache is emptied.
  State& at(StateId state) { return states_[state / 2]; }
  uint64_t NewRound() { return ++round_; }

  bool is_full() const { return memory() > limit_; }
  size_t memory() const {
    return bytes_ + keys_.memory() + arrivals_.memory() + labels_.memory() + after_label_.memory() +
           first_choices_.memory() + steps_.memory() + context_steps_.memory() + joined_.memory();
  }
  size_t size() const { return states_.size(); }

  // Empties the cache. `visit` must pass every state still in use to the Keep that it is given.
  template <typename Visit>
  void Collect(Visit visit) {
    const Dfa old = std::exchange(*this, Dfa(*set_, max_bytes_));
    visit(Keep(old, *this));
    // If the states in use fill the cache by themselves, leave room, or every byte would empty it.
    limit_ = std::max(max_bytes_, memory() * 2);
  }

 private:
  // With more, a state's number might not fit in the key of a step.
  static constexpr size_t kMaxBytes = size_t{256} << 20;
  // The cells of every state that has none of its own. Those before them are the dead state's.
  static constexpr StateId kSharedCells = 256;

  // An entry stands before a start's first byte. Its `matches` are the guards that hold there.
  enum class Kind : uint8_t { kAnchored, kContext, kTail, kEntry };

  struct FirstStep {
    ProgramId pattern;
    InstructionId place;
  };

  // Of all patterns, at one byte.
  struct FirstSteps {
    std::vector<FirstStep> list;
    std::vector<uint8_t> is_guard;  // By program: it is a guard of one of those.
  };

  // Where a byte leads that adds nothing to what it opens.
  struct Opened {
    StateId context = kUnknown;
    StateId entry = kUnknown;
  };

  static size_t RowOf(StateId state, uint8_t byte) { return (state & ~1U) + byte / 0x80; }
  size_t CellOf(StateId state, uint8_t byte, size_t width) const {
    return rows_[RowOf(state, byte)] + width * columns_[byte];
  }
  uint32_t KeyOfStep(StateId state, uint8_t byte) const {
    return state / 2 << 8 | set_->nfa.byte_class(byte);
  }
  // The same, to write to.
  size_t OwnCellOf(StateId state, uint8_t byte, size_t width);
  StateId Intern(Kind kind, const State& lists);
  StateId InternAnchored(const Frontier& frontier, Neighbour before);
  StateId Arrive(uint8_t byte);
  StateId StepFrom(StateId state, uint8_t byte);
  StateId ComputeNext(StateId state, uint8_t byte);
  ListSet::List Unite(std::vector<uint32_t>& own, ListSet::List sorted);
  ContextStep NextContext(StateId context, uint8_t byte) {
    const ContextStep known = KnownStep(context, byte);
    return known.next != kUnknown ? known : ComputeContext(context, byte);
  }
  ContextStep KeepStep(StateId from, uint8_t byte, ContextStep step);
  ContextStep StepContextFrom(StateId context, uint8_t byte);
  ContextStep ComputeContext(StateId context, uint8_t byte);
  ContextStep ComputeTail(StateId tail, uint8_t byte);
  const FirstSteps& FirstStepsAt(Neighbour before, uint8_t byte);
  // Takes from the matches in `next_` the guards of no pattern that can start at the byte.
  void DropNeedlessGuards(Neighbour before, uint8_t byte);
  StateId ComputeStart(StateId entry, uint8_t byte);
  const std::vector<uint8_t>& AdmittedAt(StateId entry);

  // A row has one cell for each byte class, or two if it is a context's or a tail's.
  std::vector<StateId> table_;
  // By state, where its row for ASCII starts, and the one for other bytes, which few states need.
  std::vector<uint32_t> rows_;
  std::array<uint8_t, 256> columns_{};  // By byte.
  StepMap<StateId, uint32_t> steps_;
  StepMap<ContextStep, uint32_t> context_steps_;
  PatternSet* set_;
  size_t bytes_ = 0;
  size_t limit_;
  size_t max_bytes_;
  uint64_t round_ = 0;
  std::vector<State> states_;
  ListSet keys_;  // In the order of `states_`.
  LabelFinder labels_;
  StateId first_context_ = kDead;
  // Many bytes lead to the same few places, which stand for a far longer list of instructions.
  ListSet arrivals_;
  std::vector<StateId> arrived_;  // In the order of `arrivals_`.
  FirstChoices first_choices_;
  std::vector<std::optional<FirstSteps>> first_steps_;          // By byte class and Neighbour.
  std::vector<Opened> opened_;                                  // The same.
  std::unordered_map<StateId, std::vector<uint8_t>> admitted_;  // By entry and pattern.
  StepMap<StateId> after_label_;
  StepMap<StateId> joined_;
  std::vector<StateId> starts_;  // By program and Neighbour.
  std::unordered_map<StateId, std::vector<ProgramId>> matches_at_end_;
  // Scratch.
  Frontier next_;
  std::vector<uint32_t> key_;
  std::vector<InstructionId> places_;
};

}  // namespace commit_horizon
