#include "scan/cursor.h"

#include <algorithm>

namespace commit_horizon {

Cursor::Cursor(Engine& engine)
    : engine_(engine), text_(&engine), written_(engine, text_, Reading::kAsWritten) {
  engine_.Register(this);
}

Cursor::~Cursor() { engine_.Unregister(this); }

void Cursor::Reset() {
  is_plain_ = false;
  seen_ = nullptr;
  candidates_.Clear();
  text_.Reset();
  written_.Reset();
}

void Cursor::KeepStates(const Dfa::Keep& keep) {
  is_plain_ = false;
  written_.KeepStates(keep);
  if (seen_) seen_->KeepStates(keep);
}

bool Cursor::PushBlocks(std::u16string_view units) {
  for (bool was_plain = true;;) {
    if (text_.is_at_line_feed()) text_.EndPlainLine();
    CheckPlain();
    if (units.empty()) {
      was_plain = was_plain && is_plain_;
      // The next push must look at how its line starts.
      is_plain_ = is_plain_ && !text_.is_at_line_start();
      return was_plain;
    }
    is_plain_ = is_plain_ && !text_.MayOpenLine(units);
    if (text_.IsCrowded(units.size())) ForgetSettledText();
    if (units.size() >= Forecast::kLeastUnits) {
      const std::u16string_view block = units.substr(0, Forecast::kMaxUnits);
      text_.AppendLong(block);
      Forecast forecast(engine_.lane(), text_.written(), {written_.scanned(), text_.end()},
                        written_.position());
      Scan(&forecast);
      units.remove_prefix(block.size());
      was_plain = false;
      continue;
    }
    const bool is_ascii = units[0] < 0x80;
    size_t read = 0;
    if (is_plain_) {
      read = is_ascii ? written_.PushPlain<Look::kClosely>(text_, units)
                      : written_.PushPlainWide(text_, units);
    }
    was_plain = was_plain && is_ascii && read > 0;
    if (read == 0) {
      read = std::min(units.size(), is_plain_ ? kUnitsAtStop : kBlockUnits);
      text_.Append(units.substr(0, read));
      Scan();
    }
    units.remove_prefix(read);
  }
}

void Cursor::ForgetSettledText() {
  Offset needed = written_.earliest_needed();
  if (seen_) {
    // A match that waits for the other reading starts at the horizon or later.
    needed = std::min({needed, seen_->earliest_needed(), HorizonOfBoth()});
  }
  text_.Forget(needed - Candidates::kContextUnits);
}

void Cursor::Scan(Forecast* forecast) {
  const Reading seen(text_, Reading::kAsSeen);
  std::unique_ptr<Search> spare;
  do {
    // Two searches go a short way at a time, so that they are one again as soon as they can be.
    const Mark* const mark = text_.MarkFrom(written_.scanned());
    const Offset parted = seen_ ? written_.scanned() : mark != nullptr ? mark->end() : seen.end();
    Offset end = std::min(parted + static_cast<Offset>(kBlockUnits), seen.end());
    while (end < seen.end() && seen.at(end).units() == 0) ++end;
    ScanTo(end, forecast, spare);
  } while (written_.scanned() < seen.end());
}

void Cursor::ScanTo(Offset end, Forecast* forecast, std::unique_ptr<Search>& spare) {
  const auto mark_from = [&](Offset offset) {
    const Mark* const mark = text_.MarkFrom(offset);
    return mark != nullptr && mark->start < end ? mark : nullptr;
  };
  for (const Mark* mark = mark_from(written_.scanned()); mark; mark = mark_from(mark->end())) {
    if (!seen_) {
      written_.ScanTo(mark->start, forecast);
      seen_ = spare ? std::move(spare) : std::make_unique<Search>(engine_, text_, Reading::kAsSeen);
      seen_->CopyFrom(written_);
    }
    if (mark->is_labelled) {
      seen_->ScanTo(mark->start);
      if (const std::u16string* const lead = text_.LeadAt(mark->start)) {
        seen_->Lead(*lead);
      } else if (const Place* const place = text_.PlaceOf(mark->start)) {
        // A table inside the cell may have ended the cell's place.
        seen_->Label(*place);
      }
    }
  }
  written_.ScanTo(end, forecast);
  if (seen_) seen_->ScanTo(end);
  Report();
  // The character before a start must be the same in both readings too.
  if (seen_ && seen_->IsLevelWith(written_) && !mark_from(written_.earliest_needed() - 1)) {
    spare = std::move(seen_);
  }
}

Offset Cursor::HorizonOfBoth() const {
  const Offset horizon = std::min(written_.horizon(), seen_->horizon());
  const Mark* const cut = text_.MarkAround(horizon);
  return cut != nullptr ? cut->start : horizon;
}

// The caller's verdicts depend on the order, so it must be the same for every split: by start, and
// as written first. So a match waits until neither reading can find an earlier one.
void Cursor::Report() {
  std::vector<Match>& written = written_.matches();
  if (!seen_) {
    for (const Match& match : written) candidates_.Add(engine_, text_, Reading::kAsWritten, match);
    written.clear();
    return;
  }
  std::vector<Match>& seen = seen_->matches();
  const Offset horizon = HorizonOfBoth();
  auto next = written.begin();
  const auto add_written_before = [&](Offset offset) {
    for (; next != written.end() && next->range.start < offset; ++next) {
      candidates_.Add(engine_, text_, Reading::kAsWritten, *next);
    }
  };
  auto match = seen.begin();
  for (; match != seen.end() && match->range.start < horizon; ++match) {
    add_written_before(match->range.start + 1);
    bool repeats = false;
    if (!match->unsure && text_.ReadsAlike(match->range)) {
      for (auto twin = next;
           twin != written.begin() && (--twin)->range.start == match->range.start;) {
        repeats |= twin->pattern == match->pattern && twin->range.end == match->range.end;
      }
    }
    if (!repeats) candidates_.Add(engine_, text_, Reading::kAsSeen, *match);
  }
  add_written_before(horizon);
  written.erase(written.begin(), next);
  seen.erase(seen.begin(), match);
}

void Cursor::Settle() {
  is_plain_ = false;
  text_.Flush();
  Scan();
  written_.Settle();
  if (seen_) seen_->Settle();
  Report();
}

Candidates Cursor::Underway() {
  is_plain_ = false;
  Candidates found;
  for (const Match& match : written_.Underway()) {
    found.Add(engine_, text_, Reading::kAsWritten, match);
  }
  if (!seen_) return found;
  for (const Match& match : seen_->Underway()) found.Add(engine_, text_, Reading::kAsSeen, match);
  return found;
}

void Cursor::Force(Offset offset) {
  if (offset <= horizon()) return;
  is_plain_ = false;
  if (offset > text_.end()) {
    text_.Hurry();
    Scan();
  }
  const Reading seen(text_, Reading::kAsSeen);
  offset = std::min(offset, seen.end());
  while (offset < seen.end() && seen.at(offset).units() == 0) ++offset;
  written_.Force(offset);
  if (seen_) seen_->Force(offset);
  Report();
}

}  // namespace commit_horizon
