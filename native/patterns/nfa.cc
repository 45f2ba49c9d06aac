#include "patterns/nfa.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "re2/prog.h"
#include "vectors.h"

namespace commit_horizon {
namespace {

int FactsBetween(Neighbour before, Neighbour after) {
  int facts = (before == Neighbour::kWord) != (after == Neighbour::kWord)
                  ? re2::kEmptyWordBoundary
                  : re2::kEmptyNonWordBoundary;
  if (before == Neighbour::kEdge) facts |= re2::kEmptyBeginText | re2::kEmptyBeginLine;
  if (before == Neighbour::kNewline) facts |= re2::kEmptyBeginLine;
  if (after == Neighbour::kEdge) facts |= re2::kEmptyEndText | re2::kEmptyEndLine;
  if (after == Neighbour::kNewline) facts |= re2::kEmptyEndLine;
  return facts;
}

}  // namespace

ProgramId Nfa::Add(re2::Prog* prog, bool lazy) {
  const auto program = static_cast<ProgramId>(programs_.size());
  const auto base = static_cast<InstructionId>(instructions_.size());
  // RE2 lifts a leading ^ and a trailing $ out of the program. Two more instructions put them back.
  const InstructionId anchored_match = base + prog->size();
  const InstructionId anchored_start = anchored_match + 1;

  for (int id = 0; id < prog->size(); ++id) {
    re2::Prog::Inst* source = prog->inst(id);
    Instruction copy{.last = source->last() != 0, .out = base + source->out(), .program = program};
    switch (source->opcode()) {
      case re2::kInstByteRange:
        copy.op = Op::kByte;
        copy.fold_case = source->foldcase() != 0;
        copy.lo = static_cast<uint8_t>(source->lo());
        copy.hi = static_cast<uint8_t>(source->hi());
        break;
      case re2::kInstEmptyWidth:
        copy.op = Op::kAssert;
        copy.lo = static_cast<uint8_t>(source->empty());
        break;
      case re2::kInstCapture:
      case re2::kInstNop:
        copy.op = Op::kJump;
        break;
      case re2::kInstMatch:
        copy.op = prog->anchor_end() ? Op::kAssert : Op::kMatch;
        copy.lo = re2::kEmptyEndText;
        copy.out = anchored_match;
        break;
      default:  // kInstFail, or kInstAltMatch, which is only a hint about the instructions after
                // it.
        break;
    }
    instructions_.push_back(copy);
  }
  const InstructionId start = base + prog->start();
  instructions_.push_back({.op = Op::kMatch, .program = program});
  instructions_.push_back(
      {.op = Op::kAssert, .lo = re2::kEmptyBeginText, .out = start, .program = program});
  programs_.push_back({prog->anchor_start() ? anchored_start : start, base, anchored_start, lazy});
  return program;
}

void Nfa::ComputeByteClasses() {
  std::bitset<257> starts_class;
  const auto separate = [&starts_class](int lo, int hi) {
    if (lo <= hi) starts_class.set(lo).set(hi + 1);
  };
  separate(0, 0x7F);
  for (const Instruction& instruction : instructions_) {
    if (instruction.op != Op::kByte) continue;
    separate(instruction.lo, instruction.hi);
    if (!instruction.fold_case) continue;
    constexpr int kToUpper = 'A' - 'a';
    separate(std::max<int>(instruction.lo, 'a') + kToUpper,
             std::min<int>(instruction.hi, 'z') + kToUpper);
  }
  for (int byte = 1; byte < 256; ++byte) {
    const bool differs = starts_class[byte] || NeighbourOf(byte) != NeighbourOf(byte - 1);
    byte_class_[byte] = byte_class_[byte - 1] + (differs ? 1 : 0);
  }
}

int Nfa::BytesThrough(const Instruction& instruction) const {
  if (instruction.op == Op::kMatch) return 0;
  if (instruction.op == Op::kFail) return UINT16_MAX;
  return instructions_[instruction.out].bytes_to_match + (instruction.op == Op::kByte ? 1 : 0);
}

// Most edges lead forward, so a few passes each way settle every distance.
void Nfa::Measure(Entry& program) {
  bool changed = true;
  const auto lower = [&changed]<typename Distance>(Distance& distance, int bytes) {
    if (bytes >= distance) return;
    distance = static_cast<Distance>(bytes);
    changed = true;
  };
  instructions_[program.start].bytes_from_start = 0;
  while (std::exchange(changed, false)) {
    for (InstructionId id = program.first; id <= program.last; ++id) {
      const Instruction& from = instructions_[id];
      if (!from.last) lower(instructions_[id + 1].bytes_from_start, from.bytes_from_start);
      if (from.op == Op::kMatch || from.op == Op::kFail) continue;
      lower(instructions_[from.out].bytes_from_start,
            from.bytes_from_start + (from.op == Op::kByte ? 1 : 0));
    }
    for (InstructionId id = program.last + 1; id-- > program.first;) {
      Instruction& from = instructions_[id];
      lower(from.bytes_to_match, BytesThrough(from));
      if (!from.last) lower(from.bytes_to_match, instructions_[id + 1].bytes_to_match);
    }
  }
  program.is_measured = true;
}

Nfa::Progress Nfa::ProgressOf(std::span<const InstructionId> waiting) {
  if (Entry& program = programs_[program_of(waiting.front())]; !program.is_measured) {
    Measure(program);
  }
  Progress progress{0, UINT16_MAX};
  for (const InstructionId id : waiting) {
    progress.gained = std::max<int>(progress.gained, instructions_[id].bytes_from_start);
    progress.missing = std::min(progress.missing, BytesThrough(instructions_[id]));
  }
  return progress;
}

int Nfa::CountChoices(std::span<const InstructionId> waiting) const {
  std::bitset<256> taken;
  for (const InstructionId id : waiting) {
    const Instruction& range = instructions_[id];
    for (int byte = range.lo; range.op == Op::kByte && byte <= range.hi; ++byte) taken.set(byte);
  }
  return static_cast<int>(taken.count());
}

// A new state is rare enough for its instructions to have left the processor's cache.
void Nfa::Prefetch(std::span<const InstructionId> ids) const {
  for (const InstructionId id : ids) PrefetchLine(instructions_.data(), id * sizeof(Instruction));
}

bool Nfa::IsOutranked(ProgramId program) const {
  return programs_[program].lazy && programs_[program].matched_in_pass == pass_;
}

template <typename Wait>
void Nfa::Follow(InstructionId id, int facts, Wait wait, std::vector<ProgramId>& matches) {
  Entry& program = programs_[program_of(id)];
  if (IsOutranked(program_of(id))) return;
  stack_.clear();
  while (true) {
    Instruction& instruction = instructions_[id];
    const bool is_new = std::exchange(instruction.seen_in_pass, pass_) != pass_;
    const Op op = is_new ? instruction.op : Op::kFail;
    if (op == Op::kByte || (op == Op::kAssert && facts == kUndecided)) {
      wait(id);
    } else if (op == Op::kJump || (op == Op::kAssert && (instruction.lo & ~facts) == 0)) {
      if (!instruction.last) stack_.push_back(id + 1);
      id = instruction.out;
      continue;
    } else if (op == Op::kMatch && std::exchange(program.matched_in_pass, pass_) != pass_) {
      matches.push_back(instruction.program);
      if (program.lazy) return;
    }
    if (is_new && !instruction.last) {
      ++id;
    } else if (stack_.empty()) {
      return;
    } else {
      id = stack_.back();
      stack_.pop_back();
    }
  }
}

Frontier Nfa::Close(std::span<const InstructionId> places) {
  Frontier frontier;
  Close(places, frontier);
  return frontier;
}

void Nfa::Close(std::span<const InstructionId> places, Frontier& next) {
  next.waiting.clear();
  next.matches.clear();
  ++pass_;
  Prefetch(places);
  const auto wait = [&next](InstructionId id) { next.waiting.push_back(id); };
  for (const InstructionId place : places) Follow(place, kUndecided, wait, next.matches);
  Canonicalize(next);
}

void Nfa::Take(std::span<const InstructionId> waiting, Neighbour before, int byte,
               std::vector<InstructionId>& places, std::vector<ProgramId>& late_matches) {
  const int facts = FactsBetween(before, byte == kEndOfText ? Neighbour::kEdge : NeighbourOf(byte));
  late_matches.clear();
  // No processor could foresee a branch here.
  size_t count = 0;
  const auto read = [&](InstructionId id) {
    if (count == places.size()) places.resize(count + waiting.size());
    places[count] = instructions_[id].out;
    count += instructions_[id].choice().Takes(byte) ? 1 : 0;
  };
  ++pass_;
  for (const InstructionId id : waiting) {
    const Instruction& instruction = instructions_[id];
    if (instruction.op != Op::kByte) {
      if ((instruction.lo & ~facts) == 0) Follow(instruction.out, facts, read, late_matches);
    } else if (late_matches.empty() || !IsOutranked(instruction.program)) {
      read(id);
    }
  }
  places.resize(count);
}

void Nfa::Step(std::span<const InstructionId> waiting, Neighbour before, int byte, Frontier& next) {
  Take(waiting, before, byte, places_, next.late_matches);
  Close(places_, next);
}

void Nfa::Read(std::span<const InstructionId> places, Neighbour before, uint8_t byte,
               std::vector<InstructionId>& next, std::vector<ProgramId>& matches) {
  const int facts = FactsBetween(before, NeighbourOf(byte));
  const auto read = [&](InstructionId id) {
    if (instructions_[id].choice().Takes(byte)) next.push_back(instructions_[id].out);
  };
  ++pass_;
  Prefetch(places);
  for (const InstructionId place : places) Follow(place, facts, read, matches);
}

Nfa::Choices Nfa::ChoicesGiven(std::span<const InstructionId> places, int facts) {
  Choices choices;
  const auto add = [&](InstructionId id) { choices.bytes.push_back(instructions_[id].choice()); };
  ++pass_;
  for (const InstructionId place : places) Follow(place, facts, add, choices.matches);
  return choices;
}

Nfa::Choices Nfa::ChoicesAt(std::span<const InstructionId> places, Neighbour before,
                            Neighbour after) {
  return ChoicesGiven(places, FactsBetween(before, after));
}

Nfa::Choices Nfa::AnyChoicesAt(InstructionId place) {
  return ChoicesGiven({&place, 1}, re2::kEmptyAllFlags);
}

std::span<const InstructionId> Nfa::TakeProgram(std::span<const InstructionId>& waiting) const {
  const InstructionId last = programs_[program_of(waiting[0])].last;
  const auto count = static_cast<size_t>(
      std::find_if(waiting.begin(), waiting.end(), [last](InstructionId id) { return id > last; }) -
      waiting.begin());
  return std::exchange(waiting, waiting.subspan(count)).first(count);
}

// Equal sets become equal lists, so that they are one DFA state. The programs are in order already.
void Nfa::Canonicalize(Frontier& frontier) const {
  auto first = frontier.waiting.begin();
  for (std::span<const InstructionId> rest = frontier.waiting; !rest.empty();) {
    const auto last = first + static_cast<ptrdiff_t>(TakeProgram(rest).size());
    if (!programs_[program_of(*first)].lazy && !std::is_sorted(first, last)) std::sort(first, last);
    first = last;
  }
  std::sort(frontier.matches.begin(), frontier.matches.end());
  std::sort(frontier.late_matches.begin(), frontier.late_matches.end());
}

}  // namespace commit_horizon
