// Follows an HTML table, so that each cell knows its column. The header is the latest row of `th`
// cells, or else the first row.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tables/header.h"

namespace commit_horizon {

class HtmlTable {
 public:
  HtmlTable(Labels* labels, Places& places) : labels_(labels), places_(places) {}

  bool is_open() const { return is_open_; }
  // A table is noticed at the end of its first cell. `before` is what precedes the closing tag.
  void Open(std::u16string_view before, bool is_heading, Range range);
  void Close(Offset offset);
  CellEdge Read(char32_t written, char32_t seen, Range character);
  size_t memory() const {
    return row_.names.memory() + (header_ != nullptr ? header_->memory() : 0) +
           2 * (tag_.capacity() + filled_.capacity());
  }

 private:
  struct Row {
    Header names;  // Kept only while the row may be a header.
    size_t next_index = 0;
    int cells = 0;
    int headings = 0;  // The `th` among them.
    bool has_number = false;
  };

  void EndTag(Offset end);
  void StartCell(bool is_heading, std::u16string_view tag, Offset start);
  void EndCell(Offset end);
  void EndRow(Offset end);

  Labels* labels_;
  Places& places_;
  bool is_open_ = false;
  bool is_in_tag_ = false;
  bool is_in_cell_ = false;
  bool awaits_value_ = false;  // In a labelled cell.
  bool is_in_value_ = false;
  Offset deadline_ = 0;  // A table that has had no further cell by then is taken for cut off.
  std::u16string tag_;   // In lower case.
  std::u16string name_;  // The text of the current cell.
  // By column, for how many rows from the current one on a cell fills it.
  std::vector<uint16_t> filled_;
  Row row_;
  std::shared_ptr<const Header> header_;
};

}  // namespace commit_horizon
