// What a tool prints before each line of a file: a gutter, and then a diff's marker.
//
// Waiting at the start of every line would hold ordinary text. So a prefix is hidden only if the
// line before had one of its kind, and the first of a run is only noted, once it has gone by.
#pragma once

#include <array>
#include <optional>

#include "text/text.h"

namespace commit_horizon {

// kPlace is the line's number or the file's name or both. For the others, see log_reader.h.
enum class Gutter : uint8_t { kNone, kPlace, kLog, kComment };

struct LinePrefix {
  static constexpr Offset kMaxUnits = 240;
  // A comment that is a setting shows it by then.
  static constexpr Offset kSettingUnits = 64;

  bool is_empty() const { return units == 0 && marker == 0; }
  bool has_gutter() const { return gutter != Gutter::kNone; }
  // True if the next line's prefix may be hidden, given its first character.
  bool MayGoOnWith(char32_t first) const { return !is_empty() && IsOfItsKind(first); }
  bool IsOfItsKind(char32_t first) const;

  int32_t number = -1;
  uint32_t path = 0;  // A hash of the file's name.
  Gutter gutter = Gutter::kNone;
  uint8_t units = 0;
  char marker = 0;  // `+`, `-`, a space or a mail's `>`. A hunk's `@` takes no units.
  bool starts_with_source = false;  // See LogReader.
  bool has_comment = false;         // After the gutter or the marker.
  bool goes_on = false;             // It is of the kind that the line before had.
};

inline constexpr std::array<bool, 0x80> kInPath = [] {
  std::array<bool, 0x80> table{};
  for (char32_t rune = 0; rune < table.size(); ++rune) {
    table[rune] = IsAlphanumeric(rune) || IsAmong(rune, U"./-_\\~");
  }
  return table;
}();

constexpr bool IsInPath(char32_t rune) {
  return rune < 0x80 ? kInPath[rune] : rune >= 0xC0 && rune < 0x250;
}

// For a line after one without a prefix, once it has ended or is longer than any padding. Most are
// known by their first word, and this spares them the call below.
inline bool SurelyLacksPrefix(const Text& text, Offset start) {
  const auto rune_at = [&text](Offset at) { return at < text.end() ? text.at(at).rune() : U':'; };
  const auto is_no_setting = [&text, start](Offset from) {
    const Offset end = std::min(start + LinePrefix::kSettingUnits, text.end());
    const Offset at = text.FindAmong<':', '=', '{', '\n', kEscape>({from, std::max(from, end)},
                                                                   [](Cell) { return true; });
    return at < end ? text.at(at).rune() == U'\n' : end < text.end();
  };
  const char32_t first = rune_at(start);
  if (first == U' ') {
    const Offset at = text.Skip<kSpaces>(start);
    const char32_t next = rune_at(at);
    if (next == U'#' || next == U'/') return is_no_setting(at);
    return !IsDigit(next) && next != U'L' && next != kEscape;
  }
  if (first == U'#') {
    const char32_t next = rune_at(start + 1);
    return next == U'#' || IsAsciiLetter(next) || (next == U' ' && is_no_setting(start));
  }
  if (IsAsciiLetter(first) || first == U'/' || first == U'.' || first == U'_') {
    if (first == U'L' && IsDigit(rune_at(start + text.at(start).units()))) return false;
    // Only a colon or a dash ends a file's name.
    const Offset end = text.Skip<AsciiRange{'a', 'z'}, AsciiRange{'A', 'Z'}, AsciiRange{'.', '9'},
                                 AsciiRange{'_', '_'}>(start);
    const char32_t next = rune_at(end);
    // With no number after it, a name must have an extension.
    if (next == U':') {
      return IsAmong(rune_at(end + 1), U" \n") &&
             text.FindAmong<'.'>({start, end}, [](Cell) { return true; }) == end;
    }
    if (next != U' ') return !IsInPath(next) && (next > U' ' || EndsLine(next));
    if (first == U'/') return is_no_setting(start);
    // A log's first word is `E`, a month or a hash. The last test is for a colour or the text's
    // end.
    const char32_t after = rune_at(end + 1);
    const bool may_be_log = (end - start <= 3) & ((after == U' ') | IsDigit(after));
    return !(may_be_log | ((end - start >= 7) & (after == U'(')) | (after == kEscape) |
             (after == U':'));
  }
  if (first == U'-') {
    const char32_t next = rune_at(start + 1);
    return next == U' ' ? rune_at(start + 2) > U' ' : next == U'-' && rune_at(start + 2) == U'-';
  }
  if (first == U'@') return IsAsciiLetter(rune_at(start + 1));
  if (first == U'+') return IsDigit(rune_at(start + 1));
  if (!IsDigit(first))
    return !IsInPath(first) && first != U'>' && !IsAmong(first, U"[^") && first != kEscape;
  // An item of a list, or a row of a table.
  const Offset after = text.Skip<kDigits>(start);
  return rune_at(after) == U',' || (rune_at(after) == U'.' && rune_at(after + 1) == U' ');
}

// The prefix of the line at `known.start`, or nothing if that depends on text after `known.end`.
std::optional<LinePrefix> ReadLinePrefix(const Text& text, Range known, const LinePrefix& previous,
                                         bool final);

}  // namespace commit_horizon
