#include "tables/sql_rows.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

constexpr size_t kMaxTables = 8;
// In UTF-16 units.
constexpr Offset kMaxHeadUnits = 160;

bool IsInWord(char32_t rune) {
  return IsAlphanumeric(rune) || rune == U'_' || (rune >= 0xC0 && rune < 0xD800);
}

}  // namespace

void SqlRows::Open(Verb verb, Offset offset) {
  state_ = State::kHead;
  verb_ = verb;
  deadline_ = offset + kMaxHeadUnits;
  word_.clear();
  table_.clear();
  has_keyword_ = is_csv_ = false;
}

void SqlRows::Close(Offset offset) {
  places_.Leave(offset);
  state_ = State::kClosed;
  quote_ = 0;
  listed_ = {};
  header_ = nullptr;
}

CellEdge SqlRows::Read(char32_t written, char32_t seen, Range character) {
  if (character.start > deadline_) Close(character.start);
  if (seen == kInvisible) return CellEdge::kNone;
  switch (state_) {
    case State::kHead:
      ReadInHead(seen, character);
      break;
    case State::kColumns:
      ReadInColumns(seen, character);
      break;
    case State::kBetweenRows:
      ReadBetweenRows(seen, character);
      break;
    case State::kComment:
      if (seen == U'\n') state_ = State::kBetweenRows;
      break;
    case State::kRow:
      return ReadInRow(written, seen, character);
    case State::kClosed:
      break;
  }
  return CellEdge::kNone;
}

// The words before the list of columns, and those after it.
void SqlRows::ReadInHead(char32_t rune, Range character) {
  if (IsInWord(rune)) return Column::Extend(word_, IsAsciiLetter(rune) ? rune | 0x20 : rune);
  EndWord(character.start);
  if (state_ == State::kBetweenRows) return ReadBetweenRows(rune, character);
  if (state_ == State::kClosed) return;
  if (verb_ == Verb::kCopy && header_ != nullptr) {
    if (!EndsLine(rune)) return;
    if (has_keyword_) {
      copied_ = std::make_shared<Header>(*header_);
      copied_->delimiter = is_csv_ ? U',' : U'\t';
    }
    Close(character.start);
  } else if (rune == U'(' && header_ == nullptr && (verb_ != Verb::kCreate || has_keyword_)) {
    state_ = State::kColumns;
    listed_.line.start = character.start;
    depth_ = 1;
    has_name_ = false;
    last_ = 0;
    deadline_ = character.end + TupleRow::kMaxItemUnits;
  } else if (!IsBlank(rune) && !IsAmong(rune, U".\"`[]")) {
    Close(character.start);
  }
}

void SqlRows::EndWord(Offset offset) {
  if (verb_ == Verb::kInsert && word_ == u"values") {
    const auto is_named = [this](const Created& each) { return each.name == table_; };
    const auto created = std::find_if(created_.rbegin(), created_.rend(), is_named);
    if (header_ == nullptr && created != created_.rend()) header_ = created->header;
    state_ = State::kBetweenRows;
    awaits_row_ = true;
    if (header_ == nullptr) Close(offset);
  } else if (!word_.empty()) {
    has_keyword_ |= word_ == (verb_ == Verb::kCreate ? u"table" : u"stdin");
    is_csv_ |= header_ != nullptr && word_ == u"csv";
    table_ = word_;
  }
  word_.clear();
}

// A column's name is the first word of its item, or all that the first quotes hold.
void SqlRows::ReadInColumns(char32_t rune, Range character) {
  if (quote_ == U'\n' || (quote_ == 0 && rune == U'-' && last_ == U'-')) {
    quote_ = rune == U'\n' ? 0 : U'\n';  // A comment.
    return;
  }
  last_ = rune;
  const bool was_quoted = quote_ != 0;
  if (!was_quoted && rune == U'[') quote_ = U']';
  if (TupleRow::FollowQuote(quote_, rune)) deadline_ = character.start + TupleRow::kMaxItemUnits;
  if (IsInWord(rune) || (was_quoted && quote_ != 0)) {
    if (!has_name_) Column::Extend(word_, rune);
    return;
  }
  has_name_ = !word_.empty();
  if (was_quoted || quote_ != 0) return;
  depth_ += rune == U'(' ? 1 : rune == U')' ? -1 : 0;
  if (depth_ > 1 || (depth_ == 1 && rune != U',')) return;
  if (listed_.columns.size() < kMaxColumns) listed_.columns.push_back(Column::Named(word_));
  word_.clear();
  has_name_ = false;
  deadline_ = character.end + TupleRow::kMaxItemUnits;
  if (depth_ == 0) EndColumns(character.end);
}

void SqlRows::EndColumns(Offset end) {
  listed_.line.end = end;
  listed_.labels = labels_;
  header_ = std::make_shared<Header>(std::exchange(listed_, {}));
  state_ = State::kHead;
  deadline_ = end + kMaxHeadUnits;
  if (verb_ != Verb::kCreate) return;
  if (created_.size() == kMaxTables) created_.erase(created_.begin());
  created_.push_back({table_, header_});
  Close(end);
}

void SqlRows::ReadBetweenRows(char32_t rune, Range character) {
  if (rune == U'(' && awaits_row_) {
    state_ = State::kRow;
    awaits_row_ = false;
    row_.Start(header_, character.end);
    deadline_ = row_.deadline();
  } else if (rune == U',' && !awaits_row_) {
    awaits_row_ = true;
  } else if (rune == U'-') {
    state_ = State::kComment;
  } else if (!IsBlank(rune)) {
    Close(character.start);
  }
}

CellEdge SqlRows::ReadInRow(char32_t written, char32_t seen, Range character) {
  // A program that builds the statement ends its own string here.
  if (row_.quote() == U'\'' && row_.last() == U'\'' && written == U'"') {
    Close(character.start);
    return row_.edge_at_break();
  }
  const CellEdge edge = row_.Read(written, seen, character);
  deadline_ = row_.deadline();
  if (row_.has_ended()) state_ = State::kBetweenRows;
  return edge;
}

size_t SqlRows::memory() const {
  size_t bytes = listed_.memory() + (header_ != nullptr ? header_->memory() : 0);
  for (const Created& each : created_) bytes += sizeof(each) + each.header->memory();
  return bytes;
}

}  // namespace commit_horizon
