// Tells whether a line is a table's header. That is worked out late, a stretch at a time.
//
// A line of short cells is taken for one. A wrong guess costs little: a header matters only if it
// names a value.
#pragma once

#include <array>
#include <memory>

#include "tables/aligned.h"
#include "tables/header.h"

namespace commit_horizon {

class Reading;

// Box drawing has pipes of its own.
inline constexpr std::u32string_view kBoxPipes = U"\u2502\u2503\u2506\u2551";

inline char32_t AsDelimiter(Cell written) {
  const char32_t rune = written.rune();
  return rune >= 0x80 && IsAmong(rune, kBoxPipes) ? U'|' : rune;
}

constexpr bool IsInNumber(char32_t rune) {
  constexpr uint64_t kBelow64 = [] {
    uint64_t bits = (uint64_t{2} << U' ') - 1;
    for (const char32_t each : std::u32string_view(U"0123456789-+()./\""))
      bits |= uint64_t{1} << each;
    return bits;
  }();
  return ((rune < 64) & kBelow64 >> rune % 64 & 1) != 0 || rune == kInvisible;
}

class HeaderLine {
 public:
  explicit HeaderLine(Offset start = 0, Gutter gutter = Gutter::kNone)
      : start_(start), checked_to_(start), cell_start_(start), aligned_(start), gutter_(gutter) {}

  // False if no table starts with the line, which has ended. Without `is_divided` it has one cell.
  static bool MayStartTable(const Reading& text, Range line, bool is_divided);

  Offset start() const { return start_; }
  // Spares the search of a line that is known to have no delimiter before `offset`.
  void SkipUndelimited(Offset offset) {
    checked_to_ = offset;
    is_possible_ = offset - start_ <= kMaxCellUnits;
  }
  // For the line at the end of the text, which may go on.
  bool MayBeHeader(const Reading& text);
  // Null if the line that ends at `end` is none.
  std::shared_ptr<Header> Parse(const Reading& text, Offset end, Labels* labels);
  // The line before as the header of one column, or null.
  std::shared_ptr<Header> ParseAsFirstRow(const Reading& text, Offset previous_line,
                                          Offset end) const;

 private:
  static constexpr Offset kMaxCellUnits = 64;

  void Check(const Reading& text, Offset to, bool is_whole);
  // 0 if the line that ends at `end` is no header with a delimiter.
  char32_t FindDelimiter(const Reading& text, Offset end);
  bool IsLoose(char32_t delimiter) const { return is_loose_ && IsAmong(delimiter, U",;"); }
  std::shared_ptr<Header> ParseDelimited(const Reading& text, Offset end, char32_t delimiter,
                                         Labels* labels) const;

  Offset start_;
  Offset checked_to_;
  Offset cell_start_;
  AlignedLine aligned_;
  Gutter gutter_;
  std::array<uint16_t, 4> delimiters_{};  // How many of each kind follow some text.
  bool is_possible_ = true;
  bool has_text_ = false;
  bool is_loose_ = false;
};

}  // namespace commit_horizon
