#include "marked_text.h"

#include <algorithm>
#include <utility>

#include "near_search.h"

namespace commit_horizon {

void MarkedText::AppendLong(std::u16string_view units) {
  // Short, so that one bracket or escape does not keep much plain text from the quickest loop.
  constexpr size_t kSlowUnits = 4;
  constexpr size_t kSlowUnitsInRun = 24;
  while (!units.empty()) {
    const bool is_plain = takes_plain();
    if (is_plain) {
      units.remove_prefix(text_.AppendPlain(units, line_kinds_));
      end_ = text_.end();
      if (is_at_line_feed()) {
        EndPlainLine();
        continue;
      }
      if (units.empty()) return;
      if (IsPlainWide(units[0])) {
        for (; !units.empty() && IsPlainWide(units[0]); units.remove_prefix(1)) {
          AppendPlainWide(units[0]);
        }
        continue;
      }
    }
    const std::u16string_view block = units.substr(0, is_plain ? kSlowUnits : kSlowUnitsInRun);
    Append(block);
    units.remove_prefix(block.size());
  }
}

void MarkedText::MarkUp(bool final) {
  line_kinds_ = kDelimits;
  const Reading seen(*this, Reading::kAsSeen);
  const auto matters = [](Cell cell) { return MayStartMarkup(cell.rune()) || Table::IsEdge(cell); };
  while (true) {
    const Range rest{end_, text_.end()};
    end_ = table_.has_rows() ? table_.SkipInCell(text_, rest) : text_.Find(rest, matters);
    if (end_ == text_.end()) return;
    const Offset start = end_;
    const Cell cell = text_.at(start);
    if (MayStartMarkup(cell.rune())) {
      const std::optional<Markup> markup = ReadMarkup(text_, start, final);
      if (!markup) return;
      if (markup->units > 0) Add(*markup);
    }
    end_ += seen.at(start).units();
    if (!table_.has_rows() && !Table::IsEdge(cell)) continue;

    const Table::Role role = table_.Read(seen, start);
    if (role == Table::Role::kNone) continue;
    if (!text_.at(start).is_marked()) {
      marks_.push_back({start, cell, Cut::kDropped, false});
      text_.Mark({start, end_});
    }
    if (role == Table::Role::kOpensLabelledCell) {
      marks_.back().is_labelled = true;
    } else {
      // A labelled value ends with its line, and so it ends with its cell.
      marks_.back().seen = Cell(U'\n', cell.units(), cell.place());
    }
  }
}

void MarkedText::Add(Markup markup) {
  const Range range{end_, end_ + markup.units};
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

void MarkedText::EndPlainLine() {
  if ((std::exchange(line_kinds_, 0) & kDelimits) == 0) table_.SkipUndelimited(end_ - 1);
  table_.EndLine(Reading(*this, Reading::kAsSeen), end_ - 1, end_);
}

void MarkedText::Forget(Offset offset) {
  if ((line_kinds_ & kDelimits) == 0) table_.SkipUndelimited(end_);
  if (!text_.Forget(table_.FirstNeeded(Reading(*this, Reading::kAsSeen), offset))) return;
  table_.Forget(text_.begin());
  if (marks_.empty()) return;
  const Mark* const first = MarkFrom(text_.begin());
  const Mark* const last = marks_.data() + marks_.size();
  marks_ = std::vector<Mark>(first != nullptr ? first : last, last);
}

void MarkedText::Reset() {
  end_ = 0;
  line_kinds_ = 0;
  table_.Reset();
  text_.Reset();
  marks_ = std::vector<Mark>();
  invisible_ = {};
}

const Mark* MarkedText::SeekMark(Offset offset) const {
  const auto is_before = [offset](const Mark& mark) { return mark.end() <= offset; };
  return &*NearPartitionPoint(marks_, latest_mark_, is_before);
}

char32_t Reading::RuneBefore(Offset offset) const {
  // A fixed reach, so that the answer does not depend on what has been dropped.
  const Offset first = std::max(offset - Markup::kMaxUnits, text_->written().begin());
  while (--offset >= first) {
    const Cell cell = at(offset);
    if (cell.units() > 0 && cell.rune() != kInvisible) return cell.rune();
  }
  return kInvisible;
}

char32_t Reading::RuneFrom(Offset offset) const {
  while (offset < end_ && at(offset).rune() == kInvisible) offset += at(offset).units();
  return offset < end_ ? at(offset).rune() : kInvisible;
}

void Reading::AppendUtf16(Range range, std::u16string& out) const {
  if (range.start >= range.end) return;
  // No character is longer than it is written, and the last may reach one unit past the range.
  const size_t before = out.size();
  out.resize(before + static_cast<size_t>(range.end - range.start) + 1);
  char16_t* next = out.data() + before;
  const Cell* const cells = written().cells_from(range.start);
  // Most text is one unit a cell, and a loop without branches takes several at a time.
  const auto count = static_cast<size_t>(range.end - range.start);
  uint32_t others = 0;
  for (size_t i = 0; i < count; ++i) {
    next[i] = static_cast<char16_t>(cells[i].rune());
    others |= cells[i].units() ^ 1;
  }
  // A table has such marks at the edges of its labelled cells.
  for (const Mark* mark = kind_ == kAsSeen ? text_->MarkFrom(range.start) : nullptr;
       others == 0 && mark != nullptr && mark->start < range.end;
       mark = text_->MarkFrom(mark->end())) {
    others = mark->seen.units() != 1 || mark->seen.rune() >= 0x10000 ? 1 : 0;
    if (others == 0) next[mark->start - range.start] = static_cast<char16_t>(mark->seen.rune());
  }
  if (others == 0) return out.pop_back();
  for (Offset offset = range.start; offset < range.end; ++offset) {
    Cell cell = cells[offset - range.start];
    if (cell.is_marked()) cell = at(offset);
    const char32_t rune = cell.rune();
    if (cell.units() == 0 || rune == kInvisible) continue;
    if (rune >= 0x10000) *next++ = static_cast<char16_t>(0xD800 + ((rune - 0x10000) >> 10));
    *next++ = static_cast<char16_t>(rune >= 0x10000 ? 0xDC00 + (rune & 0x3FF) : rune);
  }
  out.resize(static_cast<size_t>(next - out.data()));
}

}  // namespace commit_horizon
