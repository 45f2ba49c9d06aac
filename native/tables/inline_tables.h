// The tables whose rows are not lines: SQL's, Python's, HTML's, JSON's and a browser snapshot's.
// Few texts have one, so a text gets this state only at the first word that may open one.
#pragma once

#include "tables/html_table.h"
#include "tables/json_rows.h"
#include "tables/printed_rows.h"
#include "tables/snapshot_table.h"
#include "tables/sql_rows.h"

namespace commit_horizon {

class Reading;

class InlineTables {
 public:
  explicit InlineTables(Labels* labels)
      : sql_(labels, places_),
        printed_(labels, places_),
        html_(labels, places_),
        json_(labels, places_),
        snapshot_(labels) {}
  InlineTables(const InlineTables&) = delete;

  // True if the character at `at` ends such a word, or is the quote that starts a list.
  static bool IsOpener(const Text& text, Offset at);

  bool is_open() const { return is_in_statement() || json_.is_open() || snapshot_.is_open(); }
  // Must be given each character while a table is open, and each opener.
  CellEdge Read(const Reading& text, Offset at, bool is_opener);
  SnapshotTable& snapshot() { return snapshot_; }
  std::shared_ptr<Header> TakeCopied() { return sql_.TakeCopied(); }
  const Place* PlaceOf(Offset offset) {
    const Place* const place = places_.At(offset);
    return place != nullptr ? place : snapshot_.places().At(offset);
  }
  void Forget(Offset offset) {
    places_.Forget(offset);
    snapshot_.places().Forget(offset);
  }
  size_t memory() const {
    return sizeof(*this) + places_.memory() + sql_.memory() + printed_.memory() + html_.memory() +
           json_.memory() + snapshot_.memory();
  }

 private:
  // In SQL, printed rows or HTML, of which one at most is open.
  bool is_in_statement() const { return sql_.is_open() || printed_.is_open() || html_.is_open(); }
  CellEdge ReadStatement(const Reading& text, Range character, bool is_opener);

  Places places_;
  SqlRows sql_;
  PrintedRows printed_;
  HtmlTable html_;
  JsonRows json_;
  SnapshotTable snapshot_;
  bool is_in_string_ = false;  // The statement began in a JSON string, and so ends with it.
};

}  // namespace commit_horizon
