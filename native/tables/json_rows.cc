#include "tables/json_rows.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

// Within the text that is always kept.
constexpr Offset kMaxIndentUnits = 48;

// Athena wraps each cell in an object, as `{"VarCharValue": "…"}`, and each row too.
constexpr std::u32string_view kWrapper = U"VarCharValue\":";

bool IsInString(Cell cell) { return cell.opens_string() || cell.place() == JsonPlace::kInString; }

// Words and short numbers. In a value, letters follow digits.
bool MayFollowInName(const std::u16string& name, char32_t rune) {
  if (name.size() == Column::kMaxNameUnits || rune < U' ' || rune > 0xFFFF) return false;
  if (IsAsciiLetter(rune)) return name.empty() || !IsDigit(name.back());
  return IsDigit(rune) || rune >= 0xC0 || IsAmong(rune, U" _#.:'()/%$?&-");
}

// True if `marks` stand before `at`, with any blanks among them.
bool Follows(const Text& text, Offset at, std::u32string_view marks) {
  for (const Offset first = std::max<Offset>(at - kMaxIndentUnits, 0); at > first;) {
    const char32_t rune = text.at(--at).rune();
    if (rune <= U' ') continue;
    if (rune != marks.back()) return false;
    marks.remove_suffix(1);
    if (marks.empty()) return true;
  }
  return false;
}

}  // namespace

bool JsonRows::StartsList(const Text& text, Offset at) {
  return Follows(text, at, U"[") || Follows(text, at, U"olumns\":[{") ||
         Follows(text, at, kWrapper);
}

void JsonRows::Open(const Text& text, Offset at) {
  is_wrapped_ = Follows(text, at, kWrapper);
  is_described_ = is_wrapped_ || Follows(text, at, U"{");
  state_ = is_described_ ? State::kDescription : State::kNames;
  listed_.line.start = at;
  has_key_ = false;
  member_ = is_wrapped_ ? Member::kName : Member::kKey;
}

void JsonRows::Close() {
  state_ = State::kClosed;
  listed_ = {};
  name_.clear();
  described_.clear();
  header_ = nullptr;
}

CellEdge JsonRows::Read(Cell cell, Range character) {
  if (!IsInString(cell) && IsBlank(cell.rune())) return CellEdge::kNone;
  if (state_ == State::kRow) return ReadInRow(cell, character);
  const bool goes_on = state_ == State::kNames         ? ReadInNames(cell, character)
                       : state_ == State::kDescription ? ReadInDescription(cell)
                                                       : ReadBeforeRow(cell, character);
  if (!goes_on) Close();
  return CellEdge::kNone;
}

// A column that is an object with plain members, of which `name` is one.
bool JsonRows::ReadInDescription(Cell cell) {
  const char32_t rune = cell.rune();
  if (cell.opens_string()) return true;
  if (IsInString(cell) && !cell.closes_string()) {
    if (member_ != Member::kOther && MayFollowInName(name_, rune))
      name_ += static_cast<char16_t>(rune);
    return true;
  }
  if (cell.closes_string()) {
    if (member_ == Member::kName) described_ = name_;
    const bool names = is_wrapped_ || name_ == u"name" || name_ == u"Name";
    member_ = member_ == Member::kKey && names ? Member::kName : Member::kOther;
    name_.clear();
    return true;
  }
  if (rune == U',') member_ = Member::kKey;
  if (rune != U'}') return cell.place() != JsonPlace::kOutside && !IsAmong(rune, U"[{");
  listed_.columns.push_back(Column::Named(std::exchange(described_, {})));
  state_ = State::kNames;
  return listed_.columns.size() < kMaxColumns;
}

bool JsonRows::ReadInNames(Cell cell, Range character) {
  const char32_t rune = cell.rune();
  if (cell.opens_string()) return listed_.columns.size() < kMaxColumns;
  if (cell.closes_string()) {
    listed_.columns.push_back(Column::Named(std::exchange(name_, {})));
    return true;
  }
  if (IsInString(cell)) {
    if (!MayFollowInName(name_, rune)) return false;
    name_ += static_cast<char16_t>(rune);
    return true;
  }
  if (is_described_ && rune == U'{') {
    state_ = State::kDescription;
    member_ = Member::kKey;
    return true;
  }
  if (cell.place() == JsonPlace::kOutside || rune != U']') return rune == U',';
  // In a list of pairs, a label is the name of the value beside it.
  if (!is_described_ && listed_.columns.size() <= 2) listed_.columns[0].is_label = false;
  listed_.line.end = character.end;
  listed_.labels = labels_;
  header_ = std::make_shared<Header>(std::exchange(listed_, {}));
  state_ = State::kBeforeRows;
  return true;
}

bool JsonRows::ReadBeforeRow(Cell cell, Range character) {
  const char32_t rune = cell.rune();
  if (is_wrapped_ && (IsInString(cell) || rune != U'[')) {
    return IsInString(cell) || (cell.place() != JsonPlace::kOutside && IsAmong(rune, U"{},:"));
  }
  if (state_ == State::kIndex) {
    if (IsInString(cell)) return true;
    if (rune == U']') state_ = State::kBeforeRows;
    has_key_ = false;
    return cell.place() != JsonPlace::kOutside;
  }
  if (cell.opens_string()) return state_ == State::kBeforeRows && !std::exchange(has_key_, true);
  if (IsInString(cell)) {
    if (!cell.closes_string() && MayFollowInName(name_, rune)) name_ += static_cast<char16_t>(rune);
    return true;
  }
  if (cell.place() == JsonPlace::kOutside || rune != U'[') return rune == U',' || rune == U':';
  if (state_ == State::kBeforeRows && has_key_) {
    // pandas writes the rows' labels first.
    state_ = std::exchange(name_, {}) == u"index" ? State::kIndex : State::kBetweenRows;
    return true;
  }
  state_ = State::kRow;
  depth_ = 1;
  index_ = 0;
  StartCell(character.end);
  return true;
}

CellEdge JsonRows::ReadInRow(Cell cell, Range character) {
  const char32_t rune = cell.rune();
  const bool is_labelled = header_->IsLabel(index_);
  if (IsInString(cell) || IsDigit(rune)) {
    const bool is_value = is_wrapped_ ? has_key_ : depth_ == 1;
    const bool opens = is_value && !std::exchange(has_value_, true);
    return opens && is_labelled ? CellEdge::kOpens : CellEdge::kNone;
  }
  if (is_wrapped_) has_key_ = rune == U':';
  depth_ += IsAmong(rune, U"[{") ? 1 : IsAmong(rune, U"]}") ? -1 : 0;
  const CellEdge edge = is_labelled && has_value_ ? CellEdge::kCloses : CellEdge::kNone;
  if (cell.place() == JsonPlace::kOutside) {
    Close();
  } else if (depth_ == 0) {
    places_.Leave(character.start);
    state_ = State::kBetweenRows;
  } else if (depth_ == 1 && rune == U',') {
    ++index_;
    StartCell(character.end);
  } else {
    return CellEdge::kNone;
  }
  return edge;
}

void JsonRows::StartCell(Offset start) {
  places_.Enter(start, header_, index_);
  has_value_ = false;
}

}  // namespace commit_horizon
