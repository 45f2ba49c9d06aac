// Follows Markdown, CSV, tab-separated and aligned tables, so that a value knows its column's
// header.
//
// The lines after a header that have its delimiter are rows. A few others may stand between them.
#pragma once

#include <memory>

#include "tables/header_line.h"

namespace commit_horizon {

class Reading;

class Table {
 public:
  explicit Table(Labels* labels) : labels_(labels) {}

  Labels* labels() const { return labels_; }
  bool has_rows() const { return header_ != nullptr; }
  // False if what looks like a gutter of that kind is its line's first cell.
  bool TakesGutter(Gutter gutter) const;
  bool is_labelled() const { return has_rows() && !row_.is_prose && header_->IsLabel(row_.index); }
  bool is_in_labelled_value() const {
    return row_.last != 0 && row_.quote_start < 0 && is_labelled();
  }
  // True at the start of a row. It may be prose, which a label would harm.
  bool must_look_ahead() const { return row_.is_doubtful; }
  // Settles that doubt, or returns false if it takes text that is still to come.
  bool LookAhead(const Text& text, Offset start, bool final);
  void TakeForRow() { row_.is_doubtful = false; }
  // Reads the character at `at`, which is no line break. Outside a table, only the quote that opens
  // a JSON string must be read. `text` is the reading as seen.
  CellEdge Read(const Reading& text, Offset at);
  // What Read does for the plain characters that go on with a row's value. Returns where they end.
  Offset SkipInCell(const Text& text, Range range);
  void EndLine(const Reading& text, Offset end, Offset next_line);
  // Outside a table, this may stand for EndLine after a line that is no header.
  void StartLine(Offset start);
  // The line that has just begun is the first row under a header that was read elsewhere.
  void Declare(std::shared_ptr<Header> header, Cell line_break, Offset next_line);
  // A header would begin after the prefix.
  void SkipPrefix(Range prefix, Gutter gutter) {
    if (line_.start() == prefix.start) line_ = HeaderLine(prefix.end, gutter);
  }
  void SkipUndelimited(Offset offset) { line_.SkipUndelimited(offset); }
  // `offset`, or less while the line at the end of the text may be a header.
  Offset FirstNeeded(const Reading& text, Offset offset);
  void Reset() { *this = Table(labels_); }

  Places& places() { return places_; }
  const Places& places() const { return places_; }
  size_t memory() const;

 private:
  // The current line as a row.
  struct Row {
    size_t index = 0;
    Offset quote_start = -1;  // Of the open quoted cell.
    char32_t last = 0;        // The cell's last character that is not blank.
    bool is_quoted = false;   // The cell began with a quote.
    bool is_blank = true;
    bool is_rule = true;  // Nothing but dashes, dots and the like.
    bool has_digit = false;
    bool is_doubtful = false;
    bool is_prose = false;  // It has no places.
    uint8_t values = 0;     // Cells that are not empty, counted up to two.
    uint8_t spaces = 0;     // In the first cell after an empty line.
    AlignedRow aligned;
  };

  CellEdge ReadInRow(Cell written, char32_t seen, Range character);
  CellEdge ReadAligned(char32_t seen, Range character);
  void EndRow(const Reading& text, Offset end);
  bool OutlastsEmptyLine() const;
  // As a remark, a conflict's marker or another program's line is. It counts as an empty one.
  // `rival` is the line as a header, or null.
  bool OutlastsStrayLine(const Header* rival) const;
  // The rest of the line is no row.
  void TakeForProse(Offset offset);
  void Reconsider(std::shared_ptr<Header> rival, bool fits, const Reading& text);
  void Begin(std::shared_ptr<Header> header, const Reading& text);
  void Enter(Offset start);
  // Ends the table inside a line.
  void Leave(Offset offset);

  std::shared_ptr<const Header> header_;
  HeaderLine line_;
  Offset previous_line_ = 0;  // Where it starts.
  Row row_;
  bool is_confirmed_ = false;  // A row has had as many cells as the header.
  bool is_in_string_ = false;  // The header is inside a JSON string.
  bool is_title_ = false;      // It is padded as a title is.
  bool is_ruled_ = false;      // Dashes stand under it.
  bool had_digit_ = false;     // The latest row that was not empty.
  uint8_t empty_lines_ = 0;    // Just before this one, with the stray ones.
  bool follows_gap_ = false;   // The row before was empty, or had only delimiters.
  Places places_;
  Labels* labels_;
};

}  // namespace commit_horizon
