// The tables that are not made of lines, SQL's and HTML's. Few texts have one, so a text gets this
// state only at the first word that may open one.
#pragma once

#include "html_table.h"
#include "sql_rows.h"

namespace commit_horizon {

class Reading;

class InlineTables {
 public:
  explicit InlineTables(Labels* labels) : sql_(labels, places_), html_(labels, places_) {}
  InlineTables(const InlineTables&) = delete;

  // True if the character at `at` ends such a word.
  static bool IsOpener(const Text& text, Offset at);

  bool is_open() const { return sql_.is_open() || html_.is_open(); }
  // Must be given each character while a table is open, and each opener.
  CellEdge Read(const Reading& text, Offset at, bool is_opener);
  std::shared_ptr<Header> TakeCopied() { return sql_.TakeCopied(); }
  Places& places() { return places_; }
  size_t memory() const {
    return sizeof(*this) + places_.memory() + sql_.memory() + html_.memory();
  }

 private:
  Places places_;
  SqlRows sql_;
  HtmlTable html_;
};

}  // namespace commit_horizon
