// What all kinds of table have in common: named columns, and the places in the text that they head.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "text/line_prefix.h"
#include "text/text.h"

namespace commit_horizon {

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

  // Without the quotes and blanks around the name.
  static Column Named(std::u16string name);
  // For a name that is read one character at a time.
  static void Extend(std::u16string& name, char32_t rune) {
    if (name.size() < kMaxNameUnits) name += static_cast<char16_t>(rune);
  }

  std::u16string name;                   // As seen.
  mutable std::optional<bool> is_label;  // Asked late, as most headers turn out to have no rows.
  // Under aligned columns, where the name stands, in characters from the start of its line.
  uint16_t start = 0;
  uint16_t end = 0;
};

// For tables that are not made of lines, whose length would bound them.
constexpr size_t kMaxColumns = 256;

struct Header {
  static constexpr char32_t kAligned = U' ';

  bool IsLabel(size_t index) const {
    if (index >= columns.size()) return false;
    const std::optional<bool>& known = columns[index].is_label;
    return known ? *known : Ask(columns[index]);
  }
  bool Ask(const Column& column) const;
  bool HasLabel() const;
  // As a spreadsheet saves it, where a cell is the same with quotes and without.
  bool is_saved() const { return !is_loose && IsAmong(delimiter, U",;\t"); }
  size_t memory() const { return columns.capacity() * (sizeof(Column) + Column::kMaxNameUnits); }

  char32_t delimiter = 0;  // 0 for a heading over one number a line, and in SQL and HTML.
  bool is_loose = false;   // It has a space after a comma, as prose and code do.
  mutable std::optional<bool> has_label;
  Gutter gutter = Gutter::kNone;  // Of its line.
  Labels* labels = nullptr;       // If null, no name is a label.
  Range line{};
  std::vector<Column> columns;
};

// What a character is to a cell whose header is a label.
enum class CellEdge : uint8_t { kNone, kOpens, kCloses };

// The text from `start` up to the next Place.
struct Place {
  Offset start;
  std::shared_ptr<const Header> header;  // Null outside a table.
  size_t index;

  const Column& column() const { return header->columns[index]; }
};

class Places {
 public:
  // Leaves if there is no such column.
  void Enter(Offset start, const std::shared_ptr<const Header>& header, size_t index) {
    if (header == nullptr || index >= header->columns.size()) return Leave(start);
    list_.push_back({start, header, index});
  }
  void Leave(Offset start) {
    if (!list_.empty() && list_.back().header != nullptr) list_.push_back({start, nullptr, 0});
  }
  // Null outside a table's columns. Valid until the text changes.
  const Place* At(Offset offset) const;
  void Forget(Offset offset);
  size_t memory() const;

 private:
  std::vector<Place> list_;  // Ascending.
  mutable size_t latest_ = 0;
};

constexpr bool IsBlank(char32_t rune) { return rune <= U' ' || rune == kInvisible; }

}  // namespace commit_horizon
