#include "table.h"

#include <algorithm>
#include <utility>

#include "characters.h"
#include "marked_text.h"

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
constexpr Offset kMaxLookAheadUnits = 256;
constexpr int kMaxEmptyLines = 8;
constexpr int kMaxWordsInFirstCell = 6;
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

bool IsInRule(char32_t rune) { return IsAmong(rune, U"-=+:|.\u2026") || IsBoxDrawing(rune); }
bool IsInNumber(char32_t rune) {
  return IsDigit(rune) || IsBlank(rune) || (rune < U'0' && IsAmong(rune, U"-+()./\""));
}

Column ReadColumn(const Reading& text, Range cell) {
  std::u16string name;
  text.AppendUtf16(cell, name);
  return Column::Named(std::move(name));
}

// A spreadsheet pads a title, or the names of groups of columns, to the width of the table.
bool IsTitle(const Header& header) {
  const std::vector<Column>& columns = header.columns;
  if (header.delimiter == U'|') return false;
  const auto repeats = [](const Column& left, const Column& right) {
    return right.name.empty() || right.name == left.name;
  };
  return std::adjacent_find(columns.begin(), columns.end(), repeats) != columns.end() &&
         !header.HasLabel();
}

bool HasNumber(const Header& header) {
  return std::any_of(header.columns.begin(), header.columns.end(), [](const Column& column) {
    return IsDigit(column.name[0]) || column.name.find(u'@') != column.name.npos;
  });
}

bool HasDigit(const Header& header) {
  return std::any_of(header.columns.begin(), header.columns.end(), [](const Column& column) {
    return std::any_of(column.name.begin(), column.name.end(), IsDigit);
  });
}

// Most lines of prose and code are known by their end. A header may end in `No.` or `Tel.`.
bool EndsLikeHeader(const Text& text, Range line) {
  constexpr Offset kAbbreviationUnits = 4;
  // Markdown breaks a line with two spaces.
  for (int spaces = 0; spaces < 2 && line.start < line.end; ++spaces) {
    if (text.at(line.end - 1).rune() != U' ') break;
    --line.end;
  }
  if (line.start == line.end) return false;
  const char32_t last = text.at(line.end - 1).rune();
  if (last != U'.')
    return last != U':' && last != U'{' && last != U'}' && last != U'!' && last != U'\u3002';
  const Range word{line.end - 1 - kAbbreviationUnits, line.end - 1};
  const auto is_capital = [](Cell cell) { return cell.rune() >= U'A' && cell.rune() <= U'Z'; };
  return word.start >= line.start && text.Find(word, is_capital) < word.end;
}

