// A channel's text with its markup and its tables, and the two ways of reading it.
//
// Neither reading is enough alone. `536&#8209;22&#8209;8145` is a value only as seen, and the
// password in `app:a%20b@db` is whole only as written.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tables/inline_tables.h"
#include "tables/table.h"
#include "text/line_prefix.h"
#include "text/markup.h"
#include "text/survey.h"
#include "text/text.h"

namespace commit_horizon {

// A place where the two readings part.
struct Mark {
  Offset start;
  Cell seen;
  Cut cut;
  // Guards see other text before it: the label over its cell, or the lead of a diff's line.
  bool is_labelled;

  Offset end() const { return start + seen.units(); }
};

class MarkedText {
 public:
  // `labels` may be null, and then no header is a label.
  explicit MarkedText(Labels* labels) : table_(labels) {}

  // Unfinished markup waits for the next call.
  void Append(std::u16string_view units) {
    text_.Append(units);
    MarkUp(Wait::kForAll);
  }
  // The same for Survey::kMaxUnits at most, and quicker. May empty the engine's cache.
  void AppendLong(std::u16string_view units);
  bool takes_plain() const {
    return text_.takes_plain() && end_ == text_.end() && !table_.has_rows() && !reads_each();
  }
  bool is_at_line_start() const { return end_ == line_start_; }
  // True if `units` start a line in a way that AppendPlain must not take.
  bool MayOpenLine(std::u16string_view units) const {
    return is_at_line_start() && (previous_.MayGoOnWith(Fold(units[0])) || IsWatched(units));
  }
  // As Text::AppendPlain. If it has read a line feed, the caller must call EndPlainLine next.
  template <Look kLook, typename Accept>
  size_t AppendPlain(std::u16string_view units, Accept accept) {
    const size_t read = text_.AppendPlain<kLook>(units, accept, line_kinds_);
    end_ = text_.end();
    return read;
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
    MarkUp(Wait::kForNothing);
  }
  // Stops waiting at the start of a line. Unfinished markup still waits.
  void Hurry() { MarkUp(Wait::kForMarkup); }
  bool IsCrowded(size_t count) const { return text_.IsCrowded(count); }
  // Allows text before `offset` to be dropped, which must be Markup::kMaxUnits before end().
  void Forget(Offset offset);
  void Reset();

  const Text& written() const { return text_; }
  // Null outside a table's columns. Valid until the text changes.
  const Place* PlaceOf(Offset offset) const {
    const Place* const place = inline_ != nullptr ? inline_->PlaceOf(offset) : nullptr;
    return place != nullptr ? place : table_.places().At(offset);
  }
  // Null unless a changed line of a diff has its lead there.
  const std::u16string* LeadAt(Offset offset) const;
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
  // The range has no mark but those that only give a cell its label.
  bool ReadsAlike(Range range) const;
  size_t memory() const;

 private:
  // A longer run of invisible text reads as a space, so that a guard never looks far ahead.
  static constexpr Offset kMaxInvisibleUnits = 256;
  // Enough for `insert`.
  static constexpr Offset kWatchedUnits = 6;

  enum class Wait : uint8_t { kForAll, kForMarkup, kForNothing };

  // A changed line of a diff reads on from the unchanged text before it.
  struct Lead {
    Offset start;
    std::u16string text;
  };
  struct Leads {
    std::u16string unchanged;  // Before the latest removed lines.
    std::vector<Lead> list;    // Ascending.
  };

  bool reads_each() const {
    return end_ < watched_to_ || (inline_ != nullptr && inline_->is_open());
  }
  bool IsWatched(std::u16string_view start) const {
    const char32_t first = Fold(start[0]);
    const bool is_marker = ((first - u'+') & ~2) == 0;  // Or a minus.
    return ((first == u'i') | (first == u'c') | (follows_indented_ & is_marker)) &&
           StartsWatched(start);
  }
  bool StartsWatched(std::u16string_view start) const;
  InlineTables& Inline();
  size_t PassDullLines(Survey& survey, std::u16string_view units, size_t index);
  const Mark* SeekMark(Offset offset) const;
  void MarkUp(Wait wait);
  bool WouldBreakCell(Markup markup) const;
  void Read(Offset start);
  // Returns false if that depends on text to come.
  bool OpenLine(bool final);
  void HidePrefix();
  bool NotePassedPrefix(bool final);
  bool NotePrefix(Offset end, bool final);
  void KeepUnchanged(Offset now);
  void EndLine(Offset end);
  void StartLine(Offset start);
  void Add(Markup markup);
  // The mark of the character that was read last. It gets one if it has none.
  Mark& MarkLast(Offset start);

  Offset end_ = 0;
  Offset line_start_ = 0;
  Offset watched_to_ = 0;  // Up to here each character is read, though it is plain.
  // The kinds that the current line may hold. Without a delimiter it is not searched for cells.
  uint8_t line_kinds_ = 0;
  bool is_line_open_ = false;  // Its start has been looked at.
  bool follows_return_ = false;
  bool has_prefix_ = false;  // `prefix_` is known.
  // Whether lines start with a space, as a diff's unchanged lines do.
  bool is_indented_ = false;
  bool is_outer_indented_ = false;
  bool follows_indented_ = false;
  bool has_strings_ = false;  // The written line has JSON strings, and its prefix is `outer_`.
  bool is_mail_ = false;      // It has had quoted-printable, so `=3D` is no guess any more.
  LinePrefix outer_;
  LinePrefix prefix_;
  LinePrefix previous_;
  std::unique_ptr<InlineTables> inline_;
  std::unique_ptr<Leads> leads_;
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
