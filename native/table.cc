#include "table.h"

#include <algorithm>
#include <utility>

#include "characters.h"
#include "marked_text.h"
#include "near_search.h"

namespace commit_horizon {
namespace {

// In the order of Line::delimiters. Where two are as frequent, the earlier is the delimiter.
constexpr std::u32string_view kDelimiters = U"|,;\t";
constexpr size_t kPipes = 0;
constexpr size_t kTabs = 3;

// All in UTF-16 units. Prose seldom has pipes or tabs, so cells between them may be long.
constexpr Offset kMaxHeaderUnits = 8192;
constexpr Offset kMaxWideCellUnits = 256;
constexpr Offset kMaxLooseCellUnits = 32;
constexpr Offset kMaxQuotedUnits = 4096;
// A heading and the number under it must fit in the text that is always kept.
constexpr Offset kMaxHeadingUnits = Markup::kMaxUnits;

// Box drawing has pipes of its own.
constexpr std::u32string_view kBoxPipes = U"\u2502\u2503\u2551";

char32_t AsDelimiter(Cell written) {
  const char32_t rune = written.rune();
  return rune >= 0x80 && IsAmong(rune, kBoxPipes) ? U'|' : rune;
}

// One lookup, because the start of every line is searched.
constexpr std::array<bool, 0x400> kDelimiterEnds = [] {
  std::array<bool, 0x400> ends{};
  for (const std::u32string_view set : {kDelimiters, kBoxPipes}) {
    for (const char32_t rune : set) ends[rune % ends.size()] = true;
  }
  return ends;
}();
constexpr auto kMayBeDelimiter = [](Cell cell) {
  return kDelimiterEnds[cell.rune() % kDelimiterEnds.size()];
};

bool IsBlank(char32_t rune) { return rune <= U' ' || rune == kInvisible; }
bool IsInRule(char32_t rune) { return IsAmong(rune, U"-=+:|.\u2026") || IsBoxDrawing(rune); }
bool IsInNumber(char32_t rune) {
  return IsDigit(rune) || IsBlank(rune) || (rune < U'0' && IsAmong(rune, U"-+()./\""));
}

void KeepEnd(std::u16string& name) {
  if (name.size() > Column::kMaxNameUnits) name.erase(0, name.size() - Column::kMaxNameUnits);
}

Column ReadColumn(const Reading& text, Range cell) {
  Column column;
  std::u16string& name = column.name;
  text.AppendUtf16(cell, name);
  constexpr std::u16string_view kAround = u" \t\r\"'*`:";
  name.erase(name.find_last_not_of(kAround) + 1);
  name.erase(0, name.find_first_not_of(kAround));
  KeepEnd(name);
  return column;
}

// Most lines of prose and code are known by their end. A header may end in `No.` or `Tel.`.
bool EndsLikeHeader(const Reading& text, Range line) {
  constexpr Offset kAbbreviationUnits = 4;
  if (line.start < line.end && text.written().at(line.end - 1).rune() == U'\r') --line.end;
  if (line.start == line.end) return false;
  const char32_t last = text.written().at(line.end - 1).rune();
  if (last != U'.') return last != U':' && last != U'{' && last != U'}' && last != U'!';
  const Range word{line.end - 1 - kAbbreviationUnits, line.end - 1};
  const auto is_capital = [](Cell cell) { return cell.rune() >= U'A' && cell.rune() <= U'Z'; };
  return word.start >= line.start && text.written().Find(word, is_capital) < word.end;
}

// Commas and spaces also make lists of arguments and of variables.
bool IsCode(const Text& text, Range line) {
  int depth = 0;
  const auto gives_away = [&depth](Cell cell) {
    const char32_t rune = cell.rune();
    depth += rune == U'(' ? 1 : rune == U')' ? -1 : 0;
    return rune == U'=' || (rune == U',' && depth != 0);
  };
  return text.Find(line, gives_away) < line.end || depth != 0;
}

}  // namespace

Table::Role Table::Read(const Reading& text, Offset at) {
  const Cell written = text.written().at(at);
  const Range character{at, at + text.at(at).units()};
  // A table in a JSON string begins and ends with the string.
  if (has_rows() ? is_in_string_ && written.closes_string() : written.opens_string()) {
    header_ = nullptr;
    StartLine(character.end);
    return Role::kNone;
  }
  if (row_.quote_start >= 0 && at - row_.quote_start > kMaxQuotedUnits) row_.quote_start = -1;
  if (written.rune() == U'\n' && row_.quote_start < 0) {
    EndLine(text, character.start, character.end);
    return Role::kNone;
  }
  return has_rows() ? ReadInRow(written, text.at(at).rune(), character) : Role::kNone;
}

Offset Table::SkipInCell(const Text& text, Range range) {
  const char32_t delimiter = header_->delimiter;
  if (delimiter == 0 || row_.last == 0 || row_.is_rule) return range.start;
  return text.Find(range, [&](Cell cell) {
    const char32_t rune = cell.rune();
    if (cell.is_ascii() && rune == U' ') return false;
    if (!cell.is_ascii() || rune < U' ' || rune == U'"' || rune == delimiter ||
        MayStartMarkup(rune))
      return true;
    row_.last = rune;
    row_.has_digit |= IsDigit(rune);
    return false;
  });
}

Table::Role Table::ReadInRow(Cell written, char32_t seen, Range character) {
  const char32_t delimiter = header_->delimiter;
  const auto is_labelled = [this] {
    return row_.index < header_->columns.size() && header_->columns[row_.index].is_label;
  };
  if (delimiter == 0 && !IsInNumber(seen)) {
    header_ = nullptr;
    row_ = {};
    Enter(character.start);
    return Role::kNone;
  }
  if (delimiter != 0 && AsDelimiter(written) == delimiter && row_.quote_start < 0) {
    const bool closes = is_labelled() && row_.last != 0;
    // Markdown lets each line leave out its first pipe, whatever the header does.
    if (delimiter == U'|' && row_.index == 0) {
      const bool header_has_border = header_->columns[0].name.empty();
      if (header_has_border && !row_.is_rule) ++row_.index;
      if (!header_has_border && character.start == line_.start) return Role::kNone;
    }
    ++row_.index;
    row_.last = 0;
    row_.is_quoted = row_.is_blank = false;
    Enter(character.end);
    return closes ? Role::kClosesLabelledCell : Role::kNone;
  }
  if (IsBlank(seen)) return Role::kNone;

  const char32_t before = std::exchange(row_.last, seen);
  if (written.rune() == U'"' && delimiter != U'|') {
    // A doubled quote closes the cell and opens it again.
    row_.is_quoted |= before == 0;
    const bool opens = row_.quote_start < 0 && row_.is_quoted && (before == 0 || before == U'"');
    row_.quote_start = opens ? character.start : -1;
  }
  row_.is_blank = false;
  row_.is_rule = row_.is_rule && IsInRule(seen);
  row_.has_digit |= IsDigit(seen);
  // The dashes under a header are no value.
  const bool opens_value = before == 0 && !(row_.is_rule && !is_confirmed_);
  return opens_value && is_labelled() ? Role::kOpensLabelledCell : Role::kNone;
}

void Table::Check(const Reading& text, Offset to, bool is_whole) {
  Line& line = line_;
  Offset at = line.checked_to;
  const auto is_wide = [&line] { return line.delimiters[kPipes] + line.delimiters[kTabs] > 0; };
  const auto cell_limit = [&] {
    return is_wide() ? kMaxWideCellUnits : line.is_loose ? kMaxLooseCellUnits : kMaxCellUnits;
  };
  while (line.is_possible && at < to) {
    // Stops at the next delimiter, or where the cell becomes too long.
    const Offset limit = line.cell_start + cell_limit() + 1;
    at = text.written().Find({at, std::min(to, limit)}, kMayBeDelimiter);
    if (at == std::min(to, limit)) {
      line.is_possible = at < limit;
      break;
    }
    const size_t kind = kDelimiters.find(AsDelimiter(text.written().at(at)));
    if (kind == kDelimiters.npos || text.at(at).units() == 0) {
      ++at;
      continue;
    }
    const bool is_comma = kind != kPipes && kind != kTabs;
    // What follows a comma decides, so the comma waits for it.
    const Offset next = at + text.written().at(at).units();
    if (is_comma && next == to && !is_whole) break;
    // Tabs that indent the line separate nothing.
    line.has_text = line.has_text || kind != kTabs || at > line.cell_start;
    line.is_loose = line.is_loose || (is_comma && text.written().at(next).rune() == U' ');
    if (line.has_text) ++line.delimiters[kind];
    line.is_possible = at - line.cell_start <= cell_limit() && at - line.start < kMaxHeaderUnits;
    line.cell_start = at = next;
  }
  line.checked_to = at;
}

std::shared_ptr<Header> Table::ParseHeader(const Reading& text, Offset end) {
  if (!line_.is_possible || !EndsLikeHeader(text, {line_.start, end})) return nullptr;
  Check(text, end, true);
  const auto most = std::max_element(line_.delimiters.begin(), line_.delimiters.end());
  if (!line_.is_possible || *most == 0) return nullptr;
  const char32_t delimiter = kDelimiters[most - line_.delimiters.begin()];
  const bool is_loose = line_.is_loose && IsAmong(delimiter, U",;");
  const char32_t last = text.RuneBefore(text.RuneBefore(end) == U'\r' ? end - 1 : end);
  if (is_loose && (IsAmong(last, U".?,;[(") || IsCode(text.written(), {line_.start, end})))
    return nullptr;
  if (*most == 1 && last == delimiter) return nullptr;

  auto header = std::make_shared<Header>(Header{delimiter, is_loose, {line_.start, end}, {}});
  Offset cell_start = line_.start;
  bool is_quoted = false;
  for (Offset at = line_.start; at < end; at += text.at(at).units()) {
    const char32_t rune = AsDelimiter(text.written().at(at));
    // An odd quote is the start of a string in code, and the table is inside it.
    if (rune == U'"' && delimiter != U'|') is_quoted = !is_quoted && at <= cell_start + 1;
    if (rune != delimiter || is_quoted) continue;
    header->columns.push_back(ReadColumn(text, {cell_start, at}));
    cell_start = at + text.at(at).units();
  }
  header->columns.push_back(ReadColumn(text, {cell_start, end}));
  return header->columns.size() > 1 ? header : nullptr;
}

// One column has no delimiter to tell it by, so it is known by its first row, which is a number.
std::shared_ptr<Header> Table::ParseHeading(const Reading& text, Offset end) const {
  constexpr int kLeastDigits = 5;
  if (previous_line_ == line_.start) return nullptr;
  int digits = 0;
  for (Offset at = line_.start; at < end; at += text.at(at).units()) {
    if (!IsInNumber(text.at(at).rune())) return nullptr;
    digits += IsDigit(text.at(at).rune()) ? 1 : 0;
  }
  if (digits < kLeastDigits) return nullptr;
  auto header = std::make_shared<Header>();
  header->columns.push_back(ReadColumn(text, {previous_line_, line_.start}));
  return header;
}

void Table::EndLine(const Reading& text, Offset end, Offset next_line) {
  if (!has_rows() || row_.is_blank ||
      (!row_.is_rule && row_.index == 0 && header_->delimiter != 0)) {
    const bool may_have_cells = line_.is_possible && (line_.has_text || line_.checked_to < end);
    std::shared_ptr<Header> header = may_have_cells ? ParseHeader(text, end) : nullptr;
    if (header == nullptr && end - previous_line_ <= kMaxHeadingUnits && line_.start < end &&
        IsInNumber(text.at(line_.start).rune()) && IsInNumber(text.at(end - 1).rune())) {
      header = ParseHeading(text, end);
    }
    if (header != nullptr || has_rows()) Begin(std::move(header), text);
  } else {
    const bool fits = row_.index + 1 == header_->columns.size();
    const bool is_settled =
        row_.is_rule || row_.has_digit || (is_confirmed_ && header_->delimiter == U'|');
    if (std::shared_ptr<Header> rival = is_settled ? nullptr : ParseHeader(text, end)) {
      Reconsider(std::move(rival), fits, text);
    } else {
      is_confirmed_ |= fits;
    }
  }
  StartLine(next_line);
}

// A row without digits may be the true header, under a title or under another table.
void Table::Reconsider(std::shared_ptr<Header> rival, bool fits, const Reading& text) {
  if ((!is_confirmed_ && !fits) || (header_->is_loose && !rival->is_loose)) {
    return Begin(std::move(rival), text);
  }
  // Either line may be, so both are context, on a line each. Labels stay those of the first.
  if (header_->columns.size() > 2 * rival->columns.size()) return;  // Copying must stay linear.
  auto both = std::make_shared<Header>(*header_);
  both->columns.resize(std::max(both->columns.size(), rival->columns.size()));
  for (size_t i = 0; i < rival->columns.size(); ++i) {
    std::u16string& name = both->columns[i].name;
    name = rival->columns[i].name + u'\n' + name.substr(name.rfind(u'\n') + 1);
    KeepEnd(name);
  }
  header_ = std::move(both);
  is_confirmed_ = true;
}

void Table::Begin(std::shared_ptr<Header> header, const Reading& text) {
  is_confirmed_ = false;
  if (header != nullptr) {
    is_in_string_ = text.written().at(line_.start).place() == JsonPlace::kInString;
    for (Column& column : header->columns) {
      column.is_label = header->delimiter != 0 && labels_ != nullptr && !column.name.empty() &&
                        labels_->IsLabel(column.name);
    }
  }
  header_ = std::move(header);
}

void Table::StartLine(Offset start) {
  previous_line_ = line_.start;
  line_ = Line();
  line_.start = line_.checked_to = line_.cell_start = start;
  row_ = {};
  Enter(start);
}

void Table::Enter(Offset start) {
  if (has_rows() && row_.index < header_->columns.size()) {
    places_.push_back({start, header_, row_.index});
  } else if (!places_.empty() && places_.back().header != nullptr) {
    places_.push_back({start, nullptr, 0});
  }
}

Offset Table::FirstNeeded(const Reading& text, Offset offset) {
  if (offset <= line_.start) return offset;
  Check(text, text.end(), false);
  return line_.is_possible ? line_.start : offset;
}

const Place* Table::PlaceOf(Offset offset) const {
  const auto after = NearPartitionPoint(
      places_, latest_place_, [offset](const Place& each) { return each.start <= offset; });
  return after != places_.begin() && after[-1].header != nullptr ? &after[-1] : nullptr;
}

void Table::Forget(Offset offset) {
  if (places_.empty()) return;
  const Place* const current = PlaceOf(offset);
  std::erase_if(places_, [from = current != nullptr ? current->start : offset + 1](
                             const Place& each) { return each.start < from; });
  if (places_.size() * 8 < places_.capacity()) places_.shrink_to_fit();
}

size_t Table::memory() const {
  const size_t names = has_rows() ? header_->columns.capacity() : 0;
  // Each place may keep a column of an earlier header alive.
  return places_.capacity() * sizeof(Place) +
         (names + places_.size()) * (sizeof(Column) + Column::kMaxNameUnits);
}

}  // namespace commit_horizon
