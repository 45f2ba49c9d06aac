// All of a scanner's RE2 programs in one instruction array, and the steps that the DFA caches.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace re2 {
class Prog;
}

namespace commit_horizon {

using ProgramId = uint32_t;
using InstructionId = uint32_t;

// All that assertions can know of a neighbouring character.
enum class Neighbour : uint8_t { kOther, kWord, kNewline, kEdge };

constexpr Neighbour NeighbourOf(char32_t rune) {
  const char32_t lower = rune | 0x20;
  if ((lower >= 'a' && lower <= 'z') || (rune >= '0' && rune <= '9') || rune == '_') {
    return Neighbour::kWord;
  }
  return rune == '\n' ? Neighbour::kNewline : Neighbour::kOther;
}

// Where a set of programs stands after some text.
struct Frontier {
  // Byte ranges and undecided assertions. Those of a lazy program are in order of preference.
  std::vector<InstructionId> waiting;
  // Programs with a match that ends here.
  std::vector<ProgramId> matches;
  // Programs whose match ended before the last byte, which an assertion had to see first.
  std::vector<ProgramId> late_matches;
};

class Nfa {
 public:
  static constexpr int kEndOfText = -1;

  // A lazy program stops at its most preferred match. Any other reports every match.
  ProgramId Add(re2::Prog* prog, bool lazy);
  // Call once, after the last Add.
  void ComputeByteClasses();

  Frontier Start(std::span<const ProgramId> programs);
  // Reads one byte, or kEndOfText, then starts the programs in `restart` as well.
  Frontier Step(std::span<const InstructionId> waiting, Neighbour before, int byte,
                std::span<const ProgramId> restart = {});

  struct Progress {
    int gained;   // Bytes from the start, by the shortest way. A loop adds none.
    int missing;  // The fewest to a match.
  };
  // Of one program that waits at these instructions.
  Progress ProgressOf(std::span<const InstructionId> waiting);
  // How many different bytes they take, letter case aside.
  int CountChoices(std::span<const InstructionId> waiting) const;

  ProgramId program_of(InstructionId id) const { return instructions_[id].program; }
  bool is_assertion(InstructionId id) const { return instructions_[id].op == Op::kAssert; }
  // Bytes of one class are alike to every instruction.
  uint32_t byte_class(uint8_t byte) const { return byte_class_[byte]; }
  uint32_t class_count() const { return byte_class_[255] + 1; }
  size_t size() const { return instructions_.size(); }
  size_t memory() const { return instructions_.capacity() * sizeof(Instruction); }

 private:
  enum class Op : uint8_t { kByte, kAssert, kJump, kMatch, kFail };

  // As in RE2's flattened programs, alternatives are consecutive up to one marked `last`.
  struct Instruction {
    Op op = Op::kFail;
    bool last = true;
    bool fold_case = false;
    uint8_t lo = 0;  // For kAssert, RE2's EmptyOp bits.
    uint8_t hi = 0;
    // Known once the program is measured. The second covers the later alternatives too.
    uint8_t bytes_from_start = UINT8_MAX;
    uint16_t bytes_to_match = UINT16_MAX;
    InstructionId out = 0;
    ProgramId program = 0;
    uint64_t seen_in_pass = 0;
  };

  struct Entry {
    InstructionId start;
    InstructionId first;
    InstructionId last;
    bool lazy;
    bool is_measured = false;
    uint64_t matched_in_pass = 0;
  };

  static constexpr int kUndecided = -1;

  // Adds all that `id` reaches without a byte. `facts` are the assertions that hold, or kUndecided.
  void Follow(InstructionId id, int facts, std::vector<InstructionId>& waiting,
              std::vector<ProgramId>& matches);
  void Measure(Entry& program);
  int BytesThrough(const Instruction& instruction) const;
  bool IsOutranked(ProgramId program) const;
  void Canonicalize(Frontier& frontier) const;

  std::vector<Instruction> instructions_;
  std::vector<Entry> programs_;
  std::array<uint8_t, 256> byte_class_{};
  std::vector<InstructionId> stack_;
  uint64_t pass_ = 0;
};

}  // namespace commit_horizon
