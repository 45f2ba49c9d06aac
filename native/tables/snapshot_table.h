// Follows a table in a page's accessibility tree, which Playwright prints with one element a line:
// `- cell "text" [ref=e7]`, or `- generic [ref=e8]: text` inside that.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tables/cell_grid.h"

namespace commit_horizon {

class SnapshotTable {
 public:
  explicit SnapshotTable(Labels* labels) : labels_(labels), grid_(labels, places_) {}

  // True if the line that ends at `end` starts a table, or a group of its rows.
  static bool IsOpener(const Text& text, Offset end) {
    return end > 0 && text.at(end - 1).rune() == U':' && EndsWithTable(text, end - 1);
  }

  bool is_open() const { return is_open_; }
  Places& places() { return places_; }
  void Open(Cell line_break, Offset next_line);
  CellEdge Read(Cell cell, char32_t seen, Range character) {
    return is_open_ ? ReadInTable(cell, seen, character) : CellEdge::kNone;
  }
  size_t memory() const {
    return places_.memory() + grid_.memory() + (outer_.size() + 1) * 2 * kMaxSummaryUnits;
  }

 private:
  enum class Part : uint8_t { kIndent, kRole, kMarks, kName, kText };

  // The table around a nested one.
  struct Outer {
    Offset cell_indent;
    std::shared_ptr<const Header> summary;
  };

  // Each candidate in a row's name gets a copy.
  static constexpr size_t kMaxSummaryUnits = 512;

  static bool EndsWithTable(const Text& text, Offset end);
  CellEdge ReadInTable(Cell cell, char32_t seen, Range character);
  void Close(Offset offset);
  void StartLine();
  void StartElement(Offset start);
  void StartTable(Offset start);
  void StartCell(bool is_heading, Offset start);
  void EndRow(Offset end);
  CellEdge ReadText(char32_t seen);
  void Clear(Offset offset);

  Labels* labels_;
  Places places_;  // Its own, as a page may show a table of any other kind.
  CellGrid grid_;
  // A row's name repeats its cells, so it stands under one column with all their names.
  std::shared_ptr<const Header> summary_;
  std::vector<Outer> outer_;
  std::u16string role_;
  Offset deadline_ = 0;  // A table that has had no further cell by then has ended.
  Offset indent_ = 0;
  Offset cell_indent_ = 0;
  Part part_ = Part::kIndent;
  char32_t last_ = 0;
  bool is_open_ = false;
  bool is_in_string_ = false;  // It began in a JSON string, and so ends with it.
  bool has_dash_ = false;
  bool awaits_rows_ = false;  // None has begun since the header.
  // Of this line's element.
  bool is_cell_ = false;
  bool is_control_ = false;
  bool names_cell_ = false;
  // Of the current cell.
  bool is_labelled_ = false;
  bool is_in_value_ = false;
};

}  // namespace commit_horizon
