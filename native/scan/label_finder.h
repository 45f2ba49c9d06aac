// Finds the words that guards begin with, so that those multiply no other automaton's states.
//
// Every guard before a match starts at every offset. A way through one that must first spell out a
// few bytes is followed here, and handed to the DFA's tail once its word is complete. Any other
// way is the context's from its first byte. Together the three follow every way, so where the
// line is drawn changes the speed and never the result.
//
// A state has the places of its earliest start, and a link to the state of the later ones. So a new
// state costs what its own word adds, however many words begin with the same letter.
#pragma once

#include <optional>

#include "patterns/pattern_set.h"
#include "scan/column_table.h"
#include "scan/first_choices.h"
#include "scan/list_set.h"
#include "scan/step_map.h"

namespace commit_horizon {

class LabelFinder {
 public:
  using State = uint32_t;
  // Stands for the places in the guards that a complete word leads to. 0 is none.
  using Label = uint32_t;

  struct Step {
    State next;
    Label label;
  };

  // What the guards that start at one byte make of it.
  struct Opening {
    std::vector<ProgramId> matched;  // The empty text.
    std::vector<InstructionId> in_words;
    std::vector<InstructionId> others;
  };

  explicit LabelFinder(PatternSet& set);

  static constexpr State kFirst = ColumnTable::kFirstState;
  Step Next(State state, uint8_t byte) {
    const std::optional<Step> known = KnownNext(state, byte);
    return known ? *known : Add(state, byte);
  }
  std::optional<Step> KnownNext(State state, uint8_t byte) const {
    const uint16_t next = state <= UINT16_MAX ? table_.Next(state, byte) : ColumnTable::kSpecial;
    if (next >= ColumnTable::kFirstState) return Step{next, 0};
    const Step* const special = special_steps_.Find(KeyOfStep(state, byte));
    return special != nullptr ? std::optional(*special) : std::nullopt;
  }
  // Has the steps that complete no word.
  ColumnTable& table() { return table_; }
  ListSet::List PlacesAfter(Label label) const { return labels_.at(label - 1); }
  const Opening& Open(Neighbour before, uint8_t byte);

  // The same state in this cache.
  State Adopt(const LabelFinder& other, State state);
  size_t size() const { return states_.size(); }
  size_t memory() const {
    return table_.memory() + states_.memory() + labels_.memory() + special_steps_.memory() +
           first_choices_.memory() + bytes_;
  }

 private:
  // A key is these, and then the places. A state with no start has no link, and an age of 0.
  enum KeyPart : uint8_t { kBefore, kLink, kAge, kKeyHead };

  ListSet::List KeyOf(State state) const { return states_.at(state - kFirst); }
  uint64_t KeyOfStep(State state, uint8_t byte) const {
    return uint64_t{state} << 8 | set_->nfa.byte_class(byte);
  }
  State Intern(Neighbour before, State link, uint32_t age, ListSet::List places);
  Step Compute(State state, uint8_t byte);
  Step Add(State state, uint8_t byte);
  bool Spells(InstructionId place, int bytes, int depth = 0);

  ColumnTable table_;
  PatternSet* set_;
  ListSet states_;
  ListSet labels_;
  StepMap<Step> special_steps_;
  std::vector<std::optional<Opening>> openings_;  // By byte class and Neighbour.
  FirstChoices first_choices_;
  std::vector<uint8_t> spells_;                                // By place; see Spells.
  std::vector<InstructionId> read_, staying_, leaving_, key_;  // Scratch.
  size_t bytes_ = 0;
};

}  // namespace commit_horizon
