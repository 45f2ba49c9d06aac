#include "forecast.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace commit_horizon {

Forecast::Forecast(Engine& engine, const Text& text, Range range)
    : lane_(engine.lane()),
      generation_(lane_.generation()),
      guess_(lane_.Enter(engine.dfa().first_context())),
      start_(range.start) {
  if (!guess_.stays()) return;
  const size_t length = static_cast<size_t>(std::min(range.end - range.start, kMaxUnits)) / kWalks;
  size_ = length * kWalks;
  for (size_t walk = 0; walk <= kWalks; ++walk) Break(walk * length);

  const Cell* const cells = text.cells_from(start_);
  const Lane& lane = lane_;
  const auto step = [&](size_t state, size_t index) -> size_t {
    const Cell cell = cells[index];
    const Lane::Transition next = lane.column(static_cast<uint8_t>(cell.rune()))[state];
    if (!cell.is_ascii() || !next.stays()) [[unlikely]]
      return StepSlowly(static_cast<uint16_t>(state), cell, index);
    steps_[index] = next;
    return next.next;
  };
  // Unrolled, so that the states stay in registers.
  [&]<size_t... kWalk>(std::index_sequence<kWalk...>) {
    size_t states[] = {(static_cast<void>(kWalk), guess_.next)...};
    for (size_t at = 0; at < length; ++at) {
      ((states[kWalk] = step(states[kWalk], kWalk * length + at)), ...);
    }
  }
  (std::make_index_sequence<kWalks>());
}

uint16_t Forecast::StepSlowly(uint16_t state, Cell cell, size_t index) {
  Lane::Transition step;
  if (cell.units() > 0) {
    step = lane_.NextCharacter(state, cell.rune());
  } else {
    const std::vector<Lane::Start>& starts = lane_.members(state).starts;
    step = {state, Lane::kSpareSlot, starts.empty() ? Lane::kSpareSlot : starts[0].slot};
  }
  if (!step.stays()) {
    step = guess_;
    Break(index);
  }
  steps_[index] = step;
  return step.next;
}

Offset Forecast::Follow(Offset from, Offset to, Lane::Transition& position, Offset* slots) const {
  const auto first = static_cast<size_t>(from - start_);
  size_t end = first;
  uint64_t bits = breaks_[end / 64] >> end % 64;
  for (; bits == 0; bits = breaks_[end / 64]) end = (end / 64 + 1) * 64;
  end = std::min(end + std::countr_zero(bits), static_cast<size_t>(to - start_));
  if (end == first) return from;

  // Of the starts on the way, only those since the earliest live one matter.
  position = steps_[end - 1];
  size_t index = end - 1;
  while (index > first && steps_[index].new_slot != position.earliest_slot) --index;
  for (; index < end; ++index) slots[steps_[index].new_slot] = start_ + static_cast<Offset>(index);
  return start_ + static_cast<Offset>(end);
}

}  // namespace commit_horizon
