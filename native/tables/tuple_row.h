// One row between brackets, as SQL writes it and as Python and Node print it.
#pragma once

#include <memory>

#include "tables/header.h"

namespace commit_horizon {

class TupleRow {
 public:
  // In UTF-16 units, for a cell or a name without quotes.
  static constexpr Offset kMaxItemUnits = 512;

  // `awaited` is what will close the open quote, or 0. True if the character opens or closes one.
  static bool FollowQuote(char32_t& awaited, char32_t rune) {
    if (awaited != 0 ? rune != awaited : !IsAmong(rune, U"'\"`")) return false;
    awaited = awaited == 0 ? rune : 0;
    return true;
  }

  explicit TupleRow(Places& places) : places_(places) {}

  // `start` is after the opening bracket.
  void Start(std::shared_ptr<const Header> header, Offset start);
  CellEdge Read(char32_t written, char32_t seen, Range character);
  // For a character at which the row breaks off.
  CellEdge edge_at_break() const {
    return header_->IsLabel(index_) ? CellEdge::kCloses : CellEdge::kNone;
  }

  bool has_ended() const { return depth_ == 0; }
  // The open one, or 0.
  char32_t quote() const { return quote_; }
  char32_t last() const { return last_; }
  // A row that has got no further by then is taken for cut off.
  Offset deadline() const { return deadline_; }

 private:
  void StartCell(Offset start);

  Places& places_;
  std::shared_ptr<const Header> header_;
  Offset deadline_ = 0;
  size_t index_ = 0;
  int depth_ = 0;
  char32_t quote_ = 0;
  char32_t last_ = 0;
  bool has_value_ = false;  // The current cell's value has begun.
};

}  // namespace commit_horizon
