// A table whose rows and cells are announced one by one, as in HTML. The header is the latest row
// of headings, or else the first row.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tables/header.h"

namespace commit_horizon {

class CellGrid {
 public:
  static constexpr Offset kMaxCellUnits = 4096;

  struct Span {
    size_t columns = 1;
    size_t rows = 1;
  };

  CellGrid(Labels* labels, Places& places) : labels_(labels), places_(places) {}

  bool is_in_cell() const { return is_in_cell_; }
  // Of the current cell.
  const std::u16string& text() const { return name_; }
  int cells_in_row() const { return row_.cells; }
  const std::shared_ptr<const Header>& header() const { return header_; }

  void Clear(Offset offset);
  // Ends the cell before. True if the new one holds a labelled value.
  bool StartCell(bool is_heading, Span span, Offset start);
  // Adds to the current cell's text.
  void Spell(char32_t seen) {
    if (name_.size() < Column::kMaxNameUnits) name_ += static_cast<char16_t>(seen);
  }
  void EndCell(Offset end);
  void EndRow(Offset end);
  size_t memory() const {
    return row_.names.memory() + (header_ != nullptr ? header_->memory() : 0) +
           2 * filled_.capacity();
  }

 private:
  struct Row {
    Header names;  // Kept only while the row may be a header.
    size_t next_index = 0;
    int cells = 0;
    int headings = 0;
    bool has_number = false;
  };

  Labels* labels_;
  Places& places_;
  bool is_in_cell_ = false;
  std::u16string name_;
  // By column, for how many rows from the current one on a cell fills it.
  std::vector<uint16_t> filled_;
  Row row_;
  std::shared_ptr<const Header> header_;
};

}  // namespace commit_horizon
