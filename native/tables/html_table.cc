#include "tables/html_table.h"

#include <algorithm>
#include <utility>

#include "text/characters.h"

namespace commit_horizon {
namespace {

constexpr size_t kMaxTagUnits = 128;

size_t SpanOf(std::u16string_view tag, std::u16string_view attribute) {
  size_t at = tag.find(attribute);
  if (at == tag.npos) return 1;
  at = tag.find_first_not_of(u"\"'", at + attribute.size());
  size_t span = 0;
  for (; at < tag.size() && IsDigit(tag[at]) && span < kMaxColumns; ++at) {
    span = span * 10 + (tag[at] - u'0');
  }
  return std::max<size_t>(span, 1);
}

}  // namespace

void HtmlTable::OpenAtTag(char32_t letter, Offset end) {
  is_open_ = true;
  // Prose names these tags too, and no other table opens before this one has closed.
  deadline_ = end + static_cast<Offset>(Column::kMaxNameUnits);
  if (letter != U'r') grid_.StartCell(letter == U'h', {}, end);
}

void HtmlTable::Open(std::u16string_view before, bool is_heading, Range range) {
  is_open_ = true;
  deadline_ = range.end + CellGrid::kMaxCellUnits;
  grid_.StartCell(is_heading, {}, range.start);
  // The name may stand inside other tags.
  while (before.ends_with(u'>') && before.rfind(u"</") == before.rfind(u'<') &&
         before.rfind(u'<') != before.npos) {
    before = before.substr(0, before.rfind(u'<'));
  }
  for (const char16_t unit : before.substr(before.rfind(u'>') + 1)) grid_.Spell(unit);
  grid_.EndCell(range.end);
}

void HtmlTable::Close(Offset offset) {
  grid_.Close(offset);
  is_open_ = is_in_tag_ = is_labelled_ = awaits_value_ = is_in_value_ = false;
}

CellEdge HtmlTable::Read(char32_t written, char32_t seen, Range character) {
  if (character.start > deadline_) {
    Close(character.start);
  } else if (written == U'<') {
    is_in_tag_ = true;
    tag_.clear();
    if (std::exchange(is_in_value_, false)) return CellEdge::kCloses;
  } else if (is_in_tag_ && written == U'>') {
    is_in_tag_ = false;
    EndTag(character.end);
  } else if (is_in_tag_) {
    if (tag_.size() < kMaxTagUnits)
      tag_ += static_cast<char16_t>(IsAsciiLetter(seen) ? seen | 0x20 : seen);
  } else if (grid_.is_in_cell() &&
             !(IsBlank(seen) && (grid_.text().empty() || seen == kInvisible))) {
    grid_.Spell(seen);
    // A brace starts a template's expression.
    if (!IsBlank(seen) && std::exchange(awaits_value_, false) && seen != U'{') {
      is_in_value_ = true;
      return CellEdge::kOpens;
    }
  }
  return CellEdge::kNone;
}

void HtmlTable::EndTag(Offset end) {
  const auto name = std::u16string_view(tag_).substr(0, tag_.find_first_of(u" \t\r\n"));
  if (name == u"td" || name == u"th") {
    const CellGrid::Span span{SpanOf(tag_, u"colspan="), SpanOf(tag_, u"rowspan=")};
    is_labelled_ = awaits_value_ = grid_.StartCell(name == u"th", span, end);
    deadline_ = end + CellGrid::kMaxCellUnits;
  } else if (name == u"/td" || name == u"/th") {
    grid_.EndCell(end);
    deadline_ = end + CellGrid::kMaxCellUnits;
  } else if (name == u"tr" || name == u"/tr" || name == u"/thead") {
    grid_.EndRow(end);
  } else if (name == u"table" && grid_.is_in_cell()) {
    grid_.Nest(end);
    is_labelled_ = awaits_value_ = false;
  } else if (name == u"table") {
    grid_.Clear(end);
  } else if (name == u"/table") {
    if (!grid_.Unnest(end)) Close(end);
  } else if (name == u"button" || name == u"/button") {
    awaits_value_ = is_labelled_ && name == u"/button";
  }
}

}  // namespace commit_horizon
