#include "tables/sql_rows.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

constexpr size_t kMaxTables = 8;
// In UTF-16 units.
constexpr Offset kMaxHeadUnits = 160;
constexpr Offset kMaxItemUnits = 512;
constexpr Offset kMaxQuotedUnits = 65536;
// Between two printed rows, as in `,\n ` and `\nRow 12: `.
constexpr Offset kMaxGapUnits = 24;

bool IsInWord(char32_t rune) {
  return IsAlphanumeric(rune) || rune == U'_' || (rune >= 0xC0 && rune < 0xD800);
}

void Extend(std::u16string& word, char32_t rune) {
  if (word.size() < Column::kMaxNameUnits) word += static_cast<char16_t>(rune);
}

}  // namespace

// Such a list in a program is indented or assigned, and seldom has Node's space.
char32_t SqlRows::BracketOfPrinted(const Text& text, Offset at) {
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

void SqlRows::OpenPrinted(char32_t bracket, Range quote) {
  Open(Verb::kPrint, quote.start);
  state_ = State::kPrintedNames;
  listed_.line.start = quote.start;
  bracket_ = bracket;
  FollowQuotes(U'\'', quote.start);
}

void SqlRows::Open(Verb verb, Offset offset) {
  Close(offset);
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
    case State::kPrintedNames:
      ReadInPrintedNames(seen, character);
      break;
    case State::kBetweenRows:
      ReadBetweenRows(seen, character);
      break;
    case State::kBetweenPrinted:
      ReadBetweenPrinted(seen, character);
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
  if (IsInWord(rune)) return Extend(word_, IsAsciiLetter(rune) ? rune | 0x20 : rune);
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
    deadline_ = character.end + kMaxItemUnits;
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

bool SqlRows::FollowQuotes(char32_t rune, Offset offset) {
  if (quote_ == 0 && rune != U'\'' && rune != U'"' && rune != U'`') return false;
  if (quote_ == 0 || rune == quote_) {
    quote_ = quote_ == 0 ? rune : 0;
    deadline_ = offset + (quote_ != 0 && state_ == State::kRow ? kMaxQuotedUnits : kMaxItemUnits);
  }
  return true;
}

// A column's name is the first word of its item, or all that the first quotes hold.
void SqlRows::ReadInColumns(char32_t rune, Range character) {
  if (quote_ == U'\n' || (quote_ == 0 && rune == U'-' && last_ == U'-')) {
    quote_ = rune == U'\n' ? 0 : U'\n';  // A comment.
    return;
  }
  last_ = rune;
  const bool was_quoted = quote_ != 0;
  if (quote_ == 0 && rune == U'[') quote_ = U']';
  const bool is_quoted = FollowQuotes(rune, character.start);
  if (IsInWord(rune) || (was_quoted && quote_ != 0)) {
    if (!has_name_) Extend(word_, rune);
    return;
  }
  has_name_ = !word_.empty();
  if (is_quoted) return;
  depth_ += rune == U'(' ? 1 : rune == U')' ? -1 : 0;
  if (depth_ > 1 || (depth_ == 1 && rune != U',')) return;
  if (listed_.columns.size() < kMaxColumns) listed_.columns.push_back(Column::Named(word_));
  word_.clear();
  has_name_ = false;
  deadline_ = character.end + kMaxItemUnits;
  if (depth_ == 0) EndColumns(character.end);
}

// A row with a number is data. One that is padded with `None` is a title, unless it has a label.
void SqlRows::ReadInPrintedNames(char32_t rune, Range character) {
  const bool was_quoted = quote_ != 0;
  if (FollowQuotes(rune, character.start)) {
    if (was_quoted && quote_ != 0) Extend(word_, rune);
    if (EndsLine(rune)) Close(character.start);
    return;
  }
  if (IsBlank(rune) || IsAmong(rune, U"None")) return;
  if (!IsAmong(rune, U",)]") || listed_.columns.size() == kMaxColumns)
    return Close(character.start);
  listed_.columns.push_back(Column::Named(std::exchange(word_, {})));
  if (rune == U',') return;
  if (listed_.columns.size() < 2) return Close(character.start);
  // In a list of pairs, a label is the name of the value beside it.
  if (listed_.columns.size() == 2) listed_.columns[0].is_label = false;
  EndColumns(character.end);
  AwaitRow(character.end);
  if (header_->columns.back().name.empty() && !header_->HasLabel()) Close(character.start);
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
    StartRow(character.end);
  } else if (rune == U',' && !awaits_row_) {
    awaits_row_ = true;
  } else if (rune == U'-') {
    state_ = State::kComment;
  } else if (!IsBlank(rune)) {
    Close(character.start);
  }
}

void SqlRows::ReadBetweenPrinted(char32_t rune, Range character) {
  if (rune == bracket_ && awaits_row_) return StartRow(character.end);
  awaits_row_ = IsBlank(rune) || rune == U',';
  // After a line that is no row, such as the next sheet's name, comes another table.
  if (IsAmong(rune, U"()[]{}'\"`=") || (rune == U'\n' && !std::exchange(is_in_line_, false)))
    Close(character.start);
}

void SqlRows::AwaitRow(Offset end) {
  places_.Leave(end);
  state_ = verb_ == Verb::kPrint ? State::kBetweenPrinted : State::kBetweenRows;
  awaits_row_ = false;
  is_in_line_ = true;
  if (verb_ == Verb::kPrint) deadline_ = end + kMaxGapUnits;
}

void SqlRows::StartRow(Offset start) {
  state_ = State::kRow;
  depth_ = 1;
  index_ = 0;
  StartCell(start);
}

// Only a literal is labelled. Anything else is a parameter, a keyword or a call.
CellEdge SqlRows::ReadInRow(char32_t written, char32_t seen, Range character) {
  const bool is_labelled = header_->IsLabel(index_);
  const char32_t before = last_;
  if (!IsBlank(seen) || quote_ != 0) last_ = written;
  // A program that builds the statement ends its own string here. No printed cell has two lines.
  if (verb_ == Verb::kPrint ? quote_ != 0 && EndsLine(written)
                            : quote_ == U'\'' && written == U'"' && before == U'\'') {
    Close(character.start);
    return is_labelled ? CellEdge::kCloses : CellEdge::kNone;
  }
  if (FollowQuotes(written, character.start) || (before == 0 && IsDigit(seen))) {
    return !std::exchange(has_value_, true) && is_labelled ? CellEdge::kOpens : CellEdge::kNone;
  }
  depth_ += IsAmong(written, U"([") ? 1 : IsAmong(written, U")]") ? -1 : 0;
  if (depth_ > 1 || (depth_ == 1 && written != U',')) return CellEdge::kNone;
  const bool closes = is_labelled && has_value_;
  if (depth_ == 0) {
    AwaitRow(character.start);
  } else {
    ++index_;
    StartCell(character.end);
  }
  return closes ? CellEdge::kCloses : CellEdge::kNone;
}

void SqlRows::StartCell(Offset start) {
  places_.Enter(start, header_, index_);
  deadline_ = start + kMaxItemUnits;
  has_value_ = false;
  last_ = 0;
}

size_t SqlRows::memory() const {
  size_t bytes = listed_.memory() + (header_ != nullptr ? header_->memory() : 0);
  for (const Created& each : created_) bytes += sizeof(each) + each.header->memory();
  return bytes;
}

}  // namespace commit_horizon
