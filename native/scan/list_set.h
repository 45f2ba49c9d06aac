// Numbers lists of integers, so that equal lists get one number. The automata keep their states so.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace commit_horizon {

class ListSet {
 public:
  using List = std::span<const uint32_t>;

  struct Added {
    uint32_t number;  // From 0, in the order of adding.
    bool is_new;
  };

  Added Add(List list);
  // It stays where it is for as long as the set lives.
  List at(uint32_t number) const { return lists_[number]; }
  size_t size() const { return lists_.size(); }
  size_t memory() const { return bytes_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t count = 0;  // The list's number and one, or 0 if the slot is free.
  };

  List Copy(List list);
  void Grow();

  std::vector<Slot> slots_;  // A power of two, at most half used.
  std::vector<List> lists_;
  std::vector<std::vector<uint32_t>> blocks_;  // None grows past its capacity.
  size_t bytes_ = 0;
};

}  // namespace commit_horizon
