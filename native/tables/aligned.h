// Tables whose columns are lined up with spaces, as kubectl, `column -t` and pandas print them.
#pragma once

#include <memory>

#include "tables/header.h"

namespace commit_horizon {

class Reading;

// Whether a line is a few short names with wide gaps. It is worked out late, a stretch at a time.
class AlignedLine {
 public:
  explicit AlignedLine(Offset start = 0) : checked_to_(start) {}

  // True while the line up to `to` may be the start of a header.
  bool Check(const Reading& text, Offset to, bool is_whole);
  bool is_possible() const { return is_possible_; }
  // Null if the line is no header.
  std::shared_ptr<Header> Parse(const Reading& text, Range line, Labels* labels);

 private:
  Offset checked_to_;
  uint16_t width_ = 0;
  uint8_t name_width_ = 0;
  uint8_t words_ = 0;   // In the current name.
  uint8_t spaces_ = 2;  // Just before, up to the two that make a gap.
  bool has_gap_ = false;
  bool is_possible_ = true;
};

// A value belongs to the first name that ends after the value starts, whichever side it keeps to.
class AlignedRow {
 public:
  enum class Step : uint8_t { kNone, kStartsCell, kEndsCell };

  // `is_ruled` says that dashes have marked the columns, which may then be one space apart.
  Step Read(const Header& header, bool is_space, bool is_ruled, size_t& index);
  // The header with a name cut in two where the last character read starts a run of dashes, or
  // null.
  std::shared_ptr<Header> CutAtRule(const Header& header) const;
  // Its one value starts left of the first name, and blanks fill the row.
  bool has_only_index() const { return starts_outside_ && spaces_ > 1; }

 private:
  uint32_t width_ = 0;  // In characters.
  uint32_t spaces_ = 0;
  bool has_cell_ = false;
  bool starts_outside_ = false;
  bool follows_one_space_ = false;
};

}  // namespace commit_horizon
