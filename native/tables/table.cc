#include "tables/table.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"
#include "text/marked_text.h"

namespace commit_horizon {
namespace {

// In UTF-16 units.
constexpr Offset kMaxQuotedUnits = 4096;
constexpr Offset kMaxLookAheadUnits = 256;
constexpr int kMaxEmptyLines = 8;
constexpr int kMaxWordsInFirstCell = 6;
bool IsInRule(char32_t rune) { return IsAmong(rune, U"-=+:|.\u2026") || IsBoxDrawing(rune); }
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

// As `Key   Value`, where the first column has the names of the second.
bool HeadsPairs(const Header& header) {
  const std::u16string& last = header.columns.back().name;
  return last == u"Value" || last == u"value";
}

bool HasDigit(const Header& header) {
  return std::any_of(header.columns.begin(), header.columns.end(), [](const Column& column) {
    return std::any_of(column.name.begin(), column.name.end(), IsDigit);
  });
}

}  // namespace

bool Table::TakesGutter(Gutter gutter) const {
  if (!has_rows() || header_->gutter == gutter || empty_lines_ > 0) return true;
  // As `bat` puts a file's name over its lines.
  const bool is_caption = header_->columns.size() == 2 && header_->columns[0].name.empty();
  const bool is_unsure = !is_confirmed_ && IsAmong(header_->delimiter, U",;");
  return (is_caption || is_unsure) && !header_->HasLabel();
}

bool Table::LookAhead(const Text& text, Offset start, bool final) {
  const char32_t delimiter = header_->delimiter;
  const bool is_aligned = delimiter == Header::kAligned;
  const auto settle = [&](bool is_row) {
    row_.is_doubtful = false;
    if (!is_row) TakeForProse(start);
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
      words += cells == 1 && last > U' ' ? 1 : 0;
      if (is_spaced || words > kMaxWordsInFirstCell) return settle(false);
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
  if (!has_rows() || row_.is_prose) return CellEdge::kNone;
  const char32_t seen = text.at(at).rune();
  return header_->delimiter == Header::kAligned ? ReadAligned(seen, character)
                                                : ReadInRow(written, seen, character);
}

Offset Table::SkipInCell(const Text& text, Range range) {
  const char32_t delimiter = header_->delimiter;
  if (!row_.is_prose && (delimiter == Header::kAligned || row_.last == 0 || row_.is_rule))
    return range.start;
  const bool counts_spaces = empty_lines_ > 0 && !row_.is_prose;
  return text.Find(range, [&](Cell cell) {
    const char32_t rune = cell.rune();
    if (cell.is_ascii() && rune == U' ') return counts_spaces;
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
    // Markdown lets each line leave out its first pipe, whatever the header does. With no rule
    // under the header, such a pipe ends an empty cell, as SQLite prints it.
    if (delimiter == U'|' && row_.index == 0) {
      const bool header_has_border = header_->columns[0].name.empty();
      if (header_has_border && !row_.is_rule) ++row_.index;
      if (!header_has_border && is_ruled_ && character.start == line_.start())
        return CellEdge::kNone;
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
      TakeForProse(character.end);
    }
  }
  // The star of a comment may stand before the border.
  const bool is_margin =
      seen == U'*' && delimiter == U'|' && row_.index == 0 && header_->columns[0].name.empty();
  if (IsBlank(seen) || is_margin) return CellEdge::kNone;

  const char32_t before = std::exchange(row_.last, seen);
  if (written.rune() == U'"' && delimiter != U'|') {
    // A doubled quote closes the cell and opens it again.
    row_.is_quoted |= before == 0;
    const bool opens = row_.quote_start < 0 && row_.is_quoted && (before == 0 || before == U'"');
    row_.quote_start = opens ? character.start : -1;
  }
  row_.is_blank = false;
  // A rule may be quoted or commented out, and a value may start in the same way.
  const bool is_neutral = IsAmong(seen, U"\"#");
  row_.is_rule = row_.is_rule && (IsInRule(seen) || is_neutral);
  if (before == 0 && row_.values < 2) ++row_.values;
  row_.has_digit |= IsDigit(seen);
  // The dashes under a header are no value.
  const bool opens_value = before == 0 && (!row_.is_rule || is_confirmed_ || is_neutral);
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

void Table::EndLine(const Reading& text, Offset end, Offset next_line) {
  if (row_.quote_start >= 0 && end - row_.quote_start <= kMaxQuotedUnits) return;
  if (has_rows() && row_.is_blank && OutlastsEmptyLine()) {
    ++empty_lines_;
    follows_gap_ = true;
    return StartLine(next_line);
  }
  const auto is_row = [this] {
    if (row_.is_blank || row_.is_prose) return false;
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
    std::shared_ptr<Header> header = line_.Parse(text, end, labels_);
    if (header == nullptr) header = line_.ParseAsFirstRow(text, previous_line_, end);
    if (has_rows() && OutlastsStrayLine(header.get())) {
      ++empty_lines_;
      follows_gap_ = true;
    } else if (header != nullptr || has_rows()) {
      Begin(std::move(header), text);
    }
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

bool Table::OutlastsStrayLine(const Header* rival) const {
  if (header_->is_loose || row_.is_blank) return false;
  // A traceback's or a log's line may be divided too, but in another way.
  if (rival != nullptr &&
      !((rival->is_loose || rival->delimiter != header_->delimiter) && HasDigit(*rival) &&
        rival->delimiter != 0 && header_->HasLabel() && !rival->HasLabel())) {
    return false;
  }
  const bool may_go_on =
      header_->delimiter == U'|' ? empty_lines_ < kMaxEmptyLines : OutlastsEmptyLine();
  return may_go_on && ((is_confirmed_ && had_digit_) || header_->HasLabel());
}

void Table::TakeForProse(Offset offset) {
  row_.is_prose = true;
  row_.is_blank = false;
  places_.Leave(offset);
}

void Table::EndRow(const Reading& text, Offset end) {
  const bool is_aligned = header_->delimiter == Header::kAligned;
  const bool fits = is_aligned || row_.index + 1 == header_->columns.size();
  if (row_.is_rule) {
    // Under pipes, a rule makes the line above it the header for good.
    const bool is_drawn = is_aligned || header_->delimiter == U'|';
    is_ruled_ |= is_drawn && !is_confirmed_;
    // So it is no list of names either; see AlignedLine::Parse.
    if (is_aligned && !is_confirmed_ && !HeadsPairs(*header_))
      header_->columns[0].is_label = header_->has_label = std::nullopt;
    is_confirmed_ |= is_drawn && fits;
    follows_gap_ = !is_drawn;
    return;
  }
  const bool is_settled =
      is_confirmed_ && !follows_gap_ &&
      (row_.has_digit ? fits && !is_title_ : is_aligned || header_->delimiter == U'|');
  std::shared_ptr<Header> rival = is_settled ? nullptr : line_.Parse(text, end, labels_);
  // What was skipped as a gutter is this table's first cell.
  if (rival != nullptr && rival->gutter != Gutter::kNone && fits && !TakesGutter(rival->gutter))
    rival = nullptr;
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
    // An empty first name says that the table has a border.
    if (rival->columns[i].name.empty() || (i == 0 && name.empty())) continue;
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
    is_in_string_ = text.written().at(line_.start()).place() == JsonPlace::kInString;
    is_title_ = IsTitle(*header);
  }
  header_ = std::move(header);
}

void Table::Declare(std::shared_ptr<Header> header, Cell line_break, Offset next_line) {
  header_ = std::move(header);
  is_confirmed_ = true;
  is_ruled_ = had_digit_ = follows_gap_ = is_title_ = false;
  empty_lines_ = 0;
  is_in_string_ = line_break.place() == JsonPlace::kInString;
  // An open quote may have kept the line before from ending.
  line_ = HeaderLine(next_line);
  row_ = {};
  Enter(next_line);
}

void Table::StartLine(Offset start) {
  previous_line_ = line_.start();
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
  return offset > line_.start() && line_.MayBeHeader(text) ? line_.start() : offset;
}

size_t Table::memory() const { return places_.memory() + (has_rows() ? header_->memory() : 0); }

}  // namespace commit_horizon
