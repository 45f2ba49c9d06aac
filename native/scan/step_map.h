// The steps of an automaton that its table has no room for, by a key that is never zero.
// A lookup reads one cache line, where a map of nodes reads three.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "vectors.h"

namespace commit_horizon {

template <typename Step, typename Key = uint64_t>
class StepMap {
 public:
  // Null if there is none. Valid until the next Add.
  const Step* Find(Key key) const {
    const Entry& entry = entries_[IndexOf(key)];
    return entry.key == key ? &entry.step : nullptr;
  }
  void Prefetch(Key key) const {
    PrefetchLine(entries_.data(), (HomeOf(key) & (entries_.size() - 1)) * sizeof(Entry));
  }
  // The key must be new.
  Step Add(Key key, Step step) {
    if (++size_ * 3 > entries_.size() * 2) {
      for (const Entry& old : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
        if (old.key != 0) entries_[IndexOf(old.key)] = old;
      }
    }
    entries_[IndexOf(key)] = {key, step};
    return step;
  }
  // `compute` must not use this map.
  template <typename Compute>
  Step FindOrAdd(Key key, Compute compute) {
    const Step* const known = Find(key);
    return known != nullptr ? *known : Add(key, compute());
  }
  size_t memory() const { return entries_.size() * sizeof(Entry); }

 private:
  struct Entry {
    Key key = 0;
    Step step{};
  };

  static size_t HomeOf(uint64_t key) { return key * 0x9E3779B97F4A7C15 >> 40; }
  // Of the key, or of where it would go.
  size_t IndexOf(Key key) const {
    for (size_t at = HomeOf(key);; ++at) {
      at &= entries_.size() - 1;
      if (entries_[at].key == key || entries_[at].key == 0) return at;
    }
  }

  std::vector<Entry> entries_ = std::vector<Entry>(2);  // A power of two, at most two thirds used.
  size_t size_ = 0;
};

}  // namespace commit_horizon
