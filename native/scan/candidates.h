// Settled matches on their way to the caller, who validates, scores and merges them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scan/engine.h"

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
  bool allowed = false;  // An allow pattern matches the value.
  // Where Candidates::strings has its column's header, the context and then the value, in UTF-16
  // units. The lengths are 0 if the match began so long ago that its text is gone.
  uint32_t strings_start = 0;
  uint32_t header_length = 0;
  uint32_t context_length = 0;
  uint32_t value_length = 0;
};

struct Candidates {
  // Context words may stand in the 64 units before a match. One more shows where a word begins.
  static constexpr Offset kContextUnits = 65;

  // Narrows the match to its value, and leaves it out if that is empty.
  void Add(Engine& engine, const MarkedText& text, Reading::Kind kind, const Match& match);
  void Clear();

  std::vector<Candidate> list;
  std::u16string strings;  // Values in the reading that found them, and the rest as seen.

 private:
  // What decides a candidate's header and context, and where its value starts.
  struct Subject {
    Offset match_start;
    Offset start;
    bool wants_context;

    bool operator==(const Subject&) const = default;
  };

  // Several patterns often match one value or its start, and then share its strings. This gives
  // the length of a value that starts the last one, or else 0.
  uint32_t SharedUnits(const Reading& reading, Range value);

  std::optional<Subject> last_;
};

}  // namespace commit_horizon
