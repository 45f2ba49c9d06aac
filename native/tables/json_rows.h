// Follows a table that is written as JSON lists: one of names or of `columns` as objects, and then
// the rows, either straight after it or in the next member. Parsed JSON has wider rules, in
// src/json/labels.ts.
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
  void Open(const Text& text, Offset at);
  // If this closes the table, the caller leaves its place.
  CellEdge Read(Cell cell, Range character);
  size_t memory() const { return listed_.memory() + (header_ != nullptr ? header_->memory() : 0); }

 private:
  enum class State : uint8_t {
    kClosed,
    kNames,
    kDescription,
    kBeforeRows,
    kIndex,
    kBetweenRows,
    kRow
  };
  // What the next string of a column's description is.
  enum class Member : uint8_t { kKey, kName, kOther };

  // Each returns false if the table ends there.
  bool ReadInNames(Cell cell, Range character);
  bool ReadInDescription(Cell cell);
  bool ReadBeforeRow(Cell cell, Range character);
  CellEdge ReadInRow(Cell cell, Range character);
  void StartCell(Offset start);
  void Close();

  Labels* labels_;
  Places& places_;
  State state_ = State::kClosed;
  Member member_ = Member::kKey;
  bool is_described_ = false;
  bool is_wrapped_ = false;
  bool has_key_ = false;    // One stands before the rows, or before a wrapped value.
  bool has_value_ = false;  // The current cell's value has begun.
  int64_t depth_ = 0;
  size_t index_ = 0;
  std::u16string name_;
  std::u16string described_;  // The name of the column whose description is read.
  Header listed_;             // While its names are read.
  std::shared_ptr<const Header> header_;
};

}  // namespace commit_horizon
