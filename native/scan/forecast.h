// The lane's likely way through a long stretch of text, worked out ahead of the search.
//
// A walk through the lane waits for its loads at each byte. Several walks over parts of the stretch
// wait at the same time. Each starts from a guess, and falls in with the true walk within a word.
// They have no branch and build nothing: after a step that the tables lack, they guess again. A
// search in the forecast's state, with no tail, may skip to the next such break, since from
// equal states the same text leads the same way. A wrong guess only costs time.
#pragma once

#include "scan/lane.h"
#include "text/survey.h"

namespace commit_horizon {

class Forecast {
 public:
  // In UTF-16 units. Less than the least is not worth the guesses, and more than the most would
  // push the lane's tables out of the processor's nearest cache.
  static constexpr Offset kLeastUnits = 96;
  static constexpr Offset kMaxUnits = Survey::kMaxUnits;

  // For the range as written, or as much of its start as fits. `first` is where the search stands.
  Forecast(Lane& lane, const Text& text, Range range, Lane::Position first);

  // False once the lane has been emptied.
  bool is_current() const { return lane_.generation() == generation_; }
  // Takes a search through the range as far as the lane and the forecast go, and returns that
  // offset. Ranges must not go back, and the next starts after any character that left the lane.
  Offset Follow(Range range, Lane::Position& position, Offset* slots);

  // In bytes of UTF-8, for each of the walks at once.
  static constexpr size_t kMaxStride = 256;
  static constexpr size_t kRoom = 3 * kMaxUnits + 128;

  // By byte: the position after it. At fixed distances, so that one register reaches them all.
  struct Steps {
    uint16_t states[kRoom];
    uint16_t words[kRoom];
  };

 private:
  Lane::Position at(size_t index) const { return {steps_.states[index], steps_.words[index]}; }
  size_t IndexOf(Offset offset) const;
  size_t BreakFrom(size_t index) const;

  Lane& lane_;
  const uint64_t generation_;
  const Offset start_;
  size_t size_ = 0;
  size_t next_ = 0;  // The search has passed the bytes before it.
  uint8_t bytes_[kRoom];
  uint16_t units_[kRoom];  // Where a byte's character starts, from `start_`.
  Steps steps_;
};

}  // namespace commit_horizon
