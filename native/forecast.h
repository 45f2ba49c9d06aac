// The lane's likely way through a long stretch of text, worked out ahead of the search.
//
// A walk through the lane waits for one load a byte. Eight walks over eighths of the stretch wait
// at the same time. Each starts from a guess, and falls in with the true walk within a word or so.
// A search that finds itself in the forecast's state may skip to the next break, since from equal
// states the same text leads the same way. A wrong guess only costs time.
#pragma once

#include <array>

#include "engine.h"

namespace commit_horizon {

class Forecast {
 public:
  // In UTF-16 units. Less than the least is not worth the guesses.
  static constexpr Offset kLeastUnits = 256;
  static constexpr Offset kMaxUnits = 4096;

  // For the range as written, or as much of its start as fits.
  Forecast(Engine& engine, const Text& text, Range range);

  // False once the lane has been emptied.
  bool is_current() const { return lane_.generation() == generation_; }
  // True if the forecast too stands in `position` after the text before `offset`.
  bool Agrees(Lane::Transition position, Offset offset) const {
    const auto index = static_cast<size_t>(offset - 1 - start_);
    return index < size_ && steps_[index].next == position.next;
  }
  // Takes a search that agrees at `from` as far towards `to` as the forecast holds, and returns
  // that offset, which may be inside a character.
  Offset Follow(Offset from, Offset to, Lane::Transition& position, Offset* slots) const;

 private:
  static constexpr size_t kWalks = 8;

  uint16_t StepSlowly(uint16_t state, Cell cell, size_t index);
  void Break(size_t index) { breaks_[index / 64] |= uint64_t{1} << index % 64; }

  Lane& lane_;
  const uint64_t generation_;
  const Lane::Transition guess_;
  const Offset start_;
  size_t size_ = 0;
  // A bit for each step that does not follow from the one before.
  std::array<uint64_t, kMaxUnits / 64 + 1> breaks_{};
  // In a union, so that it is not cleared for every stretch.
  union {
    Lane::Transition steps_[kMaxUnits];
  };
};

}  // namespace commit_horizon
