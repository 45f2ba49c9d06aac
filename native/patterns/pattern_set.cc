#include "patterns/pattern_set.h"

#include <algorithm>
#include <map>

namespace commit_horizon {
namespace {

class Builder {
 public:
  Builder(PatternSet& set, std::string& error) : set_(set), error_(error) {}

  bool AddPattern(const PatternSpec& spec) {
    if (set_.patterns.size() == PatternSet::kMaxPatterns) {
      return Refuse("The scanner has more than the limit of 4096 patterns");
    }
    const std::shared_ptr<const Program> program = Compile(spec.source, "The pattern ");
    if (!program) return false;
    const Span span = program->span();
    if (span.min == 0) return Refuse("The pattern matches the empty string");

    Pattern& pattern = set_.patterns.emplace_back();
    pattern.span = span;
    pattern.wants_context = spec.wants_context;
    // Trying every start and end of an unbounded pattern would take quadratic time.
    pattern.selection = spec.validated && span.bounded() ? Selection::kEvery
                        : span.has_lazy_repeat           ? Selection::kPreferred
                                                         : Selection::kLongest;
    set_.nfa.Add(program->prog(), pattern.selection == Selection::kPreferred);
    if (program->has_value_group()) pattern.value_locator = program;
    return true;
  }

  bool AddGuards(const PatternSpec& spec, Pattern& pattern) {
    for (const GuardSpec& guard : spec.before) {
      const Shared* shared = Share(guard.source, "A guard before the match ");
      if (shared == nullptr) return false;
      pattern.before.push_back({shared->id, guard.must_match});
      set_.guard_starts.push_back(set_.nfa.start_of(shared->id));
    }
    for (const GuardSpec& guard : spec.after) {
      const Shared* shared = Share(guard.source, "A guard after the match ");
      if (shared == nullptr) return false;
      if (!shared->span.bounded()) {
        return Refuse("A guard after the match is unbounded; write {0,20} for * and {1,20} for +");
      }
      pattern.after.push_back({shared->id, guard.must_match});
      pattern.guard_span = std::max(pattern.guard_span, shared->span.max);
    }
    for (const Source& source : spec.allow) {
      const Shared* shared = Share(source, "An allow pattern ");
      if (shared == nullptr) return false;
      pattern.allow.push_back(shared->id);
    }
    return true;
  }

 private:
  struct Shared {
    ProgramId id;
    Span span;
  };

  bool Refuse(std::string message) {
    error_ = std::move(message);
    return false;
  }

  // Patterns often differ only in their guards, so each source is compiled once.
  std::shared_ptr<const Program> Compile(const Source& source, const char* subject) {
    if (set_.nfa.size() > PatternSet::kMaxInstructions) {
      Refuse("The scanner's patterns compile to more than the limit of 4 million instructions");
      return nullptr;
    }
    std::shared_ptr<const Program>& compiled = compiled_[source];
    if (compiled) return compiled;
    std::optional<Program> program = Program::Compile(source.regex, source.ignore_case, error_);
    if (program) {
      compiled = std::make_shared<Program>(std::move(*program));
    } else {
      error_.insert(0, subject);
    }
    return compiled;
  }

  const Shared* Share(const Source& source, const char* subject) {
    if (const auto known = shared_.find(source); known != shared_.end()) return &known->second;
    const std::shared_ptr<const Program> program = Compile(source, subject);
    if (!program) return nullptr;
    return &(shared_[source] = {set_.nfa.Add(program->prog(), false), program->span()});
  }

  PatternSet& set_;
  std::string& error_;
  std::map<Source, std::shared_ptr<const Program>> compiled_;
  std::map<Source, Shared> shared_;
};

}  // namespace

std::optional<PatternSet> PatternSet::Compile(const std::vector<PatternSpec>& specs,
                                              CompileError& error) {
  PatternSet set;
  Builder builder(set, error.message);
  for (error.pattern = 0; error.pattern < specs.size(); ++error.pattern) {
    if (!builder.AddPattern(specs[error.pattern])) return std::nullopt;
  }
  for (error.pattern = 0; error.pattern < specs.size(); ++error.pattern) {
    if (!builder.AddGuards(specs[error.pattern], set.patterns[error.pattern])) return std::nullopt;
  }
  SortAndUnique(set.guard_starts);
  for (ProgramId id = 0; id < specs.size(); ++id) set.starts.push_back(set.nfa.start_of(id));
  set.nfa.ComputeByteClasses();
  return set;
}

}  // namespace commit_horizon
