#include "text/marked_text.h"

#include <algorithm>
#include <utility>

#include "near_search.h"

namespace commit_horizon {
namespace {

// An empty line, or one that ends a sentence. It is no header, and no label for the next.
bool LeadsNowhere(const Text& text, Range line) {
  if (line.end - line.start < 5) return line.start == line.end;
  const Cell* const last = text.cells_from(line.end - 5);
  // Small letters and spaces have this bit, and the capital of `Tel.` has not.
  const char32_t small = last[0].rune() & last[1].rune() & last[2].rune() & 0x20;
  return (last[4].rune() == U'.' && last[3].rune() >= U'a' && small != 0) ||
         last[4].rune() == U'\u3002';
}

}  // namespace

void MarkedText::AppendLong(std::u16string_view units) {
  // Short, so that one bracket or escape does not keep much plain text from the quickest way.
  constexpr size_t kSlowUnits = 4;
  constexpr size_t kUnitsAtLineStart = 12;
  constexpr size_t kUnitsInJson = 32;
  for (; !units.empty() && text_.is_waiting(); units.remove_prefix(1)) Append(units.substr(0, 1));
  Survey survey(text_, units);
  for (size_t at = 0; at < units.size();) {
    const bool is_plain = takes_plain();
    if (is_plain && is_at_line_start()) at = PassDullLines(survey, units, at);
    if (at == units.size()) return;
    const size_t stop = text_.takes_plain() ? survey.StopFrom(at) : at;
    const bool is_line_feed = text_.takes_plain() && stop < units.size() && units[stop] == u'\n';
    size_t count = stop - at + (is_line_feed ? 1 : 0);
    if (count == 0) {
      const std::u16string_view block =
          units.substr(at, text_.takes_plain() ? kSlowUnits : kUnitsInJson);
      Append(block);
      count = block.size();
    } else if (is_plain && !MayOpenLine(units.substr(at))) {
      text_.AppendSurveyed(count);
      end_ = text_.end();
      line_kinds_ |= survey.IsDividedBefore(stop) ? kDelimits : 0;
      if (is_line_feed) EndPlainLine();
    } else {
      if (!table_.has_rows()) count = std::min(count, kUnitsAtLineStart);
      text_.AppendSurveyed(count);
      MarkUp(Wait::kForAll);
    }
    at += count;
  }
}

// Of most lines EndLine would keep nothing but where they start. Returns the index after those.
inline size_t MarkedText::PassDullLines(Survey& survey, std::u16string_view units, size_t index) {
  if (!previous_.is_empty() || has_strings_ || follows_return_) return index;
  const Offset base = end_ - static_cast<Offset>(index);
  Offset last_start = -1;
  for (size_t stop = 0; (stop = survey.StopFrom(index)) < units.size() && units[stop] == u'\n';
       index = stop + 1) {
    const Range line{base + static_cast<Offset>(index), base + static_cast<Offset>(stop)};
    if (IsWatched(units.substr(index))) break;
    text_.AppendSurveyed(stop + 1 - index);
    const bool leads_nowhere = LeadsNowhere(text_, line);
    if (!leads_nowhere && !(SurelyLacksPrefix(text_, line.start) &&
                            !HeaderLine::MayStartTable(Reading(*this, Reading::kAsWritten), line,
                                                       survey.IsDividedBefore(stop)))) {
      text_.TakeBack(stop + 1 - index);
      break;
    }
    follows_indented_ = !leads_nowhere && units[index] == u' ';
    last_start = line.start;
  }
  if (last_start < 0) return index;
  end_ = text_.end();
  line_kinds_ = 0;
  is_indented_ = follows_indented_;
  table_.StartLine(last_start);
  table_.StartLine(end_);
  StartLine(end_);
  return index;
}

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
      if (markup->units > 0) Add(*markup);
      units = std::max(units, markup->units);
    }
    end_ += units;
    if (table_.has_rows() || start < watched_to_ || (inline_ != nullptr && inline_->is_open()) ||
        !starts_markup)
      Read(start);
  }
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
  if (is_opener && inline_ == nullptr) inline_ = std::make_unique<InlineTables>(table_.labels());
  CellEdge edge = CellEdge::kNone;
  if (is_opener || (inline_ != nullptr && inline_->is_open())) {
    edge = inline_->Read(seen, start, is_opener);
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

Mark& MarkedText::MarkLast(Offset start) {
  if (!text_.at(start).is_marked()) {
    marks_.push_back({start, text_.at(start), Cut::kDropped, false});
    text_.Mark({start, end_});
  }
  return marks_.back();
}

// `start` may be cut short. SQL in lower case has no rare letter to stop at.
bool MarkedText::StartsWatched(std::u16string_view start) const {
  const auto may_be = [start](std::u16string_view word) {
    return word.starts_with(start.substr(0, word.size()));
  };
  if (start[0] == u'i' || start[0] == u'c') return may_be(u"insert") || may_be(u"creat");
  return may_be(u"-  ") || may_be(u"+  ");
}

bool MarkedText::OpenLine(bool final) {
  if (previous_.MayGoOnWith(text_.at(end_).rune()) &&
      (!previous_.has_gutter() || table_.takes_gutter())) {
    if (!NotePrefix(text_.end(), final)) return false;
    if (prefix_.goes_on) HidePrefix();
  }
  is_line_open_ = true;
  // After a prefix, the line's own first character may not have come yet.
  const auto first = static_cast<char16_t>(text_.at(line_start_).rune());
  if (end_ > line_start_ || IsWatched({&first, 1})) watched_to_ = end_ + kWatchedUnits;
  return true;
}

void MarkedText::HidePrefix() {
  const bool is_changed = prefix_.marker == '-' && previous_.marker != '-';
  if (is_changed) KeepUnchanged(end_);
  const bool replaces = prefix_.marker == '+' && previous_.marker == '-' && leads_ != nullptr;
  const bool is_sure = prefix_.path != 0 && prefix_.path == previous_.path && prefix_.number > 0 &&
                       prefix_.number == previous_.number + 1;
  for (const Offset end = line_start_ + prefix_.units; end_ < end;) {
    Offset to = std::min(end, end_ + Markup::kMaxUnits);
    while (to < end && text_.at(to).units() == 0) ++to;
    Add({kInvisible, static_cast<uint32_t>(to - end_),
         is_sure && end_ == line_start_ ? Cut::kGutter : Cut::kGuessed});
    end_ = to;
  }
  if (replaces && !leads_->unchanged.empty()) {
    leads_->list.push_back({marks_.back().start, std::exchange(leads_->unchanged, {})});
    marks_.back().is_labelled = true;
  }
}

void MarkedText::KeepUnchanged(Offset now) {
  if (leads_ == nullptr) leads_ = std::make_unique<Leads>();
  leads_->unchanged.clear();
  const Range before{std::max<Offset>(now - Markup::kMaxUnits, 0), line_start_};
  Reading(*this, Reading::kAsSeen).AppendUtf16(before, leads_->unchanged);
}

const std::u16string* MarkedText::LeadAt(Offset offset) const {
  if (leads_ == nullptr) return nullptr;
  const auto lead =
      std::partition_point(leads_->list.begin(), leads_->list.end(),
                           [offset](const Lead& each) { return each.start < offset; });
  return lead != leads_->list.end() && lead->start == offset ? &lead->text : nullptr;
}

// The line has been read to its end, to a quote, or for more than any padding.
inline bool MarkedText::NotePassedPrefix(bool final) {
  if (has_prefix_) return true;
  is_indented_ = text_.at(line_start_).rune() == U' ';
  has_prefix_ = previous_.is_empty() && SurelyLacksPrefix(text_, line_start_);
  return has_prefix_ || NotePrefix(end_, final);
}

bool MarkedText::NotePrefix(Offset end, bool final) {
  const std::optional<LinePrefix> prefix =
      ReadLinePrefix(text_, {line_start_, end}, previous_, final);
  if (!prefix) return false;
  prefix_ = *prefix;
  is_indented_ = text_.at(line_start_).rune() == U' ';
  if (prefix_.units > 0)
    table_.SkipPrefix({line_start_, line_start_ + prefix_.units}, prefix_.has_gutter());
  return has_prefix_ = true;
}

// The line break is from `end` to end().
void MarkedText::EndLine(Offset end) {
  const bool is_return = text_.at(end).rune() == U'\r';
  if (follows_return_ && end == line_start_ && !is_return) {
    table_.SkipPrefix({end, end_}, false);
    line_start_ = end_;
    follows_return_ = false;
    return;
  }
  if (!table_.has_rows() && previous_.is_empty() && !has_strings_ &&
      LeadsNowhere(text_, {line_start_, end})) {
    prefix_ = {};
    is_indented_ = false;
    table_.StartLine(end_);
    StartLine(end_);
    follows_return_ = is_return;
    return;
  }
  NotePassedPrefix(true);
  if ((line_kinds_ & kDelimits) == 0) table_.SkipUndelimited(end);
  table_.EndLine(Reading(*this, Reading::kAsSeen), end, end_);
  if (inline_ != nullptr) {
    if (std::shared_ptr<Header> copied = inline_->TakeCopied()) {
      copied->is_prefixed = prefix_.has_gutter();
      table_.Declare(std::move(copied), text_.at(end));
    }
  }
  if (text_.at(end).units() == 1 && std::exchange(has_strings_, false)) {
    prefix_ = outer_;
    is_indented_ = is_outer_indented_;
  }
  StartLine(end_);
  follows_return_ = is_return;
}

void MarkedText::StartLine(Offset start) {
  line_start_ = start;
  watched_to_ = 0;
  previous_ = std::exchange(prefix_, {});
  follows_indented_ = is_indented_;
  has_prefix_ = is_line_open_ = follows_return_ = false;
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

void MarkedText::EndPlainLine() {
  EndLine(end_ - 1);
  line_kinds_ = 0;
}

void MarkedText::Forget(Offset offset) {
  if (offset > line_start_ && !NotePassedPrefix(false)) offset = line_start_;
  if ((line_kinds_ & kDelimits) == 0) table_.SkipUndelimited(end_);
  if (!text_.Forget(table_.FirstNeeded(Reading(*this, Reading::kAsSeen), offset))) return;
  table_.places().Forget(text_.begin());
  if (inline_ != nullptr) inline_->places().Forget(text_.begin());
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
