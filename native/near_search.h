// A search of a sorted list for questions that mostly ask about the same part of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace commit_horizon {

// What std::partition_point gives. `latest` is the index of the answer before, and may be stale.
template <typename Element, typename IsBefore>
auto NearPartitionPoint(const std::vector<Element>& list, size_t& latest, IsBefore is_before) {
  constexpr int kMaxSteps = 6;
  auto at = list.begin() + static_cast<ptrdiff_t>(std::min(latest, list.size()));
  int steps = 0;
  for (; steps < kMaxSteps && at != list.end() && is_before(*at); ++steps) ++at;
  for (; steps < kMaxSteps && at != list.begin() && !is_before(at[-1]); ++steps) --at;
  if (steps == kMaxSteps) at = std::partition_point(list.begin(), list.end(), is_before);
  latest = static_cast<size_t>(at - list.begin());
  return at;
}

}  // namespace commit_horizon
