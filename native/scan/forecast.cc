#include "scan/forecast.h"

#include <algorithm>
#include <utility>

#include "vectors.h"

namespace commit_horizon {
namespace {

constexpr size_t kWalks = 4;
// A walk starts this many bytes before its part.
constexpr size_t kLead = 8;
constexpr size_t kStrideStep = 8;

// Walks kLead + kWalks * kStride bytes. With the walks unrolled and their distance a constant, all
// that changes stays in registers.
template <size_t kStride, size_t... kWalk>
void Walk(const Lane& lane, const uint8_t* bytes, uint16_t* states, Lane::Position first) {
  const ColumnTable& table = lane.table();
  const ColumnTable& words = lane.words();
  size_t state[] = {(kWalk == 0 ? first.state : ColumnTable::kUnknown)...};
  size_t word[] = {(kWalk == 0 ? first.word : ColumnTable::kUnknown)...};
  const auto walk_to = [&](const uint8_t* end) {
#pragma GCC unroll 1
    for (; bytes != end; ++bytes, ++states) {
      const auto step = [&](size_t walk) {
        const uint8_t byte = bytes[walk * kStride];
        states[walk * kStride] = static_cast<uint16_t>(state[walk] = table.Next(state[walk], byte));
        states[walk * kStride + Forecast::kRoom] =
            static_cast<uint16_t>(word[walk] = words.Next(word[walk], byte));
      };
      (step(kWalk), ...);
    }
  };
  walk_to(bytes + kLead);
  const volatile size_t seams[] = {state[kWalk] << 16 | word[kWalk]...};
  // Each walk ends by writing over the next one's lead.
  uint16_t* const parts = states;
  walk_to(bytes + kStride);
  for (size_t walk = 1; walk < kWalks; ++walk) {
    uint16_t* const seam = parts + walk * kStride;
    if (seams[walk] != (size_t{seam[-1]} << 16 | seam[Forecast::kRoom - 1]))
      *seam = ColumnTable::kUnknown;
  }
}

template <size_t... kIndex>
constexpr auto WalksByStride(std::index_sequence<kIndex...>) {
  return std::array{Walk<(kIndex + 1) * kStrideStep, 0, 1, 2, 3>...};
}
constexpr auto kWalksByStride =
    WalksByStride(std::make_index_sequence<Forecast::kMaxStride / kStrideStep>());

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the steps that are taken are read
Forecast::Forecast(Lane& lane, const Text& text, Range range, Lane::Position first)
    : lane_(lane), generation_(lane.generation()), start_(range.start) {
  size_ = text.Encode({start_, std::min(range.end, start_ + kMaxUnits)}, bytes_, units_);
  std::fill_n(bytes_ + size_, kWalks * kStrideStep + kLead, ColumnTable::kNoByte);
  for (size_t index = 0; index < size_;) {
    const size_t left = std::max(size_ - index, kLead + 1) - kLead;
    const size_t choice = std::min((left - 1) / (kWalks * kStrideStep), kWalksByStride.size() - 1);
    kWalksByStride[choice](lane, bytes_ + index, steps_.states + index,
                           index == 0 ? first : at(index - 1));
    index += kLead + (choice + 1) * kWalks * kStrideStep;
  }
  std::fill_n(steps_.states + size_, Text::kSpareBytes + 1, ColumnTable::kUnknown);
  std::fill_n(steps_.words + size_, Text::kSpareBytes + 1, ColumnTable::kUnknown);
}

size_t Forecast::IndexOf(Offset offset) const {
  const Offset unit = offset - start_;
  if (unit >= units_[size_]) return size_;
  if (unit <= units_[next_]) return next_;
  // Right if all on the way is ASCII.
  const size_t guess = next_ + static_cast<size_t>(unit - units_[next_]);
  if (guess < size_ && units_[guess] == unit && units_[guess - 1] < unit) return guess;
  return std::lower_bound(units_ + next_, units_ + size_, unit) - units_;
}

inline size_t Forecast::BreakFrom(size_t index) const {
#ifdef COMMIT_HORIZON_VECTORS
  using namespace vectors;
  const auto breaks = [this](size_t at) {
    constexpr int16_t kStateBits = -ColumnTable::kFirstState;
    return ((Load<Shorts>(steps_.states + at) & kStateBits) == 0) |
           ((Load<Shorts>(steps_.words + at) & kStateBits) == 0);
  };
  for (;; index += kWidth) {
    const uint64_t found = BitsOf(Narrow(breaks(index), breaks(index + 8)));
    if (found != 0) return index + CountBefore(found);
  }
#else
  while (at(index).stays()) ++index;
  return index;
#endif
}

Offset Forecast::Follow(Range range, Lane::Position& position, Offset* slots) {
  const size_t first = next_ = IndexOf(range.start);
  const size_t last = IndexOf(range.end);
  size_t end = first;
  StateId tail = position.tail;  // At the latest edge of a character.
  for (Lane::Walker reached(position); end < last && lane_.Step(reached, bytes_[end]);) {
    const size_t from = end;
    if (reached.tail == kDead && reached.state == steps_.states[end] &&
        reached.word == steps_.words[end]) {
      end = std::min(BreakFrom(end + 1), last);
      reached = Lane::Walker(at(end - 1));
    } else {
      steps_.states[end] = static_cast<uint16_t>(reached.state);
      steps_.words[end++] = static_cast<uint16_t>(reached.word);
    }
    if (units_[end] != units_[from]) tail = reached.tail;
  }
  while (end > first && units_[end - 1] == units_[end]) --end;
  if (end == first) return range.start;
  next_ = end;
  lane_.CountStride(end - first);
  position = at(end - 1);
  position.tail = tail;

  // Of the starts on the way, only those since the earliest live one matter.
  const Lane::Slots* const slots_of = lane_.slots();
  const uint8_t earliest = slots_of[position.state].earliest;
  size_t index = end;
  for (bool found = false; !found && index > first;) {
    found = slots_of[steps_.states[--index]].opened == earliest;
  }
  for (; index < end; ++index)
    slots[slots_of[steps_.states[index]].opened] = start_ + units_[index];
  return start_ + units_[end];
}

}  // namespace commit_horizon
