#include "search.h"

#include <algorithm>
#include <utility>

#include "underway.h"

namespace commit_horizon {

Search::Search(Engine& engine, const MarkedText& text)
    : engine_(engine),
      text_(text, Reading::kAsWritten),
      context_(engine.dfa().first_context()),
      trails_(engine, text_) {}

Search::Search(const Search& written, const MarkedText& text)
    : engine_(written.engine_),
      scanned_(written.scanned_),
      forced_to_(written.forced_to_),
      lane_(written.lane_),
      text_(text, Reading::kAsSeen),
      live_(written.live_),
      context_(written.context_),
      settled_to_(written.settled_to_),
      trails_(written.trails_, text_),
      resumes_(written.resumes_) {
  std::copy_n(written.slots_, Lane::kSlots, slots_);
}

void Search::Reset() {
  lane_ = {};
  live_.clear();
  context_ = engine_.dfa().first_context();
  scanned_ = forced_to_ = settled_to_ = 0;
  trails_.Reset();
  resumes_.clear();
  matches_ = std::vector<Match>();
}

void Search::KeepStates(const Dfa::Keep& keep) {
  LeaveLane();
  keep(context_);
  for (Live& live : live_) keep(live.state);
}

bool Search::IsLevelWith(const Search& other) const {
  if (!lane_.stays() || lane_.next != other.lane_.next) return false;
  const std::vector<Lane::Start>& starts = engine_.lane().members(lane_.next).starts;
  return std::all_of(starts.begin(), starts.end(), [&](const Lane::Start& start) {
    return slots_[start.slot] == other.slots_[start.slot];
  });
}

void Search::Label(std::u16string_view name) {
  engine_.TrimCache();
  LeaveLane();
  context_ = engine_.ContextAfterLabel(name);
}

size_t Search::PushPlainWide(MarkedText& text, std::u16string_view units) {
  size_t read = 0;
  for (; read < units.size() && MarkedText::IsPlainWide(units[read]); ++read) {
    const Lane::Transition step = engine_.lane().NextCharacter(lane_.next, units[read]);
    if (!step.stays()) break;
    slots_[step.new_slot] = text.end();
    lane_ = step;
    text.AppendPlainWide(units[read]);
  }
  slots_[Lane::kSpareSlot] = scanned_ = text.end();
  return read;
}

void Search::ScanInLane(const Forecast* forecast) {
  Lane& lane = engine_.lane();
  Lane::Transition position = lane_;
  Offset at = scanned_;
  const Offset end = text_.end();
  while (at < end) {
    const Cell cell = text_.at(at);
    Lane::Transition step;
    if (cell.is_ascii()) step = lane.column(cell.rune())[position.next];
    if (step.stays()) {
      slots_[step.new_slot] = at++;
    } else if (cell.rune() == kInvisible) {
      at += cell.units();
      continue;
    } else {
      step = lane.NextCharacter(position.next, cell.rune());
      if (!step.stays()) break;
      slots_[step.new_slot] = at;
      at += cell.units();
    }
    position = step;
    if (forecast != nullptr && forecast->Agrees(position, at)) {
      at = forecast->Follow(at, end, position, slots_);
      while (at < end && text_.at(at).units() == 0) ++at;
    }
  }
  lane_ = position;
  slots_[Lane::kSpareSlot] = scanned_ = at;
  if (at < end) LeaveLane();
}

void Search::EnterLaneIfIdle() {
  if (!live_.empty()) return;
  if (trails_.has_queued()) SelectBefore(scanned_, Mode::kWaitForGuards);
  if (!trails_.has_queued()) lane_ = engine_.lane().Enter(context_);
}

void Search::LeaveLane() {
  if (!lane_.stays()) return;
  const Lane::Members& members = engine_.lane().members(std::exchange(lane_, {}).next);
  context_ = members.context;
  for (const auto [state, slot] : members.starts) {
    live_.push_back({state, kNoTrail, slots_[slot], slots_[slot], slots_[slot], 0});
  }
}

void Search::Settle() {
  LeaveLane();
  for (Live& live : live_) Record(live, engine_.dfa().MatchesAtEnd(live.state), scanned_);
  ReleaseBefore(scanned_, Mode::kFinal);
  settled_to_ = scanned_;
}

void Search::Force(Offset offset) {
  if (offset <= horizon()) return;
  LeaveLane();
  ReleaseBefore(offset, Mode::kForced);
  SelectBefore(scanned_, Mode::kWaitForGuards);
}

std::vector<Match> Search::Underway() {
  LeaveLane();
  const Nfa& nfa = engine_.nfa();
  std::vector<Match> found;
  for (const Live& live : live_) {
    const Range range{live.start, scanned_};
    // A frontier lists each pattern's instructions together.
    const Frontier& frontier = *engine_.dfa().at(live.state).frontier;
    std::span<const InstructionId> rest = frontier.waiting;
    while (!rest.empty()) {
      const ProgramId pattern = nfa.program_of(rest.front());
      size_t count = 1;
      while (count < rest.size() && nfa.program_of(rest[count]) == pattern) ++count;
      const bool has_matched =
          std::binary_search(frontier.matches.begin(), frontier.matches.end(), pattern);
      if (IsFarIntoMatch(engine_, rest.first(count), has_matched, text_, range)) {
        const std::vector<Guard>& after = engine_.patterns()[pattern].after;
        const bool awaits_guard = std::any_of(after.begin(), after.end(),
                                              [](const Guard& guard) { return guard.must_match; });
        found.push_back({pattern, range, awaits_guard, true});
      }
      rest = rest.subspan(count);
    }
  }
  return found;
}

void Search::ScanTo(Offset end, const Forecast* forecast) {
  text_.set_end(end);
  while (scanned_ < end) {
    if (!lane_.stays()) EnterLaneIfIdle();
    if (lane_.stays())
      ScanInLane(forecast != nullptr && forecast->is_current() ? forecast : nullptr);
    if (scanned_ == end) return;
    engine_.TrimCache();
    const Cell cell = text_.at(scanned_);
    const Range character{scanned_, scanned_ + cell.units()};
    uint8_t bytes[4];
    const int length = EncodeUtf8(cell.rune(), bytes);
    for (int i = 0; i < length; ++i) Step(character, bytes[i]);
    if (live_.size() > 1) MergeEqualStates(character.end);
    scanned_ = character.end;
  }
  if (trails_.has_queued()) SelectBefore(scanned_, Mode::kWaitForGuards);
}

void Search::Step(Range character, uint8_t byte) {
  engine_.lane().CountSlowStep();
  Dfa& dfa = engine_.dfa();
  StateId any = kDead;
  bool died = false;
  for (Live& live : live_) {
    live.state = dfa.Next(live.state, byte);
    any |= live.state;
    died |= live.state == kDead;
  }
  const ContextStep step = dfa.NextContext(context_, byte);
  context_ = step.context;
  if (step.start != kDead) {
    live_.push_back({step.start, kNoTrail, character.start, character.start, character.start, 0});
    any |= step.start;
  }
  if (ReportsMatch(any)) RecordMatches(character);
  if (died || ReportsMatch(any)) RemoveDead();
}

void Search::RecordMatches(Range character) {
  for (Live& live : live_) {
    if (!ReportsMatch(live.state)) continue;
    const Frontier& frontier = *engine_.dfa().at(live.state).frontier;
    Record(live, frontier.late_matches, character.start);
    Record(live, frontier.matches, character.end);
    if (frontier.waiting.empty()) live.state = kDead;
  }
}

void Search::Record(Live& live, const std::vector<ProgramId>& patterns, Offset end) {
  if (end <= settled_to_) return;
  PatternMask skipping = 0;
  for (const ProgramId pattern : patterns) {
    trails_.Record(TrailOf(live), pattern, end);
    if (engine_.patterns()[pattern].selection != Selection::kEvery) skipping |= MaskOf(pattern);
  }
  if (skipping == 0) return;
  for (Live& other : live_) {
    if (&other != &live && other.last_follower > live.start) other.contested |= skipping;
  }
}

TrailId Search::TrailOf(Live& live) {
  if (live.trail == kNoTrail) live.trail = trails_.Open(live.start, live.start < forced_to_);
  return live.trail;
}

void Search::RemoveDead() {
  auto kept = live_.begin();
  for (const Live& live : live_) {
    if (live.state != kDead) {
      *kept++ = live;
    } else if (live.trail != kNoTrail) {
      trails_.Enqueue(live.trail);
    }
  }
  live_.erase(kept, live_.end());
}

// This bounds the number of live starts whatever the text, and so keeps time linear.
void Search::MergeEqualStates(Offset now) {
  Dfa& dfa = engine_.dfa();
  const uint64_t round = dfa.NewRound();
  bool merged = false;
  for (size_t i = 0; i < live_.size(); ++i) {
    State& state = dfa.at(live_[i].state);
    if (state.tries_every_end) continue;  // Each start needs all its ends; the span bounds them.
    if (state.claimed_in_round == round) {
      Merge(live_[state.claimed_by], live_[i], now);
      merged = true;
    } else {
      state.claimed_in_round = round;
      state.claimed_by = i;
    }
  }
  if (merged) RemoveDead();
}

void Search::Merge(Live& leader, Live& later, Offset now) {
  // The later start matters only if it can be selected when the leader is not: where an earlier
  // match ends between the two. Otherwise it needs no trail, and an endless word needs no memory.
  const bool redundant = leader.last_follower < later.start &&
                         (leader.contested & engine_.dfa().at(leader.state).alive) == 0 &&
                         trails_.IsCoveredBy(later.trail, leader.trail, leader.contested);
  if (redundant) {
    if (later.trail != kNoTrail) trails_.Release(std::exchange(later.trail, kNoTrail));
  } else {
    trails_.Follow(TrailOf(later), TrailOf(leader), now);
    if (later.last_follower > leader.last_follower) {
      leader.last_follower = later.last_follower;
      leader.contested = later.contested;
    }
  }
  leader.last_merged = std::max(leader.last_merged, later.last_merged);
  later.state = kDead;
}

void Search::ReleaseBefore(Offset offset, Mode mode) {
  for (Live& live : live_) {
    if (live.start >= offset) break;
    if (live.trail != kNoTrail) trails_.Enqueue(std::exchange(live.trail, kNoTrail));
  }
  forced_to_ = offset;
  SelectBefore(offset, mode);
}

// Trails are taken in order of start, which is the order in which each pattern selects.
void Search::SelectBefore(Offset offset, Mode mode) {
  const bool waits = mode == Mode::kWaitForGuards;
  while (trails_.has_queued() && trails_.first().start < offset) {
    if (waits && !live_.empty() && live_.front().start <= trails_.first().start) return;
    engine_.TrimCache();
    if (!trails_.ResolveFirst(mode == Mode::kFinal) && waits) return;
    const Trail& trail = trails_.first();
    for (auto end = trail.ends.rbegin(); end != trail.ends.rend(); ++end) {
      if (end->guards != Verdict::kRejected) Select(trail, *end);
    }
    trails_.PopFirst();
    RemoveDead();
  }
}

void Search::Select(const Trail& trail, const MatchEnd& end) {
  if (engine_.patterns()[end.pattern].selection != Selection::kEvery) {
    auto resume = std::find_if(resumes_.begin(), resumes_.end(), [&end](const Resume& entry) {
      return entry.pattern == end.pattern;
    });
    if (resume == resumes_.end()) resume = resumes_.insert(resume, {end.pattern, 0});
    if (trail.continues ? end.at <= resume->at : trail.start < resume->at) return;
    resume->at = end.at;

    // Starts inside the match can no longer be selected for this pattern, so they hold nothing for
    // it. Otherwise the closing quote of "[^"]*" would hold text up to the next quote.
    Dfa& dfa = engine_.dfa();
    for (Live& live : live_) {
      if (live.state != kDead && live.start > trail.start && live.last_merged < end.at &&
          (dfa.at(live.state).alive & MaskOf(end.pattern)) != 0) {
        live.state = dfa.Without(live.state, end.pattern);
      }
    }
  }
  matches_.push_back({end.pattern, {trail.start, end.at}, end.guards == Verdict::kUndecided});
}

}  // namespace commit_horizon
