// Follows the tuples and lists that Python and Node print for a table. The first has the names.
#pragma once

#include <memory>
#include <string>

#include "tables/tuple_row.h"

namespace commit_horizon {

class PrintedRows {
 public:
  PrintedRows(Labels* labels, Places& places) : labels_(labels), places_(places), row_(places) {}

  // The bracket of a printed row whose first cell starts with the quote at `at`, or 0.
  static char32_t BracketBefore(const Text& text, Offset at);

  bool is_open() const { return state_ != State::kClosed; }
  bool is_in_list() const { return state_ == State::kNames || state_ == State::kRow; }
  // After reading such a quote.
  void Open(char32_t bracket, Offset quote);
  void Close(Offset offset);
  CellEdge Read(char32_t written, char32_t seen, Range character);
  size_t memory() const { return header_ != nullptr ? header_->memory() : 0; }

 private:
  enum class State : uint8_t { kClosed, kNames, kBetweenRows, kRow };

  void ReadInNames(char32_t rune, Range character);
  void ReadBetweenRows(char32_t rune, Range character);
  CellEdge ReadInRow(char32_t written, char32_t seen, Range character);
  void AwaitRow(Offset end);

  Labels* labels_;
  Places& places_;
  TupleRow row_;
  std::shared_ptr<Header> header_;
  std::u16string name_;
  Offset deadline_ = 0;  // A table that has got no further by then has ended.
  State state_ = State::kClosed;
  char32_t bracket_ = 0;
  char32_t quote_ = 0;       // Of the name that is being read.
  bool awaits_row_ = false;  // After a blank or a comma.
  bool is_in_line_ = false;  // The latest row's line has not ended.
};

}  // namespace commit_horizon
