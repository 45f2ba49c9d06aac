// Follows INSERT and COPY, so that each value knows its column. An INSERT that names no columns has
// those of an earlier CREATE TABLE.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tables/tuple_row.h"

namespace commit_horizon {

class SqlRows {
 public:
  enum class Verb : uint8_t { kInsert, kCreate, kCopy };

  SqlRows(Labels* labels, Places& places) : labels_(labels), places_(places), row_(places) {}

  bool is_open() const { return state_ != State::kClosed; }
  // A verb here is a name or a part of a value.
  bool is_in_list() const { return state_ == State::kColumns || state_ == State::kRow; }
  // Call when it is closed. The verb ends at `offset`, or with the word that it is in.
  void Open(Verb verb, Offset offset);
  void Close(Offset offset);
  CellEdge Read(char32_t written, char32_t seen, Range character);
  // At the end of a COPY's line, the header of the lines that follow. Otherwise null.
  std::shared_ptr<Header> TakeCopied() { return std::move(copied_); }
  size_t memory() const;

 private:
  enum class State : uint8_t { kClosed, kHead, kColumns, kBetweenRows, kComment, kRow };

  struct Created {
    std::u16string name;
    std::shared_ptr<const Header> header;
  };

  void ReadInHead(char32_t rune, Range character);
  void EndWord(Offset offset);
  void ReadInColumns(char32_t rune, Range character);
  void EndColumns(Offset end);
  void ReadBetweenRows(char32_t rune, Range character);
  CellEdge ReadInRow(char32_t written, char32_t seen, Range character);

  Labels* labels_;
  Places& places_;
  TupleRow row_;
  State state_ = State::kClosed;
  Verb verb_ = Verb::kInsert;
  Offset deadline_ = 0;  // A statement that has got no further by then is taken for cut off.
  std::u16string word_;
  std::u16string table_;
  bool has_keyword_ = false;  // TABLE after CREATE, or STDIN after COPY.
  bool is_csv_ = false;
  bool has_name_ = false;    // The current column's name is complete.
  bool awaits_row_ = false;  // After VALUES or a comma.
  char32_t quote_ = 0;       // That will close the open one.
  char32_t last_ = 0;
  int depth_ = 0;
  Header listed_;  // While its columns are read.
  std::shared_ptr<const Header> header_;
  std::shared_ptr<Header> copied_;
  std::vector<Created> created_;  // The latest few.
};

}  // namespace commit_horizon
