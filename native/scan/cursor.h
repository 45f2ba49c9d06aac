// One channel's scan: its text, the searches through it, and the commit horizon that they imply.
//
// Without markup the two readings are the same, and one search serves both. At a mark a copy of it
// takes the text as seen, until the two are level again.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "scan/candidates.h"
#include "scan/search.h"

namespace commit_horizon {

class Cursor final : StateHolder {
 public:
  explicit Cursor(Engine& engine);
  Cursor(const Cursor&) = delete;
  ~Cursor();

  // Returns true if all of it was plain ASCII that stayed in the lane.
  bool Push(std::u16string_view units) {
    if (!is_plain_ || units.size() >= Forecast::kLeastUnits) [[unlikely]]
      return PushBlocks(units);
    if (text_.IsCrowded(units.size())) [[unlikely]]
      ForgetSettledText();
    const size_t read = written_.PushPlain<Look::kQuickly>(text_, units);
    if (read == units.size() && !text_.is_at_line_feed()) [[likely]]
      return true;
    return PushBlocks(units.substr(read));
  }
  // Reports every match as if the text ended here. If more comes, matches across the seam follow.
  void Settle();
  // Moves the horizon to `offset` or the next character, reporting the matches that start before it
  // as they stand. Their starts stay alive, and may be reported again with a later end.
  void Force(Offset offset);
  // The unfinished matches that the text is well into. They stay live.
  Candidates Underway();
  void Reset();

  // Every match that starts before the horizon has been reported, forced starts aside.
  Offset horizon() const { return seen_ == nullptr ? written_.horizon() : HorizonOfBoth(); }
  Offset received() const { return text_.written().received(); }
  // UTF-16 units behind the horizon.
  size_t unsettled() const {
    return static_cast<size_t>(is_plain_ ? written_.held_in_lane() : received() - horizon());
  }
  // Null unless that is all that the text so far means for any to come.
  std::optional<Lane::Position> lead() {
    CheckPlain();
    const bool is_all = is_plain_ && unsettled() == 0 && candidates_.list.empty();
    return is_all ? std::optional(written_.position()) : std::nullopt;
  }
  Candidates& candidates() { return candidates_; }
  size_t memory() const {
    return text_.memory() + written_.memory() + (seen_ ? sizeof(Search) + seen_->memory() : 0);
  }

 private:
  // Short, so that one accent or match does not keep much plain text from the quickest loop.
  static constexpr size_t kUnitsAtStop = 4;
  static constexpr size_t kBlockUnits = 16;

  void CheckPlain() {
    is_plain_ = written_.is_in_lane() && seen_ == nullptr && text_.takes_plain();
  }
  bool PushBlocks(std::u16string_view units);
  void ForgetSettledText();
  void Scan(Forecast* forecast = nullptr);
  // A second search that is no longer needed becomes the `spare`, since a table needs one a row.
  void ScanTo(Offset end, Forecast* forecast, std::unique_ptr<Search>& spare);
  void Report();
  Offset HorizonOfBoth() const;
  void KeepStates(const Dfa::Keep& keep) override;

  Engine& engine_;
  // True only if one search serves, in the lane, and nothing waits. Most pushes ask nothing else.
  bool is_plain_ = false;
  std::unique_ptr<Search> seen_;  // Null while `written_` stands for it.
  Candidates candidates_;
  MarkedText text_;
  Search written_;
};

}  // namespace commit_horizon
