// Follows Markdown, CSV and tab-separated tables, so that a value knows its column's header.
//
// A line of short cells is taken for a header, and the lines after it are rows for as long as they
// have its delimiter. A wrong guess costs little: a header matters only if it names a value.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "text.h"

namespace commit_horizon {

class Reading;

class Labels {
 public:
  // True if a pattern looks for its value after `name: `.
  virtual bool IsLabel(std::u16string_view name) = 0;

 protected:
  ~Labels() = default;
};

struct Column {
  // Below the context that comes with a candidate, so a name is never taken for a cut one.
  static constexpr size_t kMaxNameUnits = 64;

  std::u16string name;  // As seen.
  bool is_label = false;
};

struct Header {
  char32_t delimiter = 0;  // 0 for a heading over one number a line.
  bool is_loose = false;   // It has a space after a comma, as prose and code do.
  Range line{};
  std::vector<Column> columns;
};

// The text from `start` up to the next Place.
struct Place {
  Offset start;
  std::shared_ptr<const Header> header;  // Null outside a table.
  size_t index;

  const Column& column() const { return header->columns[index]; }
};

class Table {
 public:
  enum class Role : uint8_t { kNone, kOpensLabelledCell, kClosesLabelledCell };

  explicit Table(Labels* labels) : labels_(labels) {}

  bool has_rows() const { return header_ != nullptr; }
  // Outside a table, only the edges of lines and of JSON strings must be read.
  static bool IsEdge(Cell written) { return written.rune() == U'\n' || written.opens_string(); }
  // Reads the character at `at`. `text` is the reading as seen.
  Role Read(const Reading& text, Offset at);
  // What Read does for the plain characters that go on with a row's value. Returns where they end.
  Offset SkipInCell(const Text& text, Range range);
  // What Read does with a line feed that no quotes hold.
  void EndLine(const Reading& text, Offset end, Offset next_line);
  // Spares the search of a line that is known to have no delimiter before `offset`.
  void SkipUndelimited(Offset offset) {
    line_.checked_to = offset;
    line_.is_possible = offset - line_.start <= kMaxCellUnits;
  }
  // `offset`, or less while the line at the end of the text may be a header.
  Offset FirstNeeded(const Reading& text, Offset offset);
  void Forget(Offset offset);
  void Reset() { *this = Table(labels_); }

  // Null outside a table's columns. Valid until the text changes.
  const Place* PlaceOf(Offset offset) const;
  size_t memory() const;

 private:
  static constexpr Offset kMaxCellUnits = 64;

  // What is known of the current line as a header. It is worked out late, a stretch at a time.
  struct Line {
    Offset start = 0;
    Offset checked_to = 0;
    Offset cell_start = 0;
    std::array<uint16_t, 4> delimiters{};  // How many of each kind follow some text.
    bool is_possible = true;
    bool has_text = false;
    bool is_loose = false;
  };

  // The current line as a row.
  struct Row {
    size_t index = 0;
    Offset quote_start = -1;  // Of the open quoted cell.
    char32_t last = 0;        // The cell's last character that is not blank.
    bool is_quoted = false;   // The cell began with a quote.
    bool is_blank = true;
    bool is_rule = true;  // Nothing but dashes, dots and the like.
    bool has_digit = false;
  };

  Role ReadInRow(Cell written, char32_t seen, Range character);
  void Check(const Reading& text, Offset to, bool is_whole);
  std::shared_ptr<Header> ParseHeader(const Reading& text, Offset end);
  std::shared_ptr<Header> ParseHeading(const Reading& text, Offset end) const;
  void Reconsider(std::shared_ptr<Header> rival, bool fits, const Reading& text);
  void Begin(std::shared_ptr<Header> header, const Reading& text);
  void StartLine(Offset start);
  void Enter(Offset start);

  std::shared_ptr<const Header> header_;
  Line line_;
  Offset previous_line_ = 0;  // Where it starts.
  Row row_;
  bool is_confirmed_ = false;  // A row has had as many cells as the header.
  bool is_in_string_ = false;  // The header is inside a JSON string.
  std::vector<Place> places_;  // Ascending.
  mutable size_t latest_place_ = 0;
  Labels* labels_;
};

}  // namespace commit_horizon
