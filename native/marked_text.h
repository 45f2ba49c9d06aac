// A channel's text with its markup and its tables, and the two ways of reading it.
//
// Neither reading is enough alone. `536&#8209;22&#8209;8145` is a value only as seen, and the
// password in `app:a%20b@db` is whole only as written.
#pragma once

#include <string>
#include <vector>

#include "markup.h"
#include "table.h"
#include "text.h"

namespace commit_horizon {

// A place where the two readings part.
struct Mark {
  Offset start;
  Cell seen;
  Cut cut;
  bool is_labelled;  // The first character of a table cell whose header is a label.

  Offset end() const { return start + seen.units(); }
};

class MarkedText {
 public:
  // `labels` may be null, and then no header is a label.
  explicit MarkedText(Labels* labels) : table_(labels) {}

  // Unfinished markup waits for the next call.
  void Append(std::u16string_view units) {
    text_.Append(units);
    MarkUp(false);
  }
  // The same, and quicker if there is much. May empty the engine's cache.
  void AppendLong(std::u16string_view units);
  bool takes_plain() const {
    return text_.takes_plain() && end_ == text_.end() && !table_.has_rows();
  }
  // As Text::AppendPlain. If it has read a line feed, the caller must call EndPlainLine next.
  template <typename Accept>
  size_t AppendPlain(std::u16string_view units, Accept accept) {
    const size_t read = text_.AppendPlain(units, accept, line_kinds_);
    end_ = text_.end();
    return read;
  }
  // True for most of what lies outside ASCII: one unit that is seen as it is written.
  static bool IsPlainWide(char16_t unit) {
    return unit >= 0x80 && !IsHighSurrogate(unit) && Fold(unit) == unit && !MayBeUnusual(unit) &&
           !IsBoxDrawing(unit);
  }
  void AppendPlainWide(char16_t unit) {
    text_.AppendPlain(unit);
    ++end_;
  }
  bool is_at_line_feed() const { return (line_kinds_ & kEndsLine) != 0; }
  // May empty the engine's cache.
  void EndPlainLine();
  // Takes what is waiting as it stands.
  void Flush() {
    text_.Flush();
    MarkUp(true);
  }
  bool IsCrowded(size_t count) const { return text_.IsCrowded(count); }
  // Allows text before `offset` to be dropped, which must be Markup::kMaxUnits before end().
  void Forget(Offset offset);
  void Reset();

  const Text& written() const { return text_; }
  const Table& table() const { return table_; }
  // Markup is known up to here.
  Offset end() const { return end_; }
  // The first mark that ends after `offset`, or null. Valid until the text changes.
  const Mark* MarkFrom(Offset offset) const {
    return marks_.empty() || marks_.back().end() <= offset ? nullptr : SeekMark(offset);
  }
  // The mark that has the unit at `offset`, or null. That unit must not have been forgotten.
  const Mark* MarkAt(Offset offset) const {
    return offset < end_ && text_.at(offset).is_marked() ? SeekMark(offset) : nullptr;
  }
  // The mark that `offset` would cut in two, or null.
  const Mark* MarkAround(Offset offset) const {
    const Mark* const mark = offset < text_.begin() ? MarkFrom(offset) : MarkAt(offset);
    return mark != nullptr && mark->start < offset ? mark : nullptr;
  }
  size_t memory() const {
    return text_.memory() + marks_.capacity() * sizeof(Mark) + table_.memory();
  }

 private:
  // A longer run of invisible text reads as a space, so that a guard never looks far ahead.
  static constexpr Offset kMaxInvisibleUnits = 256;

  const Mark* SeekMark(Offset offset) const;
  void MarkUp(bool final);
  void Add(Markup markup);

  Offset end_ = 0;
  // The kinds that the current line may hold. Without a delimiter it is not searched for cells.
  uint8_t line_kinds_ = 0;
  Table table_;
  Text text_;
  std::vector<Mark> marks_;  // Ascending.
  mutable size_t latest_mark_ = 0;
  Range invisible_{};  // The latest run.
};

// One reading of the text, up to an end. A cell of invisible text has the rune kInvisible.
class Reading {
 public:
  enum Kind : uint8_t { kAsWritten, kAsSeen };

  Reading(const MarkedText& text, Kind kind) : text_(&text), end_(text.end()), kind_(kind) {}

  Offset end() const { return end_; }
  void set_end(Offset end) { end_ = end; }
  const Text& written() const { return text_->written(); }
  Cell at(Offset offset) const {
    const Cell cell = written().at(offset);
    if (!cell.is_marked() || kind_ == kAsWritten) return cell;
    const Mark& mark = *text_->MarkFrom(offset);
    return mark.start == offset ? mark.seen : Cell();
  }
  // The nearest visible character, or kInvisible if there is none close by.
  char32_t RuneBefore(Offset offset) const;
  char32_t RuneFrom(Offset offset) const;
  // Appends the characters that start in the range.
  void AppendUtf16(Range range, std::u16string& out) const;

 private:
  const MarkedText* text_;
  Offset end_;
  Kind kind_;
};

}  // namespace commit_horizon
