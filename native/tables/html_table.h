// Follows an HTML table, so that each cell knows its column.
#pragma once

#include <string>

#include "tables/cell_grid.h"

namespace commit_horizon {

class HtmlTable {
 public:
  HtmlTable(Labels* labels, Places& places) : grid_(labels, places) {}

  bool is_open() const { return is_open_; }
  // A table is noticed at its first `<tr>`, `<th>` or `<td>`. The tag's name ends with `letter`.
  void OpenAtTag(char32_t letter, Offset end);
  // If those have attributes, at the end of its first cell. `before` precedes the closing tag.
  void Open(std::u16string_view before, bool is_heading, Range range);
  void Close(Offset offset);
  CellEdge Read(char32_t written, char32_t seen, Range character);
  size_t memory() const { return grid_.memory() + 2 * tag_.capacity(); }

 private:
  void EndTag(Offset end);

  CellGrid grid_;
  bool is_open_ = false;
  bool is_in_tag_ = false;
  bool is_labelled_ = false;  // The current cell.
  bool awaits_value_ = false;
  bool is_in_value_ = false;
  Offset deadline_ = 0;  // A table that has had no further cell by then is taken for cut off.
  std::u16string tag_;   // In lower case.
};

}  // namespace commit_horizon
