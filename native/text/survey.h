// One pass over a long stretch of text, before it is appended, many units at a time.
//
// It writes each unit's cell as if all were plain, and lists the stops: the line feeds, and the
// units that may be more than they seem. What lies between two stops then needs no look at all.
#pragma once

#include <array>

#include "text/text.h"

namespace commit_horizon {

class Survey {
 public:
  static constexpr size_t kMaxUnits = 2048;

  // `units` are the next that `text` gets, which must not be waiting for any.
  Survey(Text& text, std::u16string_view units);

  // The index of the first stop from `index` on, or the number of units. It must not go back.
  size_t StopFrom(size_t index) {
    while (*next_ < index) ++next_;
    return *next_;
  }
  // False if nothing since the stop before could divide a line into cells.
  bool IsDividedBefore(size_t stop) const {
    return (divided_[stop / kBits] >> stop % kBits & 1) != 0;
  }

 private:
  static constexpr size_t kBits = 64;

  const uint16_t* next_ = stops_;
  uint64_t divided_[kMaxUnits / kBits + 1];
  uint16_t stops_[kMaxUnits + kBits];
};

}  // namespace commit_horizon
