// What a tool prints before each line of a file: a gutter, which is the line's number or the file's
// name or both, and then a diff's marker.
//
// Waiting at the start of every line would hold ordinary text. So a prefix is hidden only if the
// line before had one of its kind, and the first of a run is only noted, once it has gone by.
#pragma once

#include <optional>

#include "text.h"

namespace commit_horizon {

struct LinePrefix {
  static constexpr Offset kMaxUnits = 240;

  bool has_gutter() const { return number >= 0 || path != 0; }
  // True if the next line's prefix may be hidden, given its first character.
  bool MayGoOnWith(char32_t first) const;

  int32_t number = -1;
  uint32_t path = 0;  // A hash of the file's name.
  uint8_t units = 0;
  char marker = 0;           // `+`, `-`, a space or a mail's `>`. A hunk's `@` takes no units.
  bool goes_on = false;      // It is of the kind that the line before had.
  bool is_indented = false;  // The line starts with a space, as a diff's unchanged lines do.
};

// The prefix of the line at `known.start`, or nothing if that depends on text after `known.end`.
std::optional<LinePrefix> ReadLinePrefix(const Text& text, Range known, const LinePrefix& previous,
                                         bool final);

}  // namespace commit_horizon
