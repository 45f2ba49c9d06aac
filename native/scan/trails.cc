#include "scan/trails.h"

#include <algorithm>
#include <utility>

namespace commit_horizon {
namespace {

constexpr size_t kFewEnds = 16;
constexpr size_t kFewTrails = 128;

}  // namespace

TrailId Trails::Open(Offset start, bool continues) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<TrailId>(trails_.size()));
    trails_.emplace_back();
  }
  const TrailId id = unused_.back();
  unused_.pop_back();
  Trail& trail = trails_[id];
  trail.start = start;
  trail.ends.clear();
  trail.leader = kNoTrail;
  trail.references = 1;
  trail.thin_at = kFewEnds;
  trail.continues = continues;
  return id;
}

void Trails::Release(TrailId id) {
  if (--trails_[id].references > 0) return;
  unused_.push_back(id);
  if (unused_.size() == trails_.size() && trails_.size() > kFewTrails) Reset();
}

void Trails::Reset() {
  if (trails_.empty()) return;
  trails_ = std::vector<Trail>();
  unused_ = std::vector<TrailId>();
  queue_ = decltype(queue_)();
}

bool Trails::KeepsOnlyLastEnd(ProgramId id) const {
  const Pattern& pattern = engine_.patterns()[id];
  return pattern.selection == Selection::kPreferred ||
         (pattern.selection == Selection::kLongest && pattern.after.empty());
}

void Trails::Add(Trail& trail, MatchEnd end) {
  const auto last =
      std::find_if(trail.ends.rbegin(), trail.ends.rend(),
                   [&end](const MatchEnd& old) { return old.pattern == end.pattern; });
  if (last != trail.ends.rend() && (last->at == end.at || KeepsOnlyLastEnd(end.pattern))) {
    *last = end;
  } else {
    trail.ends.push_back(end);
  }
}

void Trails::Record(TrailId id, ProgramId pattern, Offset end) {
  Trail& trail = trails_[id];
  Add(trail, {end, pattern, Verdict::kUndecided});
  if (trail.ends.size() < trail.thin_at) return;
  Thin(trail, false);
  trail.thin_at = trail.ends.size() * 2 + kFewEnds;
}

void Trails::Follow(TrailId follower, TrailId leader, Offset from) {
  trails_[follower].leader = leader;
  trails_[follower].follows_from = from;
  ++trails_[leader].references;
}

bool Trails::IsCoveredBy(TrailId id, TrailId leader, PatternMask contested) const {
  if (id == kNoTrail) return true;
  if (leader == kNoTrail || trails_[id].references > 1) return false;
  const std::vector<MatchEnd>& covering = trails_[leader].ends;
  return std::all_of(trails_[id].ends.begin(), trails_[id].ends.end(), [&](const MatchEnd& end) {
    const Pattern& pattern = engine_.patterns()[end.pattern];
    if (pattern.selection == Selection::kEvery || (contested & MaskOf(end.pattern))) return false;
    return std::any_of(covering.begin(), covering.end(), [&](const MatchEnd& other) {
      return other.pattern == end.pattern &&
             (other.at == end.at || (pattern.after.empty() && other.at > end.at));
    });
  });
}

// Walks from the longest end down, and drops what is rejected or shorter than an accepted end.
// A rejected preferred end stays, because it still overrides a follower's own.
bool Trails::Thin(Trail& trail, bool final) {
  bool decided = true;
  won_.clear();
  auto kept = trail.ends.rbegin();
  for (auto end = trail.ends.rbegin(); end != trail.ends.rend(); ++end) {
    if (std::find(won_.begin(), won_.end(), end->pattern) != won_.end()) continue;
    const Pattern& pattern = engine_.patterns()[end->pattern];
    if (end->guards == Verdict::kUndecided) {
      end->guards = engine_.JudgeGuards(pattern, text_, end->at, final);
    }
    if (end->guards == Verdict::kRejected && pattern.selection != Selection::kPreferred) continue;
    decided &= end->guards != Verdict::kUndecided;
    if (end->guards == Verdict::kAccepted && pattern.selection == Selection::kLongest) {
      won_.push_back(end->pattern);
    }
    *kept++ = *end;
  }
  trail.ends.erase(trail.ends.begin(), kept.base());
  return decided;
}

bool Trails::ResolveFirst(bool final) {
  Trail& trail = trails_[queue_.top().second];
  if (trail.leader != kNoTrail) {
    // The leader starts earlier, so it is resolved already.
    for (const MatchEnd& end : trails_[trail.leader].ends) {
      if (end.at >= trail.follows_from) Add(trail, end);
    }
    Release(std::exchange(trail.leader, kNoTrail));
  }
  return Thin(trail, final);
}

void Trails::PopFirst() {
  const TrailId id = queue_.top().second;
  queue_.pop();
  Release(id);
}

}  // namespace commit_horizon
