// The patterns' way through one reading of a text: the live starts, and the horizon they imply.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "scan/candidates.h"
#include "scan/engine.h"
#include "scan/forecast.h"
#include "scan/trails.h"

namespace commit_horizon {

class Search {
 public:
  Search(Engine& engine, const MarkedText& text, Reading::Kind kind);
  Search(const Search&) = delete;

  // Goes on from where `other` stands, in its own reading, and with no matches.
  void CopyFrom(const Search& other);

  // Appends leading units to `text` for as long as they are plain and stay in the lane.
  template <Look kLook>
  size_t PushPlain(MarkedText& text, std::u16string_view units);
  // The same for characters outside ASCII.
  size_t PushPlainWide(MarkedText& text, std::u16string_view units);
  // Guards look no further than `end` either, so a copy made there has assumed nothing.
  void ScanTo(Offset end, Forecast* forecast = nullptr);
  // The guards before a match now see the column's `name: ` in place of the text so far.
  void Label(const Place& place);
  // They now see `lead` in its place.
  void Lead(std::u16string_view lead);
  // As those of Cursor. The text must have been scanned to its end.
  void Settle();
  void Force(Offset offset);
  // The live starts that are far into a match, once for each such pattern.
  std::vector<Match> Underway();
  void Reset();
  void KeepStates(const Dfa::Keep& keep);

  Lane::Position position() const { return lane_; }
  bool is_in_lane() const { return lane_.stays(); }
  // True if both will find the same in any text that they read alike.
  bool IsLevelWith(const Search& other) const;
  Offset scanned() const { return scanned_; }
  Offset horizon() const { return std::max(earliest_unsettled(), forced_to_); }
  Offset held_in_lane() const { return scanned_ - std::max(slots_[earliest_slot_], forced_to_); }
  // The earliest start whose text may yet be asked for.
  Offset earliest_needed() const {
    return std::max(earliest_unsettled(), forced_to_ - kForcedTextUnits);
  }
  // In order of start. The caller removes them.
  std::vector<Match>& matches() { return matches_; }
  size_t memory() const {
    return trails_.memory() + live_.capacity() * sizeof(Live) + matches_.capacity() * sizeof(Match);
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

  // How far behind a forced horizon text is kept, so that a late match can still be validated.
  static constexpr Offset kForcedTextUnits = 4096;

  void ScanInLane(Forecast* forecast);
  void MoveInLane(Lane::Position position, Offset offset) {
    lane_ = position;
    earliest_slot_ = engine_.lane().slots()[position.state].earliest;
    slots_[Lane::kSpareSlot] = scanned_ = offset;
  }
  void EnterLaneIfIdle();
  void LeaveLane();
  void Step(Range character, uint8_t byte);
  void RecordMatches(Range character);
  void Record(Live& live, std::span<const ProgramId> patterns, Offset end);
  TrailId TrailOf(Live& live);
  void MergeEqualStates(Offset now);
  void Merge(Live& leader, Live& later, Offset now);
  void RemoveDead();

  void ReleaseBefore(Offset offset, Mode mode);
  void SelectBefore(Offset offset, Mode mode);
  void Select(const Trail& trail, const MatchEnd& end);
  Offset earliest_unsettled() const {
    if (lane_.stays()) return slots_[earliest_slot_];
    const Offset live = live_.empty() ? scanned_ : live_.front().start;
    return trails_.has_queued() ? std::min(live, trails_.first().start) : live;
  }

  Engine& engine_;
  Offset scanned_ = 0;
  Offset forced_to_ = 0;  // Starts before it no longer hold text back.
  // In the lane, these three stand in for live_ and context_, and there are no trails.
  Lane::Position lane_;
  uint8_t earliest_slot_ = Lane::kSpareSlot;
  Offset slots_[Lane::kSlots] = {};
  Reading text_;            // A plain push reads nothing from here on.
  std::vector<Live> live_;  // By start.
  Context context_;
  Offset settled_to_ = 0;  // Ends up to it were judged by Settle.
  Trails trails_;
  std::vector<Resume> resumes_;
  std::vector<Match> matches_;
};

template <Look kLook>
inline size_t Search::PushPlain(MarkedText& text, std::u16string_view units) {
  if (kLook == Look::kQuickly && lane_.tail != kDead) return 0;
  Lane& lane = engine_.lane();
  const ColumnTable& table = lane.table();
  const ColumnTable& words = lane.words();
  const Lane::Slots* slots = lane.slots();
  Lane::Walker at(lane_);
  const size_t read = text.AppendPlain<kLook>(units, [&](char16_t unit, Offset offset) {
    const auto byte = static_cast<uint8_t>(unit);
    if constexpr (kLook == Look::kQuickly) {
      const size_t state = table.Next(at.state, byte);
      const size_t word = words.Next(at.word, byte);
      if (state < ColumnTable::kFirstState || word < ColumnTable::kFirstState) return false;
      at.state = state;
      at.word = word;
    } else {
      if (!lane.Step(at, byte)) return false;
      slots = lane.slots();
    }
    slots_[slots[at.state].opened] = offset;
    return true;
  });
  MoveInLane(at.position(), text.end());
  return read;
}

}  // namespace commit_horizon
