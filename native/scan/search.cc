#include "scan/search.h"

#include <algorithm>
#include <utility>

#include "scan/underway.h"

namespace commit_horizon {

Search::Search(Engine& engine, const MarkedText& text, Reading::Kind kind)
    : engine_(engine),
      text_(text, kind),
      context_(engine.dfa().first_context()),
      trails_(engine, text_) {}

void Search::CopyFrom(const Search& other) {
  scanned_ = other.scanned_;
  forced_to_ = other.forced_to_;
  lane_ = other.lane_;
  earliest_slot_ = other.earliest_slot_;
  std::copy_n(other.slots_, Lane::kSlots, slots_);
  text_.set_end(other.text_.end());
  live_ = other.live_;
  context_ = other.context_;
  settled_to_ = other.settled_to_;
  trails_.CopyFrom(other.trails_);
  resumes_ = other.resumes_;
  matches_.clear();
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
  if (!lane_.stays() || lane_ != other.lane_) return false;
  bool is_level = true;
  engine_.lane().ForEachStart(
      lane_.state, [&](StateId, size_t slot) { is_level &= slots_[slot] == other.slots_[slot]; });
  return is_level;
}

void Search::Label(const Place& place) {
  engine_.TrimCache();
  LeaveLane();
  const std::u16string& name = place.column().name;
  context_ =
      place.header->is_saved() ? engine_.ContextInSavedCell(name) : engine_.ContextAfterLabel(name);
}

void Search::Lead(std::u16string_view lead) {
  engine_.TrimCache();
  LeaveLane();
  context_ = engine_.ContextAfter({lead});
}

size_t Search::PushPlainWide(MarkedText& text, std::u16string_view units) {
  Lane& lane = engine_.lane();
  Lane::Walker walker(lane_);
  size_t read = 0;
  for (; read < units.size() && IsPlainWide(units[read]); ++read) {
    if (!lane.StepCharacter(walker, units[read])) break;
    slots_[lane.slots()[walker.state].opened] = text.end();
    text.AppendPlainWide(units[read]);
  }
  MoveInLane(walker.position(), text.end());
  return read;
}

void Search::ScanInLane(Forecast* forecast) {
  Lane& lane = engine_.lane();
  Lane::Position position = lane_;
  const Offset end = text_.end();
  Offset at = forecast != nullptr ? forecast->Follow({scanned_, end}, position, slots_) : scanned_;
  Lane::Walker walker(position);
  while (at < end) {
    const Cell cell = text_.at(at);
    if (cell.rune() == kInvisible) {
      at += cell.units();
      continue;
    }
    const bool stays = cell.rune() < 0x80 ? lane.Step(walker, static_cast<uint8_t>(cell.rune()))
                                          : lane.StepCharacter(walker, cell.rune());
    if (!stays) break;
    slots_[lane.slots()[walker.state].opened] = at;
    at += cell.units();
  }
  MoveInLane(walker.position(), at);
  if (at < end) LeaveLane();
}

void Search::EnterLaneIfIdle() {
  if (!live_.empty()) return;
  if (trails_.has_queued()) SelectBefore(scanned_, Mode::kWaitForGuards);
  if (!trails_.has_queued()) MoveInLane(engine_.lane().Enter(context_), scanned_);
}

void Search::LeaveLane() {
  if (!lane_.stays()) return;
  context_ = engine_.lane().ContextAt(lane_);
  engine_.lane().ForEachStart(std::exchange(lane_, {}).state, [this](StateId state, size_t slot) {
    live_.push_back({state, kNoTrail, slots_[slot], slots_[slot], slots_[slot], 0});
  });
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
    const State state = engine_.dfa().at(live.state);
    for (std::span<const InstructionId> rest = state.waiting; !rest.empty();) {
      const std::span<const InstructionId> own = nfa.TakeProgram(rest);
      const ProgramId pattern = nfa.program_of(own.front());
      const bool has_matched =
          std::binary_search(state.matches.begin(), state.matches.end(), pattern);
      if (IsFarIntoMatch(engine_, own, has_matched, text_, range)) {
        const std::vector<Guard>& after = engine_.patterns()[pattern].after;
        const bool awaits_guard = std::any_of(after.begin(), after.end(),
                                              [](const Guard& guard) { return guard.must_match; });
        found.push_back({pattern, range, awaits_guard, true});
      }
    }
  }
  return found;
}

void Search::ScanTo(Offset end, Forecast* forecast) {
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
  if (const StateId start = dfa.Advance(context_, byte); start != kDead) {
    live_.push_back({start, kNoTrail, character.start, character.start, character.start, 0});
    any |= start;
  }
  if (ReportsMatch(any)) RecordMatches(character);
  if (died || ReportsMatch(any)) RemoveDead();
}

void Search::RecordMatches(Range character) {
  for (Live& live : live_) {
    if (!ReportsMatch(live.state)) continue;
    // Recording may build states, which moves this one and not its lists.
    const State& state = engine_.dfa().at(live.state);
    const std::span<const ProgramId> matches = state.matches;
    const bool is_over = state.waiting.empty();
    Record(live, state.late_matches, character.start);
    Record(live, matches, character.end);
    if (is_over) live.state = kDead;
  }
}

void Search::Record(Live& live, std::span<const ProgramId> patterns, Offset end) {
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
  // The usual two or three are told apart without a look at their states.
  if (live_.size() <= 3 && live_[0].state != live_[1].state &&
      (live_.size() == 2 ||
       (live_[2].state != live_[0].state && live_[2].state != live_[1].state))) {
    return;
  }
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