// Or a Markdown heading. The line must have ended.
bool IsListItem(const Text& text, Offset start) {
  const auto rune_at = [&text](Offset at) { return text.at(at).rune(); };
  Offset at = text.Skip<u' ', u' '>(start);
  const char32_t first = rune_at(at);
  if (first == U'#') return rune_at(at + 1) == U'#';
  if (IsDigit(first)) at = text.Skip<u'0', u'9'>(at);
  const bool is_bullet = IsDigit(first) ? rune_at(at) == U'.' : first == U'-' || first == U'*';
  return is_bullet && rune_at(at + 1) == U' ';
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

bool Table::MayStartWith(const Text& text, Range line, bool is_divided) {
  return (IsInNumber(text.at(line.end - 1).rune()) && IsInNumber(text.at(line.start).rune())) ||
         (is_divided && EndsLikeHeader(text, line) && !IsListItem(text, line.start));
}

bool Table::takes_gutter() const {
  return !has_rows() || header_->is_prefixed ||
         (!is_confirmed_ && !header_->HasLabel() && IsAmong(header_->delimiter, U",;"));
}

bool Table::LookAhead(const Text& text, Offset start, bool final) {
  const char32_t delimiter = header_->delimiter;
  const bool is_aligned = delimiter == Header::kAligned;
  const auto settle = [&](bool is_row) {
    row_.is_doubtful = false;
    row_.is_prose = !is_row;
    if (!is_row) places_.Leave(start);
    if (!is_row && empty_lines_ > 0) Leave(start);
    return true;
  };
  if (EndsLine(text.at(start).rune()) ||
      !(empty_lines_ > 0 ? header_->HasLabel() : header_->IsLabel(0))) {
    return settle(true);
  }
  size_t cells = 1;
  int words = 1;
  bool has_digit = false;
  bool is_quoted = false;
  bool has_text = false;
  int spaces = 0;
  char32_t last = 0;
  for (Offset at = start; at < text.end() || !final; at += text.at(at).units()) {
    if (at == text.end()) return false;
    if (at - start > kMaxLookAheadUnits) return settle(true);
    const char32_t rune = AsDelimiter(text.at(at));
    if ((EndsLine(rune) && !is_quoted) || text.at(at).closes_string()) break;
    has_digit |= IsDigit(rune);
    is_quoted ^= rune == U'"' && (is_quoted || last == 0 || last == delimiter || last == U'"');
    if (!is_quoted && rune == delimiter && (!is_aligned || last == U' ')) {
      if (empty_lines_ == 0) return settle(true);
      cells += is_aligned ? 0 : 1;
    } else if (!is_quoted && rune == U' ') {
      const bool is_spaced = last == delimiter && IsAmong(delimiter, U",;") && !header_->is_loose;
      if (is_spaced || (cells == 1 && ++words > kMaxWordsInFirstCell)) return settle(false);
    }
    if (is_aligned && rune != U' ' && spaces > 1 && has_text) ++cells;
    spaces = rune == U' ' ? spaces + 1 : 0;
    has_text |= rune != U' ' && rune != delimiter && rune != U'"';
    last = rune;
  }
  if (!has_text) return settle(true);
  // Words alone, after rows with digits, are the header of another table.
  const bool fits = cells == header_->columns.size();
  const bool is_short = cells > 1 && cells < header_->columns.size() && !header_->is_loose;
  if (is_aligned) return settle(fits && has_digit);
  return settle(has_digit ? fits || is_short : fits && !had_digit_);
}

CellEdge Table::Read(const Reading& text, Offset at) {
  const Cell written = text.written().at(at);
  const Range character{at, at + text.at(at).units()};
  // A table in a JSON string begins and ends with the string.
  if (has_rows() ? is_in_string_ && written.closes_string() : written.opens_string()) {
    header_ = nullptr;
    StartLine(character.end);
    return CellEdge::kNone;
  }
  if (row_.quote_start >= 0 && at - row_.quote_start > kMaxQuotedUnits) row_.quote_start = -1;
  if (!has_rows()) return CellEdge::kNone;
  const char32_t seen = text.at(at).rune();
  return header_->delimiter == Header::kAligned ? ReadAligned(seen, character)
                                                : ReadInRow(written, seen, character);
}

Offset Table::SkipInCell(const Text& text, Range range) {
  const char32_t delimiter = header_->delimiter;
  if (delimiter == Header::kAligned || row_.last == 0 || row_.is_rule || empty_lines_ > 0)
    return range.start;
  return text.Find(range, [&](Cell cell) {
    const char32_t rune = cell.rune();
    if (cell.is_ascii() && rune == U' ') return false;
    if (!cell.is_ascii() || rune < U' ' || rune == U'"' || rune == delimiter ||
        kAsciiKinds[rune] >= kStartsMarkup || (delimiter == 0 && !IsInNumber(rune)))
      return true;
    row_.last = rune;
    row_.has_digit |= IsDigit(rune);
    return false;
  });
}

CellEdge Table::ReadInRow(Cell written, char32_t seen, Range character) {
  const char32_t delimiter = header_->delimiter;
  if (delimiter == 0 && !IsInNumber(seen)) {
    Leave(character.start);
    return CellEdge::kNone;
  }
  if (delimiter != 0 && AsDelimiter(written) == delimiter && row_.quote_start < 0) {
    const bool closes = row_.last != 0 && is_labelled();
    // Markdown lets each line leave out its first pipe, whatever the header does.
    if (delimiter == U'|' && row_.index == 0) {
      const bool header_has_border = header_->columns[0].name.empty();
      if (header_has_border && !row_.is_rule) ++row_.index;
      if (!header_has_border && character.start == line_.start) return CellEdge::kNone;
    }
    ++row_.index;
    row_.last = 0;
    row_.is_quoted = row_.is_blank = false;
    Enter(character.end);
    return closes ? CellEdge::kCloses : CellEdge::kNone;
  }
  if (seen == U' ' && empty_lines_ > 0 && !header_->HasLabel() && row_.quote_start < 0) {
    // Without a label nothing waits for the line, so prose is known by its spaces.
    if (row_.index == 0 && row_.last != 0) places_.Leave(character.end);
    if (row_.index == 0 ? ++row_.spaces == kMaxWordsInFirstCell
                        : row_.last == 0 && IsAmong(delimiter, U",;")) {
      Leave(character.end);
    }
  }
  if (IsBlank(seen)) return CellEdge::kNone;

  const char32_t before = std::exchange(row_.last, seen);
  if (written.rune() == U'"' && delimiter != U'|') {
    // A doubled quote closes the cell and opens it again.
    row_.is_quoted |= before == 0;
    const bool opens = row_.quote_start < 0 && row_.is_quoted && (before == 0 || before == U'"');
    row_.quote_start = opens ? character.start : -1;
  }
  row_.is_blank = false;
  row_.is_rule = row_.is_rule && (IsInRule(seen) || seen == U'"');
  if (before == 0 && row_.values < 2) ++row_.values;
  row_.has_digit |= IsDigit(seen);
  // The dashes under a header are no value.
  const bool opens_value = before == 0 && (!row_.is_rule || is_confirmed_ || seen == U'"');
  return opens_value && is_labelled() ? CellEdge::kOpens : CellEdge::kNone;
}

CellEdge Table::ReadAligned(char32_t seen, Range character) {
  if (seen == kInvisible) return CellEdge::kNone;
  const AlignedRow::Step step = row_.aligned.Read(*header_, IsBlank(seen), is_ruled_, row_.index);
  if (step == AlignedRow::Step::kEndsCell && is_labelled()) return CellEdge::kCloses;
  if (IsBlank(seen)) return CellEdge::kNone;
  row_.last = seen;
  row_.is_blank = false;
  row_.is_rule = row_.is_rule && IsInRule(seen);
  row_.has_digit |= IsDigit(seen);
  if (row_.is_rule && !is_confirmed_) {
    if (std::shared_ptr<Header> cut = row_.aligned.CutAtRule(*header_)) header_ = std::move(cut);
    return CellEdge::kNone;
  }
  if (step != AlignedRow::Step::kStartsCell) return CellEdge::kNone;
  if (row_.values < 2) ++row_.values;
  Enter(character.start);
  return is_labelled() ? CellEdge::kOpens : CellEdge::kNone;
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

inline std::shared_ptr<Header> Table::ParseHeader(const Reading& text, Offset end) {
  if (!line_.is_possible && !line_.aligned.is_possible()) return nullptr;
  if (!EndsLikeHeader(text.written(), {line_.start, end}) ||
      IsListItem(text.written(), line_.start))
    return nullptr;
  std::shared_ptr<Header> header = may_be_delimited(end) ? ParseDelimited(text, end) : nullptr;
  if (header == nullptr && line_.aligned.is_possible())
    header = line_.aligned.Parse(text, {line_.start, end}, labels_);
  if (header != nullptr) header->is_prefixed = line_.is_prefixed;
  return header;
}

std::shared_ptr<Header> Table::ParseDelimited(const Reading& text, Offset end) {
  Check(text, end, true);
  const auto most = std::max_element(line_.delimiters.begin(), line_.delimiters.end());
  if (!line_.is_possible || *most == 0) return nullptr;
  const char32_t delimiter = kDelimiters[most - line_.delimiters.begin()];
  const bool is_loose = line_.is_loose && IsAmong(delimiter, U",;");
  const char32_t last = text.RuneBefore(end);
  if (is_loose && (IsAmong(last, U".?,;[(") || IsCode(text.written(), {line_.start, end})))
    return nullptr;
  if (*most == 1 && last == delimiter) return nullptr;

  auto header = std::make_shared<Header>();
  header->delimiter = delimiter;
  header->is_loose = is_loose;
  header->line = {line_.start, end};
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
  if (header->columns.size() < 2) return nullptr;
  header->labels = labels_;
  return header;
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
  header->is_prefixed = line_.is_prefixed;
  header->columns.push_back(ReadColumn(text, {previous_line_, line_.start}));
  return header;
}

void Table::EndLine(const Reading& text, Offset end, Offset next_line) {
  if (row_.quote_start >= 0 && end - row_.quote_start <= kMaxQuotedUnits) return;
  if (has_rows() && row_.is_blank && OutlastsEmptyLine()) {
    ++empty_lines_;
    follows_gap_ = true;
    return StartLine(next_line);
  }
  const auto is_row = [this] {
    if (row_.is_blank) return false;
    if (row_.is_rule || header_->delimiter == 0) return true;
    // Pandas prints the name of its index on a line of its own.
    if (header_->delimiter == Header::kAligned) {
      return row_.values > 1 || (!is_confirmed_ && row_.aligned.has_only_index());
    }
    return row_.index > 0 && (empty_lines_ == 0 || row_.index < header_->columns.size());
  };
  if (has_rows() && is_row()) {
    EndRow(text, end);
  } else {
    std::shared_ptr<Header> header = ParseHeader(text, end);
    if (header == nullptr && end - previous_line_ <= kMaxHeadingUnits && line_.start < end &&
        IsInNumber(text.at(line_.start).rune()) && IsInNumber(text.at(end - 1).rune())) {
      header = ParseHeading(text, end);
    }
    if (header != nullptr || has_rows()) Begin(std::move(header), text);
  }
  StartLine(next_line);
}

// Saved files have empty rows. Tables that are drawn with pipes, and lists in prose, end at one.
bool Table::OutlastsEmptyLine() const {
  const char32_t delimiter = header_->delimiter;
  if (delimiter == 0 || empty_lines_ == kMaxEmptyLines) return false;
  if (delimiter == Header::kAligned) return is_confirmed_ && header_->HasLabel();
  if (delimiter == U'|' && (is_ruled_ || header_->columns[0].name.empty())) return false;
  if (header_->is_loose) return is_confirmed_ && had_digit_ && header_->HasLabel();
  const auto is_code = [](const Column& column) {
    return column.name.find_first_of(u";={<[") != column.name.npos;
  };
  return is_confirmed_ || std::none_of(header_->columns.begin(), header_->columns.end(), is_code);
}

void Table::EndRow(const Reading& text, Offset end) {
  const bool is_aligned = header_->delimiter == Header::kAligned;
  const bool fits = is_aligned || row_.index + 1 == header_->columns.size();
  if (row_.is_rule) {
    // Under pipes, a rule makes the line above it the header for good.
    const bool is_drawn = is_aligned || header_->delimiter == U'|';
    is_ruled_ |= is_drawn && !is_confirmed_;
    is_confirmed_ |= is_drawn && fits;
    follows_gap_ = !is_drawn;
    return;
  }
  const bool is_settled =
      is_confirmed_ && !follows_gap_ &&
      (row_.has_digit ? fits && !is_title_ : is_aligned || header_->delimiter == U'|');
  std::shared_ptr<Header> rival = is_settled ? nullptr : ParseHeader(text, end);
  // What was skipped as a gutter is this table's first cell.
  if (rival != nullptr && rival->is_prefixed && fits && !takes_gutter()) rival = nullptr;
  had_digit_ = row_.has_digit;
  if (rival != nullptr) {
    Reconsider(std::move(rival), fits, text);
  } else {
    is_confirmed_ |= fits;
  }
  empty_lines_ = 0;
  follows_gap_ = false;
}

// A row of words may be the true header, under a title or under another table.
void Table::Reconsider(std::shared_ptr<Header> rival, bool fits, const Reading& text) {
  const bool is_worded = !HasDigit(*rival);
  const bool is_aligned =
      header_->delimiter == Header::kAligned || rival->delimiter == Header::kAligned;
  const bool is_wider = rival->columns.size() > header_->columns.size();
  if ((!is_confirmed_ || is_title_ || is_wider || follows_gap_) && !HasNumber(*rival) &&
      rival->HasLabel() && (is_worded || !header_->HasLabel())) {
    // In a narrow table or a first column, a label is as often the name of the value beside it.
    const bool is_second =
        !is_confirmed_ && !header_->HasLabel() && rival->columns.size() > 2 &&
        std::any_of(rival->columns.begin() + 1, rival->columns.end(),
                    [](const Column& column) { return column.is_label == true; });
    if (is_title_ || is_second || (follows_gap_ && !fits) ||
        ((is_wider || follows_gap_) && !header_->HasLabel())) {
      return Begin(std::move(rival), text);
    }
  }
  if (!is_worded || is_aligned) {
    is_confirmed_ |= fits;
    return;
  }
  if (((!is_confirmed_ || empty_lines_ > 0) && !fits) || (header_->is_loose && !rival->is_loose)) {
    return Begin(std::move(rival), text);
  }
  // Either line may be, so both are context, on a line each. Labels stay those of the first.
  if (header_->columns.size() > 2 * rival->columns.size()) return;  // Copying must stay linear.
  const bool has_label = header_->HasLabel();
  auto both = std::make_shared<Header>(*header_);
  both->columns.resize(std::max(both->columns.size(), rival->columns.size()));
  for (size_t i = 0; i < rival->columns.size(); ++i) {
    both->columns[i].is_label = has_label && header_->IsLabel(i);
    std::u16string& name = both->columns[i].name;
    name = rival->columns[i].name + u'\n' + name.substr(name.rfind(u'\n') + 1);
    if (name.size() > Column::kMaxNameUnits) name.erase(0, name.size() - Column::kMaxNameUnits);
  }
  header_ = std::move(both);
  is_confirmed_ = true;
}

void Table::Begin(std::shared_ptr<Header> header, const Reading& text) {
  is_confirmed_ = is_ruled_ = had_digit_ = follows_gap_ = false;
  empty_lines_ = 0;
  if (header != nullptr) {
    is_in_string_ = text.written().at(line_.start).place() == JsonPlace::kInString;
    is_title_ = IsTitle(*header);
  }
  header_ = std::move(header);
}

void Table::Declare(std::shared_ptr<Header> header, Cell line_break) {
  header_ = std::move(header);
  is_confirmed_ = true;
  is_ruled_ = had_digit_ = follows_gap_ = is_title_ = false;
  empty_lines_ = 0;
  is_in_string_ = line_break.place() == JsonPlace::kInString;
  row_ = {};
  Enter(line_.start);
}

void Table::StartLine(Offset start) {
  previous_line_ = line_.start;
  std::construct_at(&line_, start);
  std::construct_at(&row_);
  row_.is_doubtful = has_rows();
  Enter(start);
}

void Table::Leave(Offset offset) {
  header_ = nullptr;
  row_ = {};
  places_.Leave(offset);
}

inline void Table::Enter(Offset start) {
  if (row_.is_prose) return;
  places_.Enter(start, header_, row_.index);
}

Offset Table::FirstNeeded(const Reading& text, Offset offset) {
  if (offset <= line_.start) return offset;
  Check(text, text.end(), false);
  return line_.aligned.Check(text, text.end(), false) || line_.is_possible ? line_.start : offset;
}

size_t Table::memory() const { return places_.memory() + (has_rows() ? header_->memory() : 0); }

}  // namespace commit_horizon
