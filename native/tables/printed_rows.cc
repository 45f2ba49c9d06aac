#include "tables/printed_rows.h"

#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

// In UTF-16 units, between two rows, as in `,\n ` and `\nRow 12: `.
constexpr Offset kMaxGapUnits = 24;

}  // namespace

// Such a list in a program is indented or assigned, and seldom has Node's space.
char32_t PrintedRows::BracketBefore(const Text& text, Offset at) {
  const auto previous = [&] {
    while (--at >= 0 && text.at(at).units() == 0) continue;
    return at < 0 || text.at(at).opens_string() ? U'\n' : text.at(at).rune();
  };
  const char32_t bracket = previous();
  if (bracket == U' ') return previous() == U'[' && previous() <= U' ' ? U'[' : 0;
  if (!IsAmong(bracket, U"([")) return 0;
  char32_t before = previous();
  if (before == U'[') before = previous();
  if (EndsLine(before)) return bracket;
  const char32_t lead = IsAmong(before, U" \t") ? previous() : 0;
  return IsDigit(lead) || IsAmong(lead, U":|") ? bracket : 0;
}

void PrintedRows::Open(char32_t bracket, Offset quote) {
  state_ = State::kNames;
  header_ = std::make_shared<Header>();
  header_->labels = labels_;
  header_->line.start = quote;
  name_.clear();
  bracket_ = bracket;
  quote_ = U'\'';
  deadline_ = quote + TupleRow::kMaxItemUnits;
}

void PrintedRows::Close(Offset offset) {
  places_.Leave(offset);
  state_ = State::kClosed;
  header_ = nullptr;
}

CellEdge PrintedRows::Read(char32_t written, char32_t seen, Range character) {
  if (character.start > deadline_) Close(character.start);
  if (!is_open() || seen == kInvisible) return CellEdge::kNone;
  if (state_ == State::kRow) return ReadInRow(written, seen, character);
  if (state_ == State::kNames) {
    ReadInNames(seen, character);
  } else {
    ReadBetweenRows(seen, character);
  }
  return CellEdge::kNone;
}

// A row with a number is data. One that is padded with `None` is a title, unless it has a label.
void PrintedRows::ReadInNames(char32_t rune, Range character) {
  if (TupleRow::FollowQuote(quote_, rune)) {
    deadline_ = character.start + TupleRow::kMaxItemUnits;
    return;
  }
  if (quote_ != 0) return EndsLine(rune) ? Close(character.start) : Column::Extend(name_, rune);
  if (IsBlank(rune) || IsAmong(rune, U"None")) return;
  std::vector<Column>& columns = header_->columns;
  if (!IsAmong(rune, U",)]") || columns.size() == kMaxColumns) return Close(character.start);
  columns.push_back(Column::Named(std::exchange(name_, {})));
  if (rune == U',') return;
  if (columns.size() < 2) return Close(character.start);
  // In a list of pairs, a label is the name of the value beside it.
  if (columns.size() == 2) columns[0].is_label = false;
  header_->line.end = character.end;
  AwaitRow(character.end);
  if (columns.back().name.empty() && !header_->HasLabel()) Close(character.start);
}

void PrintedRows::ReadBetweenRows(char32_t rune, Range character) {
  if (rune == bracket_ && awaits_row_) {
    state_ = State::kRow;
    row_.Start(header_, character.end);
    deadline_ = row_.deadline();
    return;
  }
  awaits_row_ = IsBlank(rune) || rune == U',';
  // After a line that is no row, such as the next sheet's name, comes another table.
  if (IsAmong(rune, U"()[]{}'\"`=") || (rune == U'\n' && !std::exchange(is_in_line_, false)))
    Close(character.start);
}

CellEdge PrintedRows::ReadInRow(char32_t written, char32_t seen, Range character) {
  // No printed cell has two lines.
  if (row_.quote() != 0 && EndsLine(written)) {
    Close(character.start);
    return row_.edge_at_break();
  }
  const CellEdge edge = row_.Read(written, seen, character);
  deadline_ = row_.deadline();
  if (row_.has_ended()) AwaitRow(character.start);
  return edge;
}

void PrintedRows::AwaitRow(Offset end) {
  state_ = State::kBetweenRows;
  awaits_row_ = false;
  is_in_line_ = true;
  deadline_ = end + kMaxGapUnits;
}

}  // namespace commit_horizon
