#include "tables/header_line.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"
#include "text/marked_text.h"

namespace commit_horizon {
namespace {

// In the order of `delimiters_`. Where two are as frequent, the earlier is the delimiter.
constexpr std::u32string_view kDelimiters = U"|,;\t";
constexpr size_t kPipes = 0;
constexpr size_t kTabs = 3;

// In UTF-16 units. Prose seldom has pipes or tabs, so cells between them may be long.
constexpr Offset kMaxHeaderUnits = 8192;
constexpr Offset kMaxWideCellUnits = 256;
constexpr Offset kMaxLooseCellUnits = 32;
// A heading and the number under it must fit in the text that is always kept.
constexpr Offset kMaxHeadingUnits = Markup::kMaxUnits;

bool IsDelimiter(Cell cell) { return IsAmong(AsDelimiter(cell), kDelimiters); }

Column ReadColumn(const Reading& text, Range cell) {
  std::u16string name;
  text.AppendUtf16(cell, name);
  return Column::Named(std::move(name));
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
  Offset at = text.Skip<kSpaces>(start);
  const char32_t first = rune_at(at);
  if (first == U'#') return rune_at(at + 1) == U'#';
  if (IsDigit(first)) at = text.Skip<kDigits>(at);
  const bool is_bullet = IsDigit(first) ? rune_at(at) == U'.' : first == U'-' || first == U'*';
  // A table in a comment has a star before its border.
  return is_bullet && rune_at(at + 1) == U' ' && rune_at(at + 2) != U'|';
}

// Commas and spaces also make lists of arguments and of variables.
bool IsCode(const Text& text, Range line) {
  int depth = 0;
  const auto gives_away = [&depth](Cell cell) {
    const char32_t rune = cell.rune();
    depth += rune == U'(' ? 1 : rune == U')' ? -1 : 0;
    return rune == U'=' || (rune == U',' && depth != 0);
  };
  return text.FindAmong<'=', ',', '(', ')'>(line, gives_away) < line.end || depth != 0;
}

bool MayBeHeaderText(const Text& text, Range line) {
  return EndsLikeHeader(text, line) && !IsListItem(text, line.start);
}

// The line is short enough to have a heading, and is one number.
bool IsNumberRow(const Reading& text, Range line) {
  constexpr int kLeastDigits = 5;
  if (line.end - line.start < kLeastDigits) return false;
  // Nearly all lines fail here, each for another reason.
  const bool is_short = line.end - line.start <= kMaxHeadingUnits;
  const bool starts = IsInNumber(text.at(line.start).rune());
  const bool ends = IsInNumber(text.at(line.end - 1).rune());
  const bool nears_end = IsInNumber(text.at(line.end - 2).rune());
  if (!(is_short & starts & ends & nears_end)) return false;
  int digits = 0;
  for (Offset at = line.start; at < line.end; at += text.at(at).units()) {
    if (!IsInNumber(text.at(at).rune())) return false;
    digits += IsDigit(text.at(at).rune()) ? 1 : 0;
  }
  return digits >= kLeastDigits;
}

}  // namespace

bool HeaderLine::MayStartTable(const Reading& text, Range line, bool is_divided) {
  if (IsNumberRow(text, line)) return true;
  if (!is_divided || !MayBeHeaderText(text.written(), line)) return false;
  HeaderLine own(line.start);
  return own.FindDelimiter(text, line.end) != 0 || own.aligned_.Check(text, line.end, true);
}

bool HeaderLine::MayBeHeader(const Reading& text) {
  Check(text, text.end(), false);
  return aligned_.Check(text, text.end(), false) || is_possible_;
}

void HeaderLine::Check(const Reading& text, Offset to, bool is_whole) {
  Offset at = checked_to_;
  const auto is_wide = [this] { return delimiters_[kPipes] + delimiters_[kTabs] > 0; };
  const auto cell_limit = [&] {
    return is_wide() ? kMaxWideCellUnits : is_loose_ ? kMaxLooseCellUnits : kMaxCellUnits;
  };
  while (is_possible_ && at < to) {
    // Stops at the next delimiter, or where the cell becomes too long.
    const Offset limit = cell_start_ + cell_limit() + 1;
    at = text.written().FindAmong<'|', ',', ';', '\t'>({at, std::min(to, limit)}, IsDelimiter);
    if (at == std::min(to, limit)) {
      is_possible_ = at < limit;
      break;
    }
    const size_t kind = kDelimiters.find(AsDelimiter(text.written().at(at)));
    if (text.at(at).units() == 0) {
      ++at;
      continue;
    }
    const bool is_comma = kind != kPipes && kind != kTabs;
    // What follows a comma decides, so the comma waits for it.
    const Offset next = at + text.written().at(at).units();
    if (is_comma && next == to && !is_whole) break;
    // Tabs that indent the line separate nothing.
    has_text_ = has_text_ || kind != kTabs || at > cell_start_;
    is_loose_ = is_loose_ || (is_comma && text.written().at(next).rune() == U' ');
    if (has_text_) ++delimiters_[kind];
    is_possible_ = at - cell_start_ <= cell_limit() && at - start_ < kMaxHeaderUnits;
    cell_start_ = at = next;
  }
  checked_to_ = at;
}

std::shared_ptr<Header> HeaderLine::Parse(const Reading& text, Offset end, Labels* labels) {
  if (!is_possible_ && !aligned_.is_possible()) return nullptr;
  if (!MayBeHeaderText(text.written(), {start_, end})) return nullptr;
  const char32_t delimiter = FindDelimiter(text, end);
  std::shared_ptr<Header> header =
      delimiter != 0 ? ParseDelimited(text, end, delimiter, labels) : nullptr;
  if (header == nullptr) header = aligned_.Parse(text, {start_, end}, labels);
  if (header != nullptr) header->gutter = gutter_;
  return header;
}

char32_t HeaderLine::FindDelimiter(const Reading& text, Offset end) {
  if (!is_possible_ || (!has_text_ && checked_to_ >= end)) return 0;
  Check(text, end, true);
  const auto most = std::max_element(delimiters_.begin(), delimiters_.end());
  if (!is_possible_ || *most == 0) return 0;
  const char32_t delimiter = kDelimiters[most - delimiters_.begin()];
  const char32_t last = text.RuneBefore(end);
  // In code, pipes join types and conditions.
  if (delimiter == U'|' && IsAmong(last, U",;(")) return 0;
  if (IsLoose(delimiter) && (IsAmong(last, U".?,;[(") || IsCode(text.written(), {start_, end})))
    return 0;
  return *most == 1 && last == delimiter ? 0 : delimiter;
}

std::shared_ptr<Header> HeaderLine::ParseDelimited(const Reading& text, Offset end,
                                                   char32_t delimiter, Labels* labels) const {
  auto header = std::make_shared<Header>();
  header->delimiter = delimiter;
  header->is_loose = IsLoose(delimiter);
  header->columns.reserve(1 + *std::max_element(delimiters_.begin(), delimiters_.end()));
  header->line = {start_, end};
  Offset cell_start = start_;
  bool is_quoted = false;
  for (Offset at = start_; at < end; at += text.at(at).units()) {
    const char32_t rune = AsDelimiter(text.written().at(at));
    // An odd quote is the start of a string in code, and the table is inside it.
    if (rune == U'"' && delimiter != U'|') is_quoted = !is_quoted && at <= cell_start + 1;
    if (rune != delimiter || is_quoted) continue;
    header->columns.push_back(ReadColumn(text, {cell_start, at}));
    cell_start = at + text.at(at).units();
  }
  header->columns.push_back(ReadColumn(text, {cell_start, end}));
  if (header->columns.size() < 2) return nullptr;
  header->labels = labels;
  return header;
}

// One column has no delimiter to tell it by, so it is known by its first row, which is a number.
std::shared_ptr<Header> HeaderLine::ParseAsFirstRow(const Reading& text, Offset previous_line,
                                                    Offset end) const {
  if (previous_line == start_ || end - previous_line > kMaxHeadingUnits ||
      !IsNumberRow(text, {start_, end}))
    return nullptr;
  auto header = std::make_shared<Header>();
  header->gutter = gutter_;
  header->columns.push_back(ReadColumn(text, {previous_line, start_}));
  return header;
}

}  // namespace commit_horizon
