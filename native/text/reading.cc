#include <algorithm>

#include "text/marked_text.h"

namespace commit_horizon {

char32_t Reading::RuneBefore(Offset offset) const {
  // A fixed reach, so that the answer does not depend on what has been dropped.
  const Offset first = std::max(offset - Markup::kMaxUnits, text_->written().begin());
  while (--offset >= first) {
    const Cell cell = at(offset);
    if (cell.units() > 0 && cell.rune() != kInvisible) return cell.rune();
  }
  return kInvisible;
}

char32_t Reading::RuneFrom(Offset offset) const {
  while (offset < end_ && at(offset).rune() == kInvisible) offset += at(offset).units();
  return offset < end_ ? at(offset).rune() : kInvisible;
}

void Reading::AppendUtf16(Range range, std::u16string& out) const {
  if (range.start >= range.end) return;
  // No character is longer than it is written, and the last may reach one unit past the range.
  const size_t before = out.size();
  out.resize(before + static_cast<size_t>(range.end - range.start) + 1);
  char16_t* next = out.data() + before;
  const Cell* const cells = written().cells_from(range.start);
  // Most text is one unit a cell, and a loop without branches takes several at a time.
  const auto count = static_cast<size_t>(range.end - range.start);
  uint32_t others = 0;
  for (size_t i = 0; i < count; ++i) {
    next[i] = static_cast<char16_t>(cells[i].rune());
    others |= cells[i].units() ^ 1;
  }
  // A table has such marks at the edges of its labelled cells.
  for (const Mark* mark = kind_ == kAsSeen ? text_->MarkFrom(range.start) : nullptr;
       others == 0 && mark != nullptr && mark->start < range.end;
       mark = text_->MarkFrom(mark->end())) {
    others = mark->seen.units() != 1 || mark->seen.rune() >= 0x10000 ? 1 : 0;
    if (others == 0) next[mark->start - range.start] = static_cast<char16_t>(mark->seen.rune());
  }
  if (others == 0) return out.pop_back();
  for (Offset offset = range.start; offset < range.end; ++offset) {
    Cell cell = cells[offset - range.start];
    if (cell.is_marked()) cell = at(offset);
    const char32_t rune = cell.rune();
    if (cell.units() == 0 || rune == kInvisible) continue;
    if (rune >= 0x10000) *next++ = static_cast<char16_t>(0xD800 + ((rune - 0x10000) >> 10));
    *next++ = static_cast<char16_t>(rune >= 0x10000 ? 0xDC00 + (rune & 0x3FF) : rune);
  }
  out.resize(static_cast<size_t>(next - out.data()));
}

}  // namespace commit_horizon
