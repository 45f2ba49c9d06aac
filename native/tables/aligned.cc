#include "tables/aligned.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"
#include "text/marked_text.h"

namespace commit_horizon {
namespace {

constexpr int kMaxWidth = 400;
constexpr int kMaxNameWidth = 40;
constexpr int kMaxWords = 4;
constexpr Offset kFirstGapUnits = 45;

bool StartsName(char32_t rune) {
  return IsAsciiLetter(rune) || rune == U'_' || rune == U'#' || rune == U'%' ||
         (rune >= 0xC0 && (rune < 0x2000 || (rune >= 0x3040 && rune < 0xD800)));
}
bool IsInName(char32_t rune) {
  return StartsName(rune) || (rune >= U'-' && rune <= U'9') || rune == U'(' || rune == U')';
}

// The gap after a labelled cell is seen as a line feed.
char32_t RuneAt(const Reading& text, Offset at) {
  return text.written().at(at).rune() == U' ' ? U' ' : text.at(at).rune();
}

bool IsInCapitals(const Column& column) {
  return std::none_of(column.name.begin(), column.name.end(),
                      [](char16_t unit) { return unit >= u'a' && unit <= u'z'; });
}

// `password   string` is the first of a list of names, each with its type or its meaning.
bool MayListNames(const std::vector<Column>& columns) {
  const auto capitals = std::count_if(columns.begin(), columns.end(), IsInCapitals);
  // An account is neither a type nor a meaning.
  constexpr std::u16string_view kAccounts[] = {u"user", u"username", u"login", u"email",
                                               u"account"};
  return columns.size() == 2 && capitals < 2 &&
         std::find(std::begin(kAccounts), std::end(kAccounts), columns[1].name) ==
             std::end(kAccounts);
}

}  // namespace

bool AlignedLine::Check(const Reading& text, Offset to, bool is_whole) {
  if (!is_possible_) return false;
  // Most lines fail here, with no look at each character.
  if (!has_gap_) {
    const Offset start = text.written().Skip<kSpaces>(checked_to_);
    // Two spaces at the end of a line are no gap.
    const Offset end = std::min(start + kFirstGapUnits, to - 2);
    if (start - checked_to_ > kMaxWidth) return is_possible_ = false;
    if (!is_whole && end < start + kFirstGapUnits) return true;
    has_gap_ = is_possible_ = text.written().HasGap({start, end});
  }
  for (; is_possible_ && checked_to_ < to; checked_to_ += text.at(checked_to_).units()) {
    const char32_t rune = RuneAt(text, checked_to_);
    if (rune == kInvisible) continue;
    if (rune == U' ') {
      spaces_ = spaces_ == 0 ? 1 : 2;
    } else if (spaces_ == 2) {
      is_possible_ = StartsName(rune);
      name_width_ = words_ = 1;
      spaces_ = 0;
    } else {
      name_width_ += 1 + spaces_;
      words_ += std::exchange(spaces_, 0);
      is_possible_ = IsInName(rune) && name_width_ <= kMaxNameWidth && words_ <= kMaxWords;
    }
    is_possible_ = is_possible_ && ++width_ <= kMaxWidth;
  }
  return is_possible_;
}

std::shared_ptr<Header> AlignedLine::Parse(const Reading& text, Range line, Labels* labels) {
  if (!Check(text, line.end, true)) return nullptr;
  std::vector<Column> columns;
  uint16_t width = 0;
  for (Offset at = line.start; at < line.end; at += text.at(at).units()) {
    const char32_t rune = RuneAt(text, at);
    if (rune == kInvisible) continue;
    if (rune != U' ') {
      if (columns.empty() || width > columns.back().end + 1)
        columns.push_back({{}, std::nullopt, width, width});
      Column& column = columns.back();
      if (width > column.end) column.name += u' ';
      column.name += static_cast<char16_t>(rune);
      column.end = width + 1;
    }
    ++width;
  }
  if (columns.size() < 2) return nullptr;
  // Some writers put two spaces after a sentence.
  const auto ends_sentence = [](const Column& column) {
    return column.name.back() == u'.' && column.name.size() - column.name.rfind(u' ') > 5;
  };
  if (std::any_of(columns.begin(), columns.end(), ends_sentence)) return nullptr;

  auto header = std::make_shared<Header>();
  header->delimiter = Header::kAligned;
  header->line = line;
  header->columns = std::move(columns);
  header->labels = labels;
  if (MayListNames(header->columns)) header->columns[0].is_label = false;
  return header;
}

AlignedRow::Step AlignedRow::Read(const Header& header, bool is_space, bool is_ruled,
                                  size_t& index) {
  const uint32_t at = width_++;
  if (is_space) return ++spaces_ == 2 && has_cell_ ? Step::kEndsCell : Step::kNone;
  const uint32_t spaces = std::exchange(spaces_, 0);
  follows_one_space_ = spaces == 1;
  const std::vector<Column>& columns = header.columns;
  if (has_cell_ && spaces < 2) {
    if (spaces == 0 || index + 1 >= columns.size()) return Step::kNone;
    // One space is a gap only where a column must begin. An indented header keeps to the right.
    const bool keeps_right = is_ruled || columns[0].start > 0;
    const bool is_gap = (keeps_right && at == columns[index + 1].start) ||
                        (!is_ruled && keeps_right && at == columns[index].end + 1U);
    if (!is_gap) return Step::kNone;
  }
  if (!std::exchange(has_cell_, true)) starts_outside_ = at < columns[0].start;
  while (index + 1 < columns.size() && columns[index].end <= at) ++index;
  return Step::kStartsCell;
}

std::shared_ptr<Header> AlignedRow::CutAtRule(const Header& header) const {
  if (!follows_one_space_) return nullptr;
  const uint32_t at = width_ - 1;
  const auto holds = [at](const Column& column) {
    return column.start < at && at < column.end && column.name[at - column.start - 1] == u' ';
  };
  const auto found = std::find_if(header.columns.begin(), header.columns.end(), holds);
  if (found == header.columns.end()) return nullptr;
  auto cut = std::make_shared<Header>(header);
  const auto first = cut->columns.begin() + (found - header.columns.begin());
  Column second{first->name.substr(at - first->start), std::nullopt, static_cast<uint16_t>(at),
                first->end};
  first->name.resize(at - first->start - 1);
  first->end = static_cast<uint16_t>(at - 1);
  first->is_label = cut->has_label = std::nullopt;
  cut->columns.insert(first + 1, std::move(second));
  return cut;
}

}  // namespace commit_horizon
