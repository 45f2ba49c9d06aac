// The lines of a MarkedText: their prefixes and ends, and the many that need no look.
#include <algorithm>
#include <utility>

#include "text/marked_text.h"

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
      // A prefix that is cut short is read again from its start.
      const size_t most = kUnitsAtLineStart + (is_at_line_start() ? previous_.units : 0);
      if (!table_.has_rows()) count = std::min(count, most);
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
    if (!leads_nowhere &&
        !(SurelyLacksPrefix(text_, line.start) && !SnapshotTable::IsOpener(text_, line.end) &&
          !HeaderLine::MayStartTable(Reading(*this, Reading::kAsWritten), line,
                                     survey.IsDividedBefore(stop)))) {
      text_.TakeBack(stop + 1 - index);
      break;
    }
    follows_indented_ = !leads_nowhere && text_.at(line.start).rune() == U' ';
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

// `start` may be cut short. SQL in lower case has no rare letter to stop at.
bool MarkedText::StartsWatched(std::u16string_view start) const {
  const auto may_be = [start](std::u16string_view word) {
    const std::u16string_view own = start.substr(0, word.size());
    // A line that comes in pieces is read as folded.
    return std::equal(own.begin(), own.end(), word.begin(),
                      [](char16_t unit, char16_t wanted) { return Fold(unit) == wanted; });
  };
  return may_be(u"insert") || may_be(u"creat") || may_be(u"-  ") || may_be(u"+  ");
}

bool MarkedText::OpenLine(bool final) {
  if (previous_.MayGoOnWith(text_.at(end_).rune()) &&
      (!previous_.has_gutter() || table_.TakesGutter(previous_.gutter))) {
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
  const Cut usual = prefix_.gutter == Gutter::kLog ? Cut::kLog : Cut::kGuessed;
  table_.SkipPrefix({line_start_, line_start_ + prefix_.units}, prefix_.gutter);
  for (const Offset end = line_start_ + prefix_.units; end_ < end;) {
    // A colour is no guess, so no value starts in its code.
    const bool is_colour = text_.at(end_).rune() == kEscape;
    const bool is_source = prefix_.starts_with_source && end_ == line_start_;
    const auto ends_part = [is_colour, is_source](Cell cell) {
      if (is_colour) return IsAsciiLetter(cell.rune());
      return cell.rune() == kEscape || (is_source && cell.rune() == U' ');
    };
    // The words of a tag are context, so its bracket alone stands for the source.
    const bool is_bracket = is_source && text_.at(end_).rune() == U'[';
    const Offset limit = std::min(end, end_ + (is_bracket ? 1 : Markup::kMaxUnits));
    Offset to = std::min(limit, text_.Find({end_, limit}, ends_part) + (is_colour ? 1 : 0));
    while (to < end && text_.at(to).units() == 0) ++to;
    const Cut guess = (is_sure && end_ == line_start_) || is_source ? Cut::kGutter : usual;
    Add({kInvisible, static_cast<uint32_t>(to - end_), is_colour ? Cut::kDropped : guess});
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
bool MarkedText::NotePassedPrefix(bool final) {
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
  // A comment or `[name]` that stays in sight is as often a table's header.
  const bool may_be_cell =
      prefix_.gutter == Gutter::kComment ||
      (prefix_.gutter == Gutter::kLog && IsAmong(text_.at(line_start_).rune(), U"[E"));
  if (prefix_.units > 0 && !may_be_cell)
    table_.SkipPrefix({line_start_, line_start_ + prefix_.units}, prefix_.gutter);
  return has_prefix_ = true;
}

// The line break is from `end` to end().
void MarkedText::EndLine(Offset end) {
  const bool is_return = text_.at(end).rune() == U'\r';
  if (follows_return_ && end == line_start_ && !is_return) {
    table_.SkipPrefix({end, end_}, Gutter::kNone);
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
  if (SnapshotTable::IsOpener(text_, end)) Inline().snapshot().Open(text_.at(end), end_);
  if (inline_ != nullptr) {
    if (std::shared_ptr<Header> copied = inline_->TakeCopied()) {
      copied->gutter = prefix_.gutter;
      table_.Declare(std::move(copied), text_.at(end), end_);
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

void MarkedText::EndPlainLine() {
  EndLine(end_ - 1);
  line_kinds_ = 0;
}

}  // namespace commit_horizon
