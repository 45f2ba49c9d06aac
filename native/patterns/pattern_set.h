// A scanner's compiled patterns with their guards. Fixed once built.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "patterns/nfa.h"
#include "patterns/program.h"

namespace commit_horizon {

struct Source {
  std::string regex;
  bool ignore_case = false;

  auto operator<=>(const Source&) const = default;
};

struct GuardSpec {
  Source source;
  bool must_match = false;
};

struct PatternSpec {
  Source source;
  std::vector<GuardSpec> before;
  std::vector<GuardSpec> after;
  std::vector<Source> allow;  // A value that one of these matches in full is no candidate.
  bool validated = false;     // The caller may reject candidates, by a checksum for example.
  bool wants_context = false;
};

struct Guard {
  ProgramId program;
  bool must_match;
};

enum class Selection : uint8_t {
  kLongest,    // At the earliest start, the longest match that the guards accept.
  kPreferred,  // At the earliest start, RE2's leftmost-first match.
  kEvery,      // Every start and end, because the caller's check decides between them.
};

struct Pattern {
  Span span;
  int64_t guard_span = 0;  // UTF-8 bytes that the guards after a match may read.
  Selection selection = Selection::kLongest;
  bool wants_context = false;
  std::vector<Guard> before;
  std::vector<Guard> after;
  std::vector<ProgramId> allow;
  std::shared_ptr<const Program> value_locator;  // Only if the pattern has a `value` group.
};

struct CompileError {
  size_t pattern = 0;  // Index into the specs.
  std::string message;
};

// A pattern's index is also its ProgramId; guards and allow patterns come after.
struct PatternSet {
  static constexpr size_t kMaxPatterns = 4096;
  static constexpr size_t kMaxInstructions = 4'000'000;

  static std::optional<PatternSet> Compile(const std::vector<PatternSpec>& specs,
                                           CompileError& error);

  std::vector<Pattern> patterns;
  std::vector<InstructionId> starts;        // Of all patterns.
  std::vector<InstructionId> guard_starts;  // Of the guards before a match, each once.
  Nfa nfa;
};

// A set of patterns that may hold false positives: indexes 64 apart share a bit.
using PatternMask = uint64_t;
constexpr PatternMask MaskOf(ProgramId pattern) { return PatternMask{1} << (pattern % 64); }

}  // namespace commit_horizon
