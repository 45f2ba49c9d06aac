#include "tables/snapshot_table.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

// Within the text that is always kept.
constexpr Offset kMaxMarkUnits = 32;
constexpr size_t kMaxRoleUnits = 16;
// Each candidate in a row's name gets a copy.
constexpr size_t kMaxSummaryUnits = 512;

bool EndsWith(const Text& text, Offset end, std::u32string_view word) {
  const Offset start = end - static_cast<Offset>(word.size());
  const auto is_same = [](char32_t rune, Cell cell) { return rune == cell.rune(); };
  return start >= 0 && std::equal(word.begin(), word.end(), text.cells_from(start), is_same);
}

}  // namespace

bool SnapshotTable::EndsWithTable(const Text& text, Offset end) {
  if (EndsWith(text, end, U"]")) {
    const Offset first = std::max<Offset>(end - kMaxMarkUnits, 0);
    while (end > first && text.at(end - 1).rune() != U'[') --end;
    end -= 2;
  }
  return EndsWith(text, end, U"- table") || EndsWith(text, end, U"- rowgroup") ||
         EndsWith(text, end, U"- grid");
}

void SnapshotTable::Open(Cell line_break, Offset next_line) {
  is_open_ = true;
  is_in_string_ = line_break.place() == JsonPlace::kInString;
  deadline_ = next_line + CellGrid::kMaxCellUnits;
  StartLine();
}

void SnapshotTable::Close(Offset offset) {
  grid_.Clear(offset);
  summary_ = nullptr;
  is_open_ = false;
}

void SnapshotTable::StartLine() {
  part_ = Part::kIndent;
  indent_ = 0;
  role_.clear();
  has_dash_ = is_cell_ = is_in_value_ = false;
}

CellEdge SnapshotTable::ReadInTable(Cell cell, char32_t seen, Range character) {
  const char32_t written = cell.rune();
  if (character.start > deadline_ || (is_in_string_ && cell.closes_string())) Close(character.start);
  if (!is_open_ || seen == kInvisible) return CellEdge::kNone;
  const char32_t before = std::exchange(last_, seen);
  if (part_ == Part::kIndent) {
    // YAML quotes an element whose name has a colon.
    if (IsAmong(seen, U" -'")) {
      indent_ += seen == U'\'' ? 0 : 1;
      has_dash_ |= seen == U'-';
      return CellEdge::kNone;
    }
    if (!has_dash_ && !EndsLine(written)) {
      Close(character.start);
      return CellEdge::kNone;
    }
    part_ = Part::kRole;
  }
  if (part_ == Part::kRole) {
    if (IsAsciiLetter(seen) && role_.size() < kMaxRoleUnits) {
      role_ += static_cast<char16_t>(seen);
      return CellEdge::kNone;
    }
    if (!role_.empty() || !EndsLine(written)) StartElement(character.start);
  }
  if (EndsLine(written)) {
    const bool closes = is_in_value_;
    if (!grid_.is_in_cell()) places_.Leave(character.start);
    StartLine();
    return closes ? CellEdge::kCloses : CellEdge::kNone;
  }
  if (part_ == Part::kMarks) {
    if (written == U'"') part_ = Part::kName;
    if (before == U':' && seen == U' ') part_ = Part::kText;
  } else if (part_ == Part::kName && written == U'"') {
    part_ = Part::kMarks;
    if (std::exchange(is_in_value_, false)) return CellEdge::kCloses;
  } else if (part_ == Part::kText || (part_ == Part::kName && is_cell_)) {
    return ReadText(seen);
  }
  return CellEdge::kNone;
}

CellEdge SnapshotTable::ReadText(char32_t seen) {
  if (!grid_.is_in_cell()) return CellEdge::kNone;
  // What is inside a cell repeats its name.
  if (is_cell_) grid_.Spell(seen);
  return is_labelled_ && !std::exchange(is_in_value_, true) ? CellEdge::kOpens : CellEdge::kNone;
}

void SnapshotTable::StartElement(Offset start) {
  const bool is_heading = role_ == u"columnheader" || role_ == u"rowheader";
  is_cell_ = is_heading || role_ == u"cell" || role_ == u"gridcell";
  // A control's text says what it does.
  part_ = role_.empty() || role_ == u"button" || role_ == u"link" ? Part::kRest : Part::kMarks;
  if (is_cell_) {
    is_labelled_ = grid_.StartCell(is_heading, {}, start);
    cell_indent_ = indent_;
    deadline_ = start + CellGrid::kMaxCellUnits;
  } else if (role_ == u"row") {
    StartRow(start);
  } else if (role_ == u"table" || role_ == u"grid" || role_ == u"treegrid") {
    grid_.Clear(start);
    summary_ = nullptr;
  } else if (indent_ <= cell_indent_) {
    grid_.EndCell(start);
  }
}

void SnapshotTable::StartRow(Offset start) {
  const std::shared_ptr<const Header> before = grid_.header();
  grid_.EndRow(start);
  if (grid_.header() != before) {
    auto summary = std::make_shared<Header>();
    std::u16string& names = summary->columns.emplace_back().name;
    for (const Column& column : grid_.header()->columns) {
      if (names.size() < kMaxSummaryUnits) (names += u'\n') += column.name;
    }
    summary_ = std::move(summary);
  }
  places_.Enter(start, summary_, 0);
}

}  // namespace commit_horizon
