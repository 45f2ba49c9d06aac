// One channel's scan: its live starts, and the commit horizon that they imply.
#pragma once

#include <algorithm>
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

  // Returns true if all of it was plain ASCII that stayed in the lane.
  bool Push(std::u16string_view units) {
    if (!lane_.stays() || units.size() > kPlainBlockUnits) return PushBlocks(units);
    if (text_.IsCrowded(units.size())) ForgetSettledText();
    const size_t read = PushPlain(units);
    return read == units.size() || PushBlocks(units.substr(read));
  }
  // Reports every match as if the text ended here. If more comes, matches across the seam follow.
  void Settle();
  // Moves the horizon to `offset` or the next character, reporting the matches that start before it
  // as they stand. Their starts stay alive, and may be reported again with a later end.
  void Force(Offset offset);
  void Reset();

  // Every match that starts before the horizon has been reported, forced starts aside.
  Offset horizon() const { return std::max(earliest_unsettled(), forced_to_); }
  Offset received() const { return text_.received(); }
  // UTF-16 units behind the horizon.
  size_t unsettled() const { return static_cast<size_t>(received() - horizon()); }
  Candidates& candidates() { return candidates_; }
  size_t memory() const {
    return text_.memory() + trails_.memory() + live_.capacity() * sizeof(Live);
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

  // Long input is read in blocks, so that text and trails are dropped along the way.
  static constexpr size_t kPlainBlockUnits = 1024;
  // Short, so that one accent or match does not keep much plain text from the quickest loop.
  static constexpr size_t kBlockUnits = 16;
  // How far behind a forced horizon text is kept, so that a late match can still be validated.
  static constexpr Offset kForcedTextUnits = 4096;

  size_t PushPlain(std::u16string_view units);
  bool PushBlocks(std::u16string_view units);
  void ForgetSettledText() {
    text_.Forget(std::max(earliest_unsettled(), forced_to_ - kForcedTextUnits) -
                 Candidates::kContextUnits);
  }
  void Scan();
  void ScanInLane();
  Lane::Transition StepWideOrNew(Lane::Transition position, char32_t rune, Offset at);
  void EnterLaneIfIdle();
  void LeaveLane();
  void Step(Range character, uint8_t byte);
  void RecordMatches(Range character);
  void Record(Live& live, const std::vector<ProgramId>& patterns, Offset end);
  TrailId TrailOf(Live& live);
  void MergeEqualStates(Offset now);
  void Merge(Live& leader, Live& later, Offset now);
  void RemoveDead();

  void ReleaseBefore(Offset offset, Mode mode);
  void SelectBefore(Offset offset, Mode mode);
  void Select(const Trail& trail, const MatchEnd& end);
  Offset earliest_unsettled() const {
    if (lane_.stays()) return slots_[lane_.earliest_slot];
    const Offset live = live_.empty() ? scanned_ : live_.front().start;
    return trails_.has_queued() ? std::min(live, trails_.first().start) : live;
  }
  void KeepStates(const Dfa::Keep& keep) override;

  Engine& engine_;
  Offset scanned_ = 0;
  Offset forced_to_ = 0;  // Starts before it no longer hold text back.
  // In the lane, these two stand in for live_ and context_, and there are no trails.
  Lane::Transition lane_;
  Offset slots_[Lane::kSlots] = {};
  Candidates candidates_;
  Text text_;               // A plain push reads nothing after it.
  std::vector<Live> live_;  // By start.
  StateId context_;
  Offset settled_to_ = 0;  // Ends up to it were judged by Settle.
  Trails trails_;
  std::vector<Resume> resumes_;
};

inline size_t Cursor::PushPlain(std::u16string_view units) {
  const Lane& lane = engine_.lane();
  const Lane::Transition* position = &lane_;
  size_t state = lane_.next;
  const size_t read = text_.AppendPlain(units, [&](char16_t unit, Offset offset) {
    const Lane::Transition* step = lane.column(static_cast<uint8_t>(unit)) + state;
    state = step->next;
    if (state == 0) return false;
    slots_[step->new_slot] = offset;
    position = step;
    return true;
  });
  lane_ = *position;
  slots_[Lane::kSpareSlot] = scanned_ = text_.end();
  return read;
}

}  // namespace commit_horizon
