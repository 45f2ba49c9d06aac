// The fast lane: ordinary text, in which nothing has matched, costs two table lookups a byte, which
// do not wait for each other. One is the LabelFinder's.
//
// A lane state stands for a context state together with all live starts. The offsets of those
// starts are kept outside it, in numbered slots, and each state names the slot of the start that
// its last character opened. So stepping has no branch that depends on the text, until a label is
// complete or a match makes the cursor leave the lane. After a label, its tail is a third lookup.
// It bears on the lane's state only where one of its guards holds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "scan/dfa.h"
#include "text/text.h"

namespace commit_horizon {

class Lane {
 public:
  static constexpr uint8_t kSlots = 8;
  // Takes the offset when no start opens. Whoever stops stepping sets it to the offset reached, so
  // that it is the earliest slot of a state with no live start.
  static constexpr uint8_t kSpareSlot = 0;

  struct Position {
    uint16_t state = 0;
    uint16_t word = 0;  // The LabelFinder's state.
    StateId tail = kDead;

    // False outside the lane.
    bool stays() const {
      return state >= ColumnTable::kFirstState && word >= ColumnTable::kFirstState;
    }
    bool operator==(const Position&) const = default;
  };

  // A position in a loop. With a register for each part, no step waits for them to be packed.
  struct Walker {
    explicit Walker(Position from) : state(from.state), word(from.word), tail(from.tail) {}
    Position position() const {
      return {static_cast<uint16_t>(state), static_cast<uint16_t>(word), tail};
    }

    size_t state;
    size_t word;
    StateId tail;
  };

  struct Slots {
    uint8_t opened;
    uint8_t earliest;
  };

  Lane(Dfa& dfa, const Nfa& nfa, size_t max_bytes);

  // The position with this context and no live start. It may fail to stay, if the lane is full.
  Position Enter(Context context);
  // With no tail, a step that both of these have is plain, and needs no call to Step.
  const ColumnTable& table() const { return table_; }
  const ColumnTable& words() const { return words_; }
  // Each returns false, and leaves `at` as it was, if the text leaves the lane.
  bool Step(Walker& at, uint8_t byte) {
    const size_t state = table_.Next(at.state, byte);
    const size_t word = words_.Next(at.word, byte);
    const ContextStep tail = at.tail != kDead ? dfa_.KnownStep(at.tail, byte) : ContextStep{};
    if (state >= ColumnTable::kFirstState && word >= ColumnTable::kFirstState &&
        tail.entry == kDead) {
      at.state = state;
      at.word = word;
      at.tail = tail.next;
      return true;
    }
    const Position next = NextSlowly(at.position(), byte);
    if (next.stays()) at = Walker(next);
    return next.stays();
  }
  bool StepCharacter(Walker& at, char32_t rune) {
    uint8_t bytes[4];
    const int length = EncodeUtf8(rune, bytes);
    Walker next = at;
    for (int i = 0; i < length; ++i) {
      if (!Step(next, bytes[i])) return false;
    }
    at = next;
    return true;
  }
  // Text such as base64 has a new transition at almost every byte, which costs more than a step
  // outside the lane. So after a first allowance, those steps pay for new transitions, and so does
  // text that the lane has taken in long strides.
  void CountSlowStep() { credit_ = std::min(credit_ + 1, kMaxCredit); }
  void CountStride(size_t bytes) {
    credit_ = std::min(credit_ + bytes / kBytesPerStep, kMaxCredit);
  }

  // By state. Valid until the next state is built.
  const Slots* slots() const { return slots_.data(); }
  Context ContextAt(Position position) const {
    return {KeyOf(position.state)[0], position.word, position.tail};
  }
  // Calls `visit(state, slot)` for each live start, earliest first.
  template <typename Visit>
  void ForEachStart(uint32_t state, Visit visit) const {
    const ListSet::List key = KeyOf(state);
    for (size_t at = kKeyHead; at < key.size(); at += 2) visit(key[at], key[at + 1]);
  }

  bool is_full() const { return slots_.size() > UINT16_MAX || memory() > max_bytes_; }
  size_t memory() const { return states_.memory() + table_.memory() + guarded_.memory(); }
  size_t size() const { return states_.size(); }
  // Lane states refer to DFA states, so this must come before the DFA's cache is emptied.
  void Clear();
  // Gives the tables the state that most words start from; see Forecast. Call after Clear.
  void Guess();
  // Changes when the states lose their numbers.
  uint64_t generation() const { return generation_; }

 private:
  static constexpr size_t kStepsPerTransition = 16;
  static constexpr size_t kBytesPerStep = 16;
  static constexpr size_t kMaxCredit = kStepsPerTransition << 16;
  // A key is the context state and the opened slot, and then each start's state and slot.
  static constexpr size_t kKeyHead = 2;

  ListSet::List KeyOf(uint32_t state) const { return states_.at(state - ColumnTable::kFirstState); }
  // Of `key_`. Returns 0 if there is no number left for a new state.
  uint16_t Intern();
  bool MayGrow() const { return !is_full() && !dfa_.is_full(); }
  Position NextSlowly(Position from, uint8_t byte);
  // `more` is a tail's entry. Each gives less than ColumnTable::kFirstState if it leaves the lane.
  uint16_t NextState(uint32_t state, uint8_t byte, StateId more);
  uint16_t Compute(uint32_t state, uint8_t byte, StateId more);

  ColumnTable table_;
  ColumnTable& words_;
  std::vector<Slots> slots_;
  size_t credit_ = kMaxCredit;
  Dfa& dfa_;
  const Nfa& nfa_;
  const size_t max_bytes_;
  uint64_t generation_ = 0;
  ListSet states_;
  StepMap<uint16_t> guarded_;  // The steps at which a tail's guard holds.
  std::vector<uint32_t> key_;
};

}  // namespace commit_horizon
