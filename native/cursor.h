// One channel's scan: its live starts, and the commit horizon that they imply.
#pragma once

#include <string_view>
#include <vector>

#include "candidates.h"
#include "engine.h"
#include "trails.h"

namespace commit_horizon {

class Cursor final : StateHolder {
 public:
  explicit Cursor(Engine& engine);
  Cursor(const Cursor&) = delete;
  ~Cursor();

  void Push(std::u16string_view units);
  // Reports every match as if the text ended here. If more comes, matches across the seam follow.
  void Settle();
  // Moves the horizon to `offset` or the next character, reporting the matches that start before it
  // as they stand. Their starts stay alive, and may be reported again with a later end.
  void Force(Offset offset);
  void Reset();

  // Every match that starts before the horizon has been reported, forced starts aside.
  Offset horizon() const;
  Offset received() const { return text_.received(); }
  Candidates& candidates() { return candidates_; }
  size_t memory() const {
    return sizeof(Cursor) + text_.memory() + trails_.memory() + live_.capacity() * sizeof(Live);
  }

 private:
  // A start that may still match, standing also for the later starts merged into it.
  struct Live {
    StateId state;
    TrailId trail;
    Offset start;
    Offset last_follower;  // The latest start that has a trail here, or `start`.
    Offset last_merged;    // The latest start merged in, with a trail or without.
    // Patterns for which an earlier start has matched past `last_follower`, and may skip it.
    PatternMask contested;
  };

  struct Resume {
    ProgramId pattern;
    Offset at;  // The end of the pattern's last selected match.
  };

  enum class Mode : uint8_t { kWaitForGuards, kForced, kFinal };

  void Scan();
  void Step(Range character, uint8_t byte, bool may_start);
  void RecordMatches(Range character);
  void Record(Live& live, const std::vector<ProgramId>& patterns, Offset end);
  TrailId TrailOf(Live& live);
  void MergeEqualStates(Offset now);
  void Merge(Live& leader, Live& later, Offset now);
  void RemoveDead();

  void ReleaseBefore(Offset offset, Mode mode);
  void SelectBefore(Offset offset, Mode mode);
  void Select(const Trail& trail, const MatchEnd& end);
  Offset earliest_unsettled() const;
  void KeepStates(const Dfa::Keep& keep) override;

  Engine& engine_;
  std::vector<Live> live_;  // By start.
  StateId context_;
  Offset scanned_ = 0;
  Offset forced_to_ = 0;   // Starts before it no longer hold text back.
  Offset settled_to_ = 0;  // Ends up to it were judged by Settle.
  Text text_;
  Candidates candidates_;
  Trails trails_;
  std::vector<Resume> resumes_;
};

}  // namespace commit_horizon
