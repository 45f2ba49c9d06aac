#include "tables/snapshot_table.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

// Within the text that is always kept.
constexpr Offset kMaxMarkUnits = 32;
constexpr size_t kMaxRoleUnits = 16;

constexpr std::u32string_view kOpeners[] = {U"- table", U"- grid", U"- treegrid", U"- rowgroup",
                                            U"- row"};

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
  const auto is_role = [&](std::u32string_view role) { return EndsWith(text, end, role); };
  return std::any_of(std::begin(kOpeners), std::end(kOpeners), is_role);
}

void SnapshotTable::Open(Cell line_break, Offset next_line) {
  is_open_ = true;
  is_in_string_ = line_break.place() == JsonPlace::kInString;
  deadline_ = next_line + CellGrid::kMaxCellUnits;
  StartLine();
}

void SnapshotTable::Close(Offset offset) {
  Clear(offset);
  grid_.Close(offset);
  outer_.clear();
  is_open_ = false;
}

void SnapshotTable::Clear(Offset offset) {
  grid_.Clear(offset);
  summary_ = nullptr;
  awaits_rows_ = false;
}

void SnapshotTable::StartLine() {
  part_ = Part::kIndent;
  indent_ = 0;
  role_.clear();
  has_dash_ = is_cell_ = is_in_value_ = false;
}

CellEdge SnapshotTable::ReadInTable(Cell cell, char32_t seen, Range character) {
  const char32_t written = cell.rune();
  if (character.start > deadline_ || (is_in_string_ && cell.closes_string()))
    Close(character.start);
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
  } else {
    return ReadText(seen);
  }
  return CellEdge::kNone;
}

CellEdge SnapshotTable::ReadText(char32_t seen) {
  if (!grid_.is_in_cell()) return CellEdge::kNone;
  if (names_cell_) grid_.Spell(seen);
  const bool is_value = is_labelled_ && (is_cell_ || (part_ == Part::kText && !is_control_));
  return is_value && !std::exchange(is_in_value_, true) ? CellEdge::kOpens : CellEdge::kNone;
}

void SnapshotTable::StartElement(Offset start) {
  for (; !outer_.empty() && indent_ <= outer_.back().cell_indent; outer_.pop_back()) {
    grid_.Unnest(start);
    summary_ = outer_.back().summary;
  }
  const bool is_heading = role_ == u"columnheader" || role_ == u"rowheader";
  is_cell_ = is_heading || role_ == u"cell" || role_ == u"gridcell";
  // A control's text says what it does. A property, such as `/url`, has no role.
  is_control_ = role_.empty() || role_ == u"button" || role_ == u"link";
  // What is inside a cell repeats its name, if it has one.
  names_cell_ = is_cell_ || (grid_.text().empty() && !role_.empty());
  part_ = Part::kMarks;
  if (is_cell_) {
    StartCell(is_heading, start);
  } else if (role_ == u"row") {
    EndRow(start);
    places_.Enter(start, summary_, 0);
  } else if (role_ == u"table" || role_ == u"grid" || role_ == u"treegrid") {
    StartTable(start);
  } else if (indent_ <= cell_indent_) {
    grid_.EndCell(start);
  }
}

void SnapshotTable::StartTable(Offset start) {
  if (grid_.is_in_cell() && indent_ > cell_indent_) {
    if (grid_.Nest(start)) outer_.push_back({cell_indent_, summary_});
    summary_ = nullptr;
    return;
  }
  // A header that stays in sight as the rows scroll is a table of its own.
  EndRow(start);
  if (!awaits_rows_) Clear(start);
}

void SnapshotTable::StartCell(bool is_heading, Offset start) {
  // In a table of pairs, the first cell names the second.
  std::shared_ptr<Header> pair;
  if (!is_heading && grid_.cells_in_row() == 1 &&
      (grid_.header() == nullptr || grid_.header()->columns.size() == 2)) {
    pair = std::make_shared<Header>();
    pair->labels = labels_;
    pair->columns.push_back(Column::Named(grid_.text()));
  }
  is_labelled_ = grid_.StartCell(is_heading, {}, start);
  if (!is_labelled_ && pair != nullptr && pair->IsLabel(0)) {
    is_labelled_ = true;
    places_.Enter(start, pair, 0);
  }
  awaits_rows_ = false;
  cell_indent_ = indent_;
  deadline_ = start + CellGrid::kMaxCellUnits;
}

void SnapshotTable::EndRow(Offset end) {
  const std::shared_ptr<const Header> before = grid_.header();
  grid_.EndRow(end);
  if (grid_.header() != before) {
    awaits_rows_ = true;
    auto summary = std::make_shared<Header>();
    std::u16string& names = summary->columns.emplace_back().name;
    for (const Column& column : grid_.header()->columns) {
      if (names.size() < kMaxSummaryUnits) (names += u'\n') += column.name;
    }
    summary_ = std::move(summary);
  }
}

}  // namespace commit_horizon
