#include "forecast.h"

#include <algorithm>
#include <utility>

#include "vectors.h"

namespace commit_horizon {
namespace {

constexpr size_t kWalks = 4;
// A walk starts this many bytes before its part.
constexpr size_t kLead = 10;
constexpr size_t kMaxSteps = Forecast::kMaxBytes / kWalks + kLead + 1;

// At fixed distances, so that one register reaches them all.
struct Walk {
  uint8_t bytes[kMaxSteps];
  uint16_t states[kMaxSteps];
  uint16_t words[kMaxSteps];
};

// Unrolled, so that the states stay in registers.
template <size_t... kWalk>
void Run(const Lane& lane, Walk* walks, size_t steps, Lane::Position first,
         std::index_sequence<kWalk...>) {
  const ColumnTable& table = lane.table();
  const ColumnTable& words = lane.words();
  size_t state[] = {(kWalk == 0 ? first.state : uint32_t{ColumnTable::kUnknown})...};
  size_t word[] = {(kWalk == 0 ? first.word : uint32_t{ColumnTable::kUnknown})...};
  for (size_t at = 0; at < steps; ++at) {
    const auto step = [&](size_t walk) {
      const uint8_t byte = walks[walk].bytes[at];
      walks[walk].states[at] = static_cast<uint16_t>(state[walk] = table.Next(state[walk], byte));
      walks[walk].words[at] = static_cast<uint16_t>(word[walk] = words.Next(word[walk], byte));
    };
    (step(kWalk), ...);
  }
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the steps that are taken are read
Forecast::Forecast(const Lane& lane, const Text& text, Range range, Lane::Position first)
    : lane_(lane), generation_(lane.generation()), start_(range.start) {
  uint8_t bytes[kMaxBytes + kSpare];
  const size_t size = text.Encode({start_, std::min(range.end, start_ + kMaxUnits)}, bytes, units_);
  if (size < 2 * kLead) return;
  size_ = size;
  std::fill_n(bytes + size, kWalks, ColumnTable::kNoByte);
  const size_t stride = (size - kLead + kWalks - 1) / kWalks;
  const size_t steps = stride + kLead;

  Walk walks[kWalks];
  for (size_t walk = 0; walk < kWalks; ++walk)
    std::copy_n(bytes + walk * stride, steps, walks[walk].bytes);
  Run(lane, walks, steps, first, std::make_index_sequence<kWalks>());
  for (size_t walk = 0; walk < kWalks; ++walk) {
    const Walk& own = walks[walk];
    const size_t lead = walk == 0 ? 0 : kLead;
    const size_t seam = walk * stride + lead;
    std::copy(own.states + lead, own.states + steps, states_ + seam);
    std::copy(own.words + lead, own.words + steps, words_ + seam);
    if (walk > 0 &&
        (own.states[lead - 1] != states_[seam - 1] || own.words[lead - 1] != words_[seam - 1])) {
      states_[seam] = ColumnTable::kUnknown;
    }
  }
  std::fill_n(states_ + size_, kSpare, ColumnTable::kUnknown);
  std::fill_n(words_ + size_, kSpare, ColumnTable::kUnknown);
}

size_t Forecast::BreakFrom(size_t index) const {
#ifdef COMMIT_HORIZON_VECTORS
  using namespace vectors;
  const auto breaks = [this](size_t at) {
    constexpr int16_t kStateBits = -ColumnTable::kFirstState;
    return ((Load<Shorts>(states_ + at) & kStateBits) == 0) |
           ((Load<Shorts>(words_ + at) & kStateBits) == 0);
  };
  for (;; index += kWidth) {
    const uint64_t found = BitsOf(Narrow(breaks(index), breaks(index + 8)));
    if (found != 0) return index + CountBefore(found);
  }
#else
  while (Lane::Position{states_[index], words_[index]}.stays()) ++index;
  return index;
#endif
}

Offset Forecast::Follow(Offset to, Offset* slots) {
  const size_t first = next_;
  size_t end = BreakFrom(first);
  if (start_ + units_[end] > to)
    end = std::lower_bound(units_ + first, units_ + end, to - start_) - units_;
  while (end > first && units_[end - 1] == units_[end]) --end;
  next_ = end;

  // Of the starts on the way, only those since the earliest live one matter.
  const Lane::Slots* const slots_of = lane_.slots();
  const uint8_t earliest = slots_of[states_[end - 1]].earliest;
  size_t index = end;
  for (bool found = false; !found && index > first;) {
    found = slots_of[states_[--index]].opened == earliest;
  }
  for (; index < end; ++index) slots[slots_of[states_[index]].opened] = start_ + units_[index];
  return start_ + units_[end];
}

}  // namespace commit_horizon
