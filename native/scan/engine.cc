#include "scan/engine.h"

#include <algorithm>
#include <optional>

namespace commit_horizon {

Verdict Engine::JudgeGuards(const Pattern& pattern, const Reading& text, Offset end, bool final) {
  Verdict verdict = Verdict::kAccepted;
  if (pattern.after.empty()) return verdict;
  const Neighbour before = NeighbourOf(text.RuneBefore(end));
  for (const Guard& guard : pattern.after) {
    const Verdict matched = MatchesFrom(dfa_.StartOf(guard.program, before), text, end, final);
    if (matched == Verdict::kUndecided) {
      verdict = Verdict::kUndecided;
    } else if ((matched == Verdict::kAccepted) != guard.must_match) {
      return Verdict::kRejected;
    }
  }
  return verdict;
}

Verdict Engine::MatchesFrom(StateId state, const Reading& text, Offset at, bool final) {
  const auto is_open = [&state] { return state != kDead && !ReportsMatch(state); };
  for (; is_open() && at < text.end(); at += text.at(at).units()) {
    uint8_t bytes[4];
    const int length = EncodeUtf8(text.at(at).rune(), bytes);
    for (int i = 0; i < length && is_open(); ++i) state = dfa_.Next(state, bytes[i]);
  }
  if (!is_open()) return state == kDead ? Verdict::kRejected : Verdict::kAccepted;
  if (!final) return Verdict::kUndecided;
  return dfa_.MatchesAtEnd(state).empty() ? Verdict::kRejected : Verdict::kAccepted;
}

bool Engine::IsAllowed(const Pattern& pattern, const Reading& text, Range value) {
  // Asking whether the cache is full costs more than a step does.
  constexpr Offset kUnitsBetweenChecks = 16;
  // A long value can fill the cache, so its state is held like a cursor's.
  struct Run final : StateHolder {
    void KeepStates(const Dfa::Keep& keep) override { keep(state); }
    StateId state = kDead;
  } run;

  for (const ProgramId program : pattern.allow) {
    StateId& state = run.state = dfa_.StartOf(program, Neighbour::kEdge);
    for (Offset at = value.start; at < value.end && state != kDead;) {
      const Offset stop = std::min(at + kUnitsBetweenChecks, value.end);
      while (at < stop && state != kDead) {
        const Cell cell = text.at(at);
        if (cell.is_ascii()) {
          // Most steps stay in a `.*`. With a branch for those, none waits for the one before.
          const StateId from = state;
          do {
            state = dfa_.Next(from, static_cast<uint8_t>(text.at(at).rune()));
          } while (++at < stop && state == from && text.at(at).is_ascii());
          continue;
        }
        uint8_t bytes[4];
        const int length = EncodeUtf8(cell.rune(), bytes);
        for (int i = 0; i < length; ++i) state = dfa_.Next(state, bytes[i]);
        at += cell.units();
      }
      if (!dfa_.is_full()) continue;
      Register(&run);
      Collect();
      Unregister(&run);
    }
    if (state == kDead) continue;
    if (!dfa_.at(state).matches.empty() || !dfa_.MatchesAtEnd(state).empty()) return true;
  }
  return false;
}

Context Engine::ContextAfter(std::initializer_list<std::u16string_view> parts) {
  // The lane's tables are in the processor's cache, and the DFA's seldom are.
  const Lane::Position first = lane_.Enter(dfa_.first_context());
  Lane::Walker walker(first);
  std::optional<Context> context;
  if (!first.stays()) context = dfa_.first_context();
  for (const std::u16string_view part : parts) {
    for (const char16_t unit : part) {
      if (!context && unit < 0x80 && lane_.Step(walker, static_cast<uint8_t>(unit))) continue;
      if (!context) context = lane_.ContextAt(walker.position());
      uint8_t bytes[4];
      const int length = EncodeUtf8(unit, bytes);
      for (int i = 0; i < length; ++i) dfa_.Advance(*context, bytes[i]);
    }
  }
  return context ? *context : lane_.ContextAt(walker.position());
}

bool Engine::IsLabel(std::u16string_view name) {
  TrimCache();
  const auto follows_label = [this](StateId state) {
    if (!dfa_.at(state).follows_label.has_value()) {
      const bool matches_more = dfa_.MatchesMore(state, ContextAfterLabel(u"x"));
      dfa_.at(state).follows_label = matches_more;
    }
    return dfa_.at(state).follows_label == true;
  };
  const Context named = ContextAfterLabel(name);
  return follows_label(named.tail) || follows_label(named.state);
}

void Engine::Collect() {
  const auto visit = [this](const Dfa::Keep& keep) {
    for (StateHolder* holder : holders_) holder->KeepStates(keep);
  };
  visit({});  // Takes them out of the lane.
  lane_.Clear();
  if (dfa_.is_full()) dfa_.Collect(visit);
  lane_.Guess();
}

}  // namespace commit_horizon
