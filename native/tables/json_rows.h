// Follows a table that is written as JSON lists: one of names, and then the rows, either straight
// after it or in the next member. Parsed JSON has wider rules, in src/json/labels.ts.
#pragma once

#include <memory>
#include <string>

#include "tables/header.h"

namespace commit_horizon {

class JsonRows {
 public:
  JsonRows(Labels* labels, Places& places) : labels_(labels), places_(places) {}

  // True if the quote at `at` starts the first item of a list.
  static bool StartsList(const Text& text, Offset at);

  bool is_open() const { return state_ != State::kClosed; }
  // Call before reading such a quote.
  void Open(Offset at);
  // If this closes the table, the caller leaves its place.
  CellEdge Read(Cell cell, Range character);
  size_t memory() const { return listed_.memory() + (header_ != nullptr ? header_->memory() : 0); }

 private:
  enum class State : uint8_t { kClosed, kNames, kBeforeRows, kBetweenRows, kRow };

  // Each returns false if the table ends there.
  bool ReadInNames(Cell cell, Range character);
  bool ReadBeforeRow(Cell cell, Range character);
  CellEdge ReadInRow(Cell cell, Range character);
  void StartCell(Offset start);
  void Close();

  Labels* labels_;
  Places& places_;
  State state_ = State::kClosed;
  bool has_key_ = false;    // One stands between the names and the rows.
  bool has_value_ = false;  // The current cell's value has begun.
  int64_t depth_ = 0;
  size_t index_ = 0;
  std::u16string name_;
  Header listed_;  // While its names are read.
  std::shared_ptr<const Header> header_;
};

}  // namespace commit_horizon
