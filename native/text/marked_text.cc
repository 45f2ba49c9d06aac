#include "text/marked_text.h"

#include <algorithm>
#include <utility>

#include "near_search.h"

namespace commit_horizon {

void MarkedText::MarkUp(Wait wait) {
  const bool final = wait == Wait::kForNothing;
  line_kinds_ = kDelimits;
  const auto matters = [](Cell cell) {
    const char32_t rune = cell.rune();
    return (rune < 0x80 ? kAsciiKinds[rune] >= kStartsMarkup : MayBeUnusual(rune)) ||
           cell.opens_string();
  };
  while (end_ < text_.end()) {
    if (is_at_line_start() && follows_return_ && text_.at(end_).rune() == U'\n') {
      end_ += text_.at(end_).units();
      EndLine(line_start_);
      continue;
    }
    if (is_at_line_start() && !is_line_open_) {
      if (!OpenLine(wait != Wait::kForAll)) return;
      continue;
    }
    if (table_.must_look_ahead() && !table_.LookAhead(text_, end_, final)) {
      if (wait == Wait::kForAll) return;
      table_.TakeForRow();
    }
    if (!reads_each()) {
      const Range rest{end_, text_.end()};
      end_ = table_.has_rows() ? table_.SkipInCell(text_, rest) : text_.Find(rest, matters);
      if (end_ == text_.end()) return;
    }
    const Offset start = end_;
    uint32_t units = text_.at(start).units();
    const bool starts_markup = MayStartMarkup(text_.at(start).rune());
    if (starts_markup) {
      const std::optional<Markup> markup = ReadMarkup(text_, start, line_start_, final);
      if (!markup) return;
      if (markup->units > 0 && !WouldBreakCell(*markup)) {
        Add(*markup);
        units = std::max(units, markup->units);
      }
    }
    end_ += units;
    if (table_.has_rows() || start < watched_to_ || (inline_ != nullptr && inline_->is_open()) ||
        !starts_markup)
      Read(start);
  }
}

// Only the text as seen has a cell's label, and a secret may look like a URL's encoding by chance.
bool MarkedText::WouldBreakCell(Markup markup) const {
  return (markup.rune <= U' ' || IsAmong(markup.rune, U"\"'`")) &&
         IsAmong(text_.at(end_).rune(), U"%+") && table_.is_labelled();
}

// Gives the character from `start` to end() to whatever follows the text's structure.
void MarkedText::Read(Offset start) {
  const Reading seen(*this, Reading::kAsSeen);
  const Cell cell = text_.at(start);
  const char32_t rune = cell.rune();
  const bool is_watched = start < watched_to_;
  const bool is_opener =
      (is_watched && rune == U't'
           ? IsAmong(text_.at(watched_to_ - kWatchedUnits).rune(), U"ic")
           : cell.opens_string() || (rune < 0x80 && kAsciiKinds[rune] == kMayMatter)) &&
      InlineTables::IsOpener(text_, start);
  CellEdge edge = CellEdge::kNone;
  if (is_opener || (inline_ != nullptr && inline_->is_open())) {
    edge = Inline().Read(seen, start, is_opener);
  }

  if (EndsLine(rune)) {
    // Patterns know only a line feed for the end of a line.
    if (rune == U'\r' && table_.is_in_labelled_value()) edge = CellEdge::kCloses;
    EndLine(start);
  } else if (table_.has_rows() || cell.opens_string()) {
    const CellEdge own = table_.Read(seen, start);
    if (edge == CellEdge::kNone) edge = own;
    if (cell.opens_string()) {
      // The string has lines of its own.
      if (!std::exchange(has_strings_, true)) {
        NotePassedPrefix(true);
        outer_ = prefix_;
        is_outer_indented_ = is_indented_;
      }
      prefix_ = {};
      is_indented_ = false;
      StartLine(end_);
    }
  }

  if (edge == CellEdge::kOpens) {
    MarkLast(start).is_labelled = true;
  } else if (edge == CellEdge::kCloses) {
    // A labelled value ends with its line, and so it ends with its cell.
    Mark& mark = MarkLast(start);
    mark.seen = Cell(U'\n', mark.seen.units(), cell.place());
  } else if (is_watched && start == line_start_ + 2 && rune == U' ' && follows_indented_ &&
             text_.at(start - 1).rune() == U' ' && IsAmong(text_.at(line_start_).rune(), U"+-") &&
             !text_.at(line_start_).is_marked()) {
    // The first change of a diff that has no heading. It is known too late to hide its marker.
    KeepUnchanged(start);
    leads_->list.push_back({start, leads_->unchanged});
    MarkLast(start).is_labelled = true;
  }
}

InlineTables& MarkedText::Inline() {
  if (inline_ == nullptr) inline_ = std::make_unique<InlineTables>(table_.labels());
  return *inline_;
}

Mark& MarkedText::MarkLast(Offset start) {
  if (!text_.at(start).is_marked()) {
    marks_.push_back({start, text_.at(start), Cut::kDropped, false});
    text_.Mark({start, end_});
  }
  return marks_.back();
}

void MarkedText::Add(Markup markup) {
  const Range range{end_, end_ + markup.units};
  if (markup.cut == Cut::kGuessed && text_.at(end_).rune() == U'=') {
    if (is_mail_ && markup.rune == U'=') markup.cut = Cut::kDropped;
    is_mail_ |= markup.rune == U'=' || markup.rune == kInvisible || markup.units > 3;
  }
  if (markup.rune == kInvisible) {
    if (invisible_.end != range.start) invisible_.start = range.start;
    if (range.end - invisible_.start > kMaxInvisibleUnits) {
      markup.rune = U' ';
    } else {
      invisible_.end = range.end;
    }
  }
  const Cell seen(markup.rune, markup.units, text_.at(range.start).place());
  marks_.push_back({range.start, seen, markup.cut, false});
  text_.Mark(range);
}

void MarkedText::Forget(Offset offset) {
  if (offset > line_start_ && !NotePassedPrefix(false)) offset = line_start_;
  if ((line_kinds_ & kDelimits) == 0) table_.SkipUndelimited(end_);
  if (!text_.Forget(table_.FirstNeeded(Reading(*this, Reading::kAsSeen), offset))) return;
  table_.places().Forget(text_.begin());
  if (inline_ != nullptr) inline_->Forget(text_.begin());
  if (leads_ != nullptr) {
    std::erase_if(leads_->list, [this](const Lead& each) { return each.start < text_.begin(); });
  }
  if (marks_.empty()) return;
  const Mark* const first = MarkFrom(text_.begin());
  const Mark* const last = marks_.data() + marks_.size();
  marks_ = std::vector<Mark>(first != nullptr ? first : last, last);
}

void MarkedText::Reset() {
  end_ = 0;
  line_kinds_ = 0;
  prefix_ = {};
  has_strings_ = is_indented_ = is_mail_ = false;
  StartLine(0);
  inline_ = nullptr;
  leads_ = nullptr;
  table_.Reset();
  text_.Reset();
  marks_ = std::vector<Mark>();
  invisible_ = {};
}

size_t MarkedText::memory() const {
  const size_t leads = leads_ != nullptr ? leads_->list.capacity() + 1 : 0;
  return text_.memory() + marks_.capacity() * sizeof(Mark) + table_.memory() +
         leads * (sizeof(Lead) + 2 * Markup::kMaxUnits) +
         (inline_ != nullptr ? inline_->memory() : 0);
}

bool MarkedText::ReadsAlike(Range range) const {
  for (const Mark* mark = MarkFrom(range.start); mark != nullptr && mark->start < range.end;
       mark = MarkFrom(mark->end())) {
    if (mark->start < text_.begin()) return false;
    const Cell written = text_.at(mark->start);
    if (mark->seen.rune() != written.rune() || mark->seen.units() != written.units()) return false;
  }
  return true;
}

const Mark* MarkedText::SeekMark(Offset offset) const {
  const auto is_before = [offset](const Mark& mark) { return mark.end() <= offset; };
  return &*NearPartitionPoint(marks_, latest_mark_, is_before);
}

}  // namespace commit_horizon
