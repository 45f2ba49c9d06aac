// A table whose rows and cells are announced one by one, as in HTML. The header is the latest row
// of headings, or else the first row.
#pragma once

#include <memory>
#include <string>
#include <string_view>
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

  // What a page shows in place of a secret.
  static bool IsControl(std::u16string_view text);

  bool is_in_cell() const { return is_in_cell_; }
  // Of the current cell.
  const std::u16string& text() const { return name_; }
  int cells_in_row() const { return row_.cells; }
  const std::shared_ptr<const Header>& header() const { return header_; }

  // Starts the innermost table afresh.
  void Clear(Offset offset);
  // Ends all tables.
  void Close(Offset offset);
  // A table starts in the current cell. False if too many are around it, and it replaces the last.
  bool Nest(Offset offset);
  // Goes on with the table around this one. False if there is none.
  bool Unnest(Offset offset);
  // Ends the cell before. True if the new one holds a labelled value.
  bool StartCell(bool is_heading, Span span, Offset start);
  // Adds to the current cell's text.
  void Spell(char32_t seen) { Column::Extend(name_, seen); }
  void EndCell(Offset end);
  void EndRow(Offset end);
  size_t memory() const;

 private:
  static constexpr size_t kMaxDepth = 8;

  struct Row {
    Header names;  // Kept only while the row may be a header.
    size_t next_index = 0;
    int cells = 0;
    int headings = 0;
    bool has_number = false;
  };

  struct Outer {
    std::vector<uint16_t> filled;
    Row row;
    std::shared_ptr<const Header> header;
  };

  Labels* labels_;
  Places& places_;
  bool is_in_cell_ = false;
  std::u16string name_;
  // By column, for how many rows from the current one on a cell fills it.
  std::vector<uint16_t> filled_;
  Row row_;
  std::shared_ptr<const Header> header_;
  std::vector<Outer> outer_;
};

}  // namespace commit_horizon
