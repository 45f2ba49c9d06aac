// A trail records where the matches from one start end. Most starts never match and have none.
//
// When two starts reach the same DFA state they have the same future, so only the earlier is
// stepped on, and the later one's trail follows it: it inherits the ends found from then on.
#pragma once

#include <queue>
#include <vector>

#include "scan/engine.h"

namespace commit_horizon {

using TrailId = int32_t;
constexpr TrailId kNoTrail = -1;

struct MatchEnd {
  Offset at;
  ProgramId pattern;
  Verdict guards;
};

struct Trail {
  Offset start = 0;
  std::vector<MatchEnd> ends;  // Ascending within each pattern.
  TrailId leader = kNoTrail;
  uint32_t references = 0;  // Its live start or the queue, and each follower.
  Offset follows_from = 0;
  size_t thin_at = 0;      // The number of ends at which those that cannot win are dropped.
  bool continues = false;  // Its start had been released before the trail began.
};

class Trails {
 public:
  Trails(Engine& engine, const Reading& text) : engine_(engine), text_(text) {}
  // Goes on from where `other` stands, in its own reading.
  void CopyFrom(const Trails& other) {
    queue_ = other.queue_;
    trails_ = other.trails_;
    unused_ = other.unused_;
  }

  TrailId Open(Offset start, bool continues);
  void Record(TrailId id, ProgramId pattern, Offset end);
  void Follow(TrailId follower, TrailId leader, Offset from);
  // True if the trail adds nothing to `leader`: no followers, no end that `leader` does not cover,
  // and none for a pattern in `contested`.
  bool IsCoveredBy(TrailId id, TrailId leader, PatternMask contested) const;
  void Release(TrailId id);

  // The queue holds the trails whose start is no longer stepped, earliest first.
  void Enqueue(TrailId id) { queue_.emplace(trails_[id].start, id); }
  bool has_queued() const { return !queue_.empty(); }
  const Trail& first() const { return trails_[queue_.top().second]; }
  // Leaves the first trail with only its winning ends. False if a guard is still undecided.
  bool ResolveFirst(bool final);
  void PopFirst();

  void Reset();
  size_t memory() const { return trails_.capacity() * (sizeof(Trail) + 2 * sizeof(MatchEnd)); }

 private:
  using Queued = std::pair<Offset, TrailId>;

  void Add(Trail& trail, MatchEnd end);
  bool Thin(Trail& trail, bool final);
  bool KeepsOnlyLastEnd(ProgramId pattern) const;

  std::priority_queue<Queued, std::vector<Queued>, std::greater<>> queue_;
  Engine& engine_;
  const Reading& text_;
  std::vector<Trail> trails_;
  std::vector<TrailId> unused_;
  std::vector<ProgramId> won_;  // Scratch for Thin.
};

}  // namespace commit_horizon
