// All of a scanner's RE2 programs in one instruction array, and the steps that the DFA caches.
#pragma once

#include <algorithm>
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

constexpr size_t kNeighbours = 4;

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

  void Clear() {
    waiting.clear();
    matches.clear();
    late_matches.clear();
  }
};

// Equal sets become equal lists, so that they are one state.
inline void SortAndUnique(std::vector<uint32_t>& ids) {
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

// An estimate of a hash map's node with the allocator's share.
constexpr size_t kMapEntryBytes = 48;

class Nfa {
 public:
  static constexpr int kEndOfText = -1;

  // A lazy program stops at its most preferred match. Any other reports every match.
  ProgramId Add(re2::Prog* prog, bool lazy);
  // Call once, after the last Add.
  void ComputeByteClasses();

  // A place is where a program starts or a byte leads. It stands for all that it reaches with no
  // byte, so a list of places is much shorter than its frontier.
  InstructionId start_of(ProgramId program) const { return programs_[program].start; }
  Frontier Close(std::span<const InstructionId> places);
  Frontier Start(ProgramId program) { return Close({&programs_[program].start, 1}); }
  // Reads one byte, or kEndOfText. `waiting` must not be a part of `next`.
  void Step(std::span<const InstructionId> waiting, Neighbour before, int byte, Frontier& next);
  // The two halves of that. The first gives the places after the byte, in order of preference.
  void Take(std::span<const InstructionId> waiting, Neighbour before, int byte,
            std::vector<InstructionId>& places, std::vector<ProgramId>& late_matches);
  void Close(std::span<const InstructionId> places, Frontier& next);
  // For programs that are not lazy. Appends the places after the byte, and what matches before it.
  void Read(std::span<const InstructionId> places, Neighbour before, uint8_t byte,
            std::vector<InstructionId>& next, std::vector<ProgramId>& matches);

  struct Choice {
    uint8_t lo;
    uint8_t hi;
    bool fold_case;
    InstructionId next;

    bool Takes(int byte) const {
      const int to_small = byte >= 'A' && byte <= 'Z' ? 'a' - 'A' : 0;
      return static_cast<unsigned>(byte + to_small * int{fold_case} - lo) <= unsigned{hi} - lo;
    }
  };
  struct Choices {
    std::vector<Choice> bytes;
    std::vector<ProgramId> matches;
  };
  // What Read goes by, for any byte that is such a neighbour. They are in order of preference.
  Choices ChoicesAt(std::span<const InstructionId> places, Neighbour before, Neighbour after);
  // The same if every assertion holds.
  Choices AnyChoicesAt(InstructionId place);
  // Takes the first program's instructions off a frontier's, which lists each one's together.
  std::span<const InstructionId> TakeProgram(std::span<const InstructionId>& waiting) const;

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
  uint32_t ascii_class_count() const { return byte_class_[0x80]; }
  size_t size() const { return instructions_.size(); }
  size_t program_count() const { return programs_.size(); }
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

    Choice choice() const { return {lo, hi, fold_case, out}; }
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

  // Calls `wait` for all that `id` reaches without a byte. `facts` are the assertions that hold, or
  // kUndecided.
  template <typename Wait>
  void Follow(InstructionId id, int facts, Wait wait, std::vector<ProgramId>& matches);
  Choices ChoicesGiven(std::span<const InstructionId> places, int facts);
  void Measure(Entry& program);
  int BytesThrough(const Instruction& instruction) const;
  void Prefetch(std::span<const InstructionId> ids) const;
  bool IsOutranked(ProgramId program) const;
  void Canonicalize(Frontier& frontier) const;

  std::vector<Instruction> instructions_;
  std::vector<Entry> programs_;
  std::array<uint8_t, 256> byte_class_{};
  std::vector<InstructionId> stack_, places_;  // Scratch.
  uint64_t pass_ = 0;
};

}  // namespace commit_horizon
