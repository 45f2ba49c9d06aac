// What the cursors of one scanner share. Not thread-safe: each thread compiles its own.
#pragma once

#include <unordered_set>

#include "patterns/pattern_set.h"
#include "scan/dfa.h"
#include "scan/lane.h"
#include "text/marked_text.h"

namespace commit_horizon {

enum class Verdict : uint8_t { kUndecided, kAccepted, kRejected };

// Holds StateIds from one call to the next.
class StateHolder {
 public:
  virtual void KeepStates(const Dfa::Keep& keep) = 0;

 protected:
  ~StateHolder() = default;
};

class Engine final : public Labels {
 public:
  static constexpr size_t kDefaultCacheBytes = 16 << 20;

  Engine(PatternSet set, size_t cache_bytes)
      : set_(std::move(set)), dfa_(set_, cache_bytes / 2), lane_(dfa_, set_.nfa, cache_bytes / 2) {}
  Engine(const Engine&) = delete;

  const std::vector<Pattern>& patterns() const { return set_.patterns; }
  Nfa& nfa() { return set_.nfa; }
  Dfa& dfa() { return dfa_; }
  Lane& lane() { return lane_; }

  // Judges the guards after a match that ends at `end`. `final` says that no more text will come.
  Verdict JudgeGuards(const Pattern& pattern, const Reading& text, Offset end, bool final);
  bool IsAllowed(const Pattern& pattern, const Reading& text, Range value);
  // The context at the start of the line `name: `.
  Context ContextAfterLabel(std::u16string_view name) { return ContextAfter({u"\n", name, u": "}); }
  // The same, but the line before ends with an escape, which tells guards that a cell is all value.
  Context ContextInSavedCell(std::u16string_view name) {
    const size_t last_line = name.rfind(u'\n') + 1;
    return ContextAfter(
        {u"\n", name.substr(0, last_line), u"\x1B\n", name.substr(last_line), u": "});
  }
  Context ContextAfter(std::initializer_list<std::u16string_view> parts);
  // May empty the cache, as TrimCache does.
  bool IsLabel(std::u16string_view name) override;

  void Register(StateHolder* holder) { holders_.insert(holder); }
  void Unregister(StateHolder* holder) { holders_.erase(holder); }
  // Invalidates every StateId that no registered holder has.
  void TrimCache() {
    if (dfa_.is_full() || lane_.is_full()) Collect();
  }

  size_t memory() const { return set_.nfa.memory() + dfa_.memory() + lane_.memory(); }
  size_t states() { return dfa_.size() + dfa_.labels().size() + lane_.size(); }

 private:
  Verdict MatchesFrom(StateId state, const Reading& text, Offset at, bool final);
  void Collect();

  PatternSet set_;
  Dfa dfa_;
  Lane lane_;
  std::unordered_set<StateHolder*> holders_;
};

}  // namespace commit_horizon
