// The ways in which a fixed set of programs can read their first byte.
#pragma once

#include <optional>

#include "patterns/nfa.h"

namespace commit_horizon {

class FirstChoices {
 public:
  // `starts` must outlive it.
  FirstChoices(Nfa& nfa, std::span<const InstructionId> starts) : nfa_(&nfa), starts_(starts) {}

  // Not all of them take the byte.
  const Nfa::Choices& At(Neighbour before, uint8_t byte) {
    const Neighbour after = NeighbourOf(byte);
    const bool is_ascii = byte < 0x80;
    const size_t sides = static_cast<size_t>(before) * kNeighbours + static_cast<size_t>(after);
    auto& known = known_[2 * sides + (is_ascii ? 0 : 1)];
    if (!known) {
      known = nfa_->ChoicesAt(starts_, before, after);
      std::erase_if(known->bytes, [=](const Nfa::Choice& choice) {
        return is_ascii ? choice.lo >= 0x80 : choice.hi < 0x80;
      });
      bytes_ += known->bytes.capacity() * sizeof(Nfa::Choice);
    }
    return *known;
  }
  size_t memory() const { return bytes_; }

 private:
  Nfa* nfa_;
  std::span<const InstructionId> starts_;
  std::array<std::optional<Nfa::Choices>, 2 * kNeighbours * kNeighbours> known_;
  size_t bytes_ = 0;
};

}  // namespace commit_horizon
