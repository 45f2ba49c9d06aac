#include "tables/inline_tables.h"

#include <algorithm>

#include "text/marked_text.h"

namespace commit_horizon {
namespace {

// `word` is in lower case, and ends with the character at `at`.
bool EndsWith(const Text& text, Offset at, std::u32string_view word) {
  const Offset start = at + 1 - static_cast<Offset>(word.size());
  if (start < 0) return false;
  const auto is_same = [](char32_t rune, Cell cell) { return rune == (cell.rune() | 0x20); };
  return std::equal(word.begin(), word.end(), text.cells_from(start), is_same) &&
         (word[0] == U'<' || start == 0 || !IsAlphanumeric(text.at(start - 1).rune()));
}

bool EndsWithStartTag(const Text& text, Offset at) {
  return EndsWith(text, at, U"<tr>") || EndsWith(text, at, U"<th>") || EndsWith(text, at, U"<td>");
}

std::optional<SqlRows::Verb> VerbAt(const Text& text, Offset at) {
  if (EndsWith(text, at, U"insert") || EndsWith(text, at, U"replace int"))
    return SqlRows::Verb::kInsert;
  if (EndsWith(text, at, U"creat")) return SqlRows::Verb::kCreate;
  if (EndsWith(text, at, U"copy")) return SqlRows::Verb::kCopy;
  return std::nullopt;
}

}  // namespace

bool InlineTables::IsOpener(const Text& text, Offset at) {
  if (text.at(at).opens_string()) return JsonRows::StartsList(text, at);
  if (text.at(at).rune() == U'\'') return PrintedRows::BracketBefore(text, at) != 0;
  if (at < 2 || !IsAmong(text.at(at - 2).rune() | 0x20, U"eiot")) return false;
  return VerbAt(text, at) || EndsWithStartTag(text, at) || EndsWith(text, at, U"</th>") ||
         EndsWith(text, at, U"</td>");
}

CellEdge InlineTables::Read(const Reading& text, Offset at, bool is_opener) {
  const Cell written = text.written().at(at);
  const Range character{at, at + text.at(at).units()};
  if (is_opener && written.opens_string() && !is_in_statement() && !json_.is_open())
    json_.Open(text.written(), at);
  const CellEdge shown = snapshot_.Read(written, text.at(at).rune(), character);
  CellEdge edge = ReadStatement(text, character, is_opener && !written.opens_string());
  if (edge == CellEdge::kNone) edge = shown;
  if (!json_.is_open()) return edge;
  const CellEdge own = json_.Read(written, character);
  // A cell with several lines may hold a table of its own. A statement in a cell has its own
  // places.
  const bool breaks_line = written.place() == JsonPlace::kInString && written.rune() == U'\n';
  if ((breaks_line || !json_.is_open()) && !is_in_statement()) places_.Leave(at);
  return edge != CellEdge::kNone ? edge : own;
}

CellEdge InlineTables::ReadStatement(const Reading& text, Range character, bool is_opener) {
  const Offset at = character.start;
  const Cell written = text.written().at(at);
  const Cell seen = text.at(at);
  if (written.closes_string() && is_in_string_ && is_in_statement()) {
    sql_.Close(at);
    printed_.Close(at);
    html_.Close(at);
    return CellEdge::kNone;
  }
  CellEdge edge = CellEdge::kNone;
  if (html_.is_open()) return html_.Read(written.rune(), seen.rune(), character);
  if (sql_.is_open()) edge = sql_.Read(written.rune(), seen.rune(), character);
  if (printed_.is_open()) edge = printed_.Read(written.rune(), seen.rune(), character);
  if (!is_opener || sql_.is_in_list() || printed_.is_in_list()) return edge;
  sql_.Close(at);
  printed_.Close(at);
  is_in_string_ = written.place() == JsonPlace::kInString;
  if (written.rune() == U'\'') {
    printed_.Open(PrintedRows::BracketBefore(text.written(), at), at);
    return edge;
  }
  if (const std::optional<SqlRows::Verb> verb = VerbAt(text.written(), at)) {
    sql_.Open(*verb, character.end);
    return edge;
  }
  const char32_t letter = text.written().at(at - 1).rune() | 0x20;
  if (EndsWithStartTag(text.written(), at)) {
    html_.OpenAtTag(letter, character.end);
    return edge;
  }
  const Range cell{std::max<Offset>(character.end - Markup::kMaxUnits, 0), character.end};
  std::u16string units;
  text.AppendUtf16({cell.start, character.end - 5}, units);
  html_.Open(units, letter == U'h', cell);
  return edge;
}

}  // namespace commit_horizon
