// Settled matches on their way to the caller, who validates, scores and merges them.
#pragma once

#include <string>
#include <vector>

#include "engine.h"

namespace commit_horizon {

struct Match {
  ProgramId pattern;
  Range range;
  bool unsure;                 // Forced out while a guard was undecided.
  bool is_unfinished = false;  // Only the start of a match; see underway.h.
};

struct Candidate {
  ProgramId pattern;
  Range value;
  JsonPlace place;
  bool unsure;
  bool allowed;  // An allow pattern matches the value.
  // UTF-16 units that this candidate adds to Candidates::strings: its column's header, the
  // context, then the value. All are 0 if the match began so long ago that its text is gone.
  uint32_t header_length;
  uint32_t context_length;
  uint32_t value_length;
};

struct Candidates {
  // Context words may stand in the 64 units before a match. One more shows where a word begins.
  static constexpr Offset kContextUnits = 65;

  // Narrows the match to its value, and leaves it out if that is empty.
  void Add(Engine& engine, const MarkedText& text, Reading::Kind kind, const Match& match);
  void Clear();

  std::vector<Candidate> list;
  std::u16string strings;  // Values in the reading that found them, and the rest as seen.
};

}  // namespace commit_horizon
