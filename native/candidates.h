// Settled matches on their way to the caller, who validates, scores and merges them.
#pragma once

#include <string>
#include <vector>

#include "engine.h"

namespace commit_horizon {

struct Candidate {
  ProgramId pattern;
  Range value;
  JsonPlace place;
  bool unsure;   // Forced out while a guard was undecided.
  bool allowed;  // An allow pattern matches the value.
  // UTF-16 units that this candidate adds to Candidates::strings: first the context, then the
  // value. Both are 0 if the match began so long ago that its text is gone.
  uint32_t context_length;
  uint32_t value_length;
};

struct Candidates {
  // Context words may stand in the 64 units before a match. One more shows where a word begins.
  static constexpr Offset kContextUnits = 65;

  // Narrows the match to its value, and leaves it out if that is empty.
  void Add(Engine& engine, const Text& text, ProgramId pattern, Range match, bool unsure);
  void Clear();

  std::vector<Candidate> list;
  std::u16string strings;  // Folded, with JSON escapes decoded.
};

}  // namespace commit_horizon
