// The shortest and longest match of a pattern, read off RE2's syntax tree.
#pragma once

#include <cstdint>
#include <limits>

namespace re2 {
class Regexp;
}

namespace commit_horizon {

// Lengths are UTF-8 bytes. They are exact unless assertions rule the extreme matches out.
struct Span {
  static constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

  int64_t min = 0;
  int64_t max = 0;
  bool possible = true;  // False if nothing matches; then the lengths mean nothing.
  bool has_lazy_repeat = false;
  bool splits_characters = false;  // Uses \C.

  bool bounded() const { return max != kUnbounded; }
};

Span MeasureSpan(re2::Regexp* regexp);

}  // namespace commit_horizon
