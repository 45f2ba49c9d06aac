#include "tables/html_table.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

constexpr size_t kMaxTagUnits = 128;
constexpr Offset kMaxCellUnits = 4096;

size_t SpanOf(std::u16string_view tag, std::u16string_view attribute) {
  size_t at = tag.find(attribute);
  if (at == tag.npos) return 1;
  at = tag.find_first_not_of(u"\"'", at + attribute.size());
  size_t span = 0;
  for (; at < tag.size() && IsDigit(tag[at]) && span < kMaxColumns; ++at) {
    span = span * 10 + (tag[at] - u'0');
  }
  return std::max<size_t>(span, 1);
}

}  // namespace

void HtmlTable::Open(std::u16string_view before, bool is_heading, Range range) {
  Close(range.end);
  is_open_ = true;
  StartCell(is_heading, {}, range.end);
  row_.names.line.start = range.start;
  // The name may stand inside other tags.
  while (before.ends_with(u'>') && before.rfind(u"</") == before.rfind(u'<') &&
         before.rfind(u'<') != before.npos) {
    before = before.substr(0, before.rfind(u'<'));
  }
  name_ = before.substr(before.rfind(u'>') + 1);
  EndCell(range.end);
}

void HtmlTable::Close(Offset offset) {
  places_.Leave(offset);
  is_open_ = is_in_tag_ = is_in_cell_ = awaits_value_ = is_in_value_ = false;
  row_ = {};
  filled_.clear();
  header_ = nullptr;
}

CellEdge HtmlTable::Read(char32_t written, char32_t seen, Range character) {
  if (character.start > deadline_) {
    Close(character.start);
  } else if (written == U'<') {
    is_in_tag_ = true;
    tag_.clear();
    if (std::exchange(is_in_value_, false)) return CellEdge::kCloses;
  } else if (is_in_tag_ && written == U'>') {
    is_in_tag_ = false;
    EndTag(character.end);
  } else if (is_in_tag_) {
    if (tag_.size() < kMaxTagUnits)
      tag_ += static_cast<char16_t>(IsAsciiLetter(seen) ? seen | 0x20 : seen);
  } else if (is_in_cell_ && !(IsBlank(seen) && (name_.empty() || seen == kInvisible))) {
    if (name_.size() < Column::kMaxNameUnits) name_ += static_cast<char16_t>(seen);
    // A brace starts a template's expression.
    if (std::exchange(awaits_value_, false) && seen != U'{') {
      is_in_value_ = true;
      return CellEdge::kOpens;
    }
  }
  return CellEdge::kNone;
}

void HtmlTable::EndTag(Offset end) {
  const auto name = std::u16string_view(tag_).substr(0, tag_.find_first_of(u" \t\r\n"));
  if (name == u"td" || name == u"th") {
    EndCell(end);
    StartCell(name == u"th", tag_, end);
  } else if (name == u"/td" || name == u"/th") {
    EndCell(end);
  } else if (name == u"tr" || name == u"/tr" || name == u"/thead") {
    EndCell(end);
    EndRow(end);
  } else if (name == u"table" || name == u"/table") {
    Close(end);
  } else if (name == u"button") {
    awaits_value_ = false;
  }
}

void HtmlTable::StartCell(bool is_heading, std::u16string_view tag, Offset start) {
  if (row_.cells == 0) row_.names.line.start = start;
  size_t index = row_.next_index;
  while (index < filled_.size() && filled_[index] > 0) ++index;
  row_.next_index = std::min(index + SpanOf(tag, u"colspan="), kMaxColumns);
  if (const size_t rows = SpanOf(tag, u"rowspan="); rows > 1 && index < kMaxColumns) {
    filled_.resize(std::max(filled_.size(), row_.next_index));
    std::fill_n(&filled_[index], row_.next_index - index, static_cast<uint16_t>(rows));
  }
  row_.cells = std::min<int>(row_.cells + 1, kMaxColumns);
  row_.headings = std::min<int>(row_.headings + (is_heading ? 1 : 0), kMaxColumns);
  is_in_cell_ = true;
  awaits_value_ = !is_heading && header_ != nullptr && header_->IsLabel(index);
  name_.clear();
  deadline_ = start + kMaxCellUnits;
  places_.Enter(start, header_, index);
}

void HtmlTable::EndCell(Offset end) {
  if (!std::exchange(is_in_cell_, false)) return;
  places_.Leave(end);
  awaits_value_ = false;
  row_.has_number |= !name_.empty() && IsDigit(name_[0]);
  if (header_ != nullptr && row_.headings < row_.cells) return;
  // The name goes to the cell's last column, so that a title does not head every one.
  std::vector<Column>& columns = row_.names.columns;
  columns.resize(row_.next_index);
  columns.back() = Column::Named(name_);
}

void HtmlTable::EndRow(Offset end) {
  Row row = std::exchange(row_, {});
  if (row.cells == 0) return;
  for (uint16_t& rows : filled_) rows -= rows > 0 ? 1 : 0;
  const bool is_headed = row.headings == row.cells;
  const bool is_first = header_ == nullptr && row.headings == 0 && !row.has_number;
  // One cell across a table is its title, or that of a section.
  if (!(row.cells > 1 ? is_headed || is_first : is_headed && header_ == nullptr)) return;
  row.names.line.end = end;
  row.names.labels = labels_;
  if (row.cells == 1 && !row.names.HasLabel()) return;
  // Two plain cells are as often a name and its value.
  if (!is_headed && row.cells == 2) row.names.columns[0].is_label = false;
  header_ = std::make_shared<Header>(std::move(row.names));
}

}  // namespace commit_horizon
