#include "tables/cell_grid.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

// Arrows and shapes, and the glyphs of icon fonts.
bool IsIcon(char16_t unit) {
  return (unit >= 0x2190 && unit < 0x2C00) || (unit >= 0xE000 && unit < 0xF900);
}

// A page's heading may go on with its controls, as in `Password ↕` and `Password: No sort applied`.
std::u16string WithoutControls(std::u16string name) {
  std::replace_if(name.begin(), name.end(), IsIcon, u' ');
  for (const std::u16string_view control :
       {u": ", u" Sort", u" sort", u" caret", u" arrow", u" column", u" Filter", u" filter"}) {
    name.erase(std::min(name.find(control, 1), name.size()));
  }
  return name;
}

}  // namespace

bool CellGrid::IsControl(std::u16string_view text) {
  constexpr std::u16string_view kControls[] = {u"Show",   u"Hide",   u"Reveal",       u"View",
                                               u"Copy",   u"Edit",   u"Change",       u"Update",
                                               u"Reset",  u"Resend", u"Re-send",      u"Regenerate",
                                               u"Revoke", u"Delete", u"eye-invisible"};
  return std::find(std::begin(kControls), std::end(kControls), text) != std::end(kControls);
}

size_t CellGrid::memory() const {
  const auto of = [](const auto& filled, const Row& row, const auto& header) {
    return 2 * filled.capacity() + row.names.memory() + (header != nullptr ? header->memory() : 0);
  };
  size_t bytes = of(filled_, row_, header_) + outer_.capacity() * sizeof(Outer);
  for (const Outer& each : outer_) bytes += of(each.filled, each.row, each.header);
  return bytes;
}

void CellGrid::Close(Offset offset) {
  Clear(offset);
  outer_.clear();
}

bool CellGrid::Nest(Offset offset) {
  EndCell(offset);
  const bool has_room = outer_.size() < kMaxDepth;
  if (has_room) outer_.push_back({std::move(filled_), std::move(row_), std::move(header_)});
  Clear(offset);
  return has_room;
}

bool CellGrid::Unnest(Offset offset) {
  Clear(offset);
  if (outer_.empty()) return false;
  filled_ = std::move(outer_.back().filled);
  row_ = std::move(outer_.back().row);
  header_ = std::move(outer_.back().header);
  outer_.pop_back();
  return true;
}

void CellGrid::Clear(Offset offset) {
  places_.Leave(offset);
  is_in_cell_ = false;
  row_ = {};
  filled_.clear();
  header_ = nullptr;
}

bool CellGrid::StartCell(bool is_heading, Span span, Offset start) {
  EndCell(start);
  if (row_.cells == 0) row_.names.line.start = start;
  size_t index = row_.next_index;
  while (index < filled_.size() && filled_[index] > 0) ++index;
  row_.next_index = std::min(index + span.columns, kMaxColumns);
  if (span.rows > 1 && index < kMaxColumns) {
    filled_.resize(std::max(filled_.size(), row_.next_index));
    std::fill_n(&filled_[index], row_.next_index - index, static_cast<uint16_t>(span.rows));
  }
  // The corner over checkboxes or the rows' own headings is often a plain cell.
  if (is_heading && row_.cells == 1) row_.headings = 1;
  row_.cells = std::min<int>(row_.cells + 1, kMaxColumns);
  row_.headings = std::min<int>(row_.headings + (is_heading ? 1 : 0), kMaxColumns);
  is_in_cell_ = true;
  name_.clear();
  places_.Enter(start, header_, index);
  return !is_heading && header_ != nullptr && header_->IsLabel(index);
}

void CellGrid::EndCell(Offset end) {
  if (!std::exchange(is_in_cell_, false)) return;
  places_.Leave(end);
  row_.has_number |= !name_.empty() && IsDigit(name_[0]);
  if (header_ != nullptr && row_.headings < row_.cells) return;
  // The name goes to the cell's last column, so that a title does not head every one.
  std::vector<Column>& columns = row_.names.columns;
  columns.resize(row_.next_index);
  // What follows a colon may as well be the name, as in `Step 2: SSN`.
  columns.back() = Column::Named(name_);
  Column plain = Column::Named(WithoutControls(name_));
  if (plain.name != columns.back().name && labels_ != nullptr && labels_->IsLabel(plain.name))
    columns.back() = std::move(plain);
}

void CellGrid::EndRow(Offset end) {
  EndCell(end);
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
