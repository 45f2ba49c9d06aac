// The lane's likely way through a long stretch of text, worked out ahead of the search.
//
// A walk through the lane waits for its loads at each byte. Several walks over parts of the stretch
// wait at the same time. Each starts from a guess, and falls in with the true walk within a word.
// They have no branch and build nothing: after a step that the tables lack, they guess again. A
// search that finds itself in the forecast's state may skip to the next such break, since from
// equal states the same text leads the same way. A wrong guess only costs time.
#pragma once

#include "lane.h"
#include "text.h"

namespace commit_horizon {

class Forecast {
 public:
  // In UTF-16 units. Less than the least is not worth the guesses, and more than the most would
  // push the lane's tables out of the processor's nearest cache.
  static constexpr Offset kLeastUnits = 96;
  static constexpr Offset kMaxUnits = 2048;

  // For the range as written, or as much of its start as fits. `first` is where the search stands.
  Forecast(const Lane& lane, const Text& text, Range range, Lane::Position first);

  // False once the lane has been emptied.
  bool is_current() const { return lane_.generation() == generation_; }
  // True if the forecast too stands in `position` after the text before `offset`. Offsets must not
  // go back.
  bool Agrees(Lane::Position position, Offset offset) {
    const auto unit = static_cast<size_t>(offset - start_);
    while (next_ < size_ && units_[next_] < unit) ++next_;
    return next_ > 0 && next_ < size_ && this->position() == position;
  }
  // Takes a search that agrees as far towards `to` as the forecast holds, and returns that offset.
  Offset Follow(Offset to, Offset* slots);
  // Where it has left that search.
  Lane::Position position() const { return {states_[next_ - 1], words_[next_ - 1]}; }

  // Of UTF-8.
  static constexpr size_t kMaxBytes = 3 * kMaxUnits;

 private:
  // For whole vectors at the end, and for a last character that reaches past the range.
  static constexpr size_t kSpare = 2 * Text::kSpareBytes;

  size_t BreakFrom(size_t index) const;

  const Lane& lane_;
  const uint64_t generation_;
  const Offset start_;
  size_t size_ = 0;
  size_t next_ = 0;  // The search has passed the bytes before it.
  // By byte: where its character starts, from `start_`, and the position after it.
  uint16_t units_[kMaxBytes + kSpare];
  uint16_t states_[kMaxBytes + kSpare];
  uint16_t words_[kMaxBytes + kSpare];
};

}  // namespace commit_horizon
