#include "text/line_prefix.h"

#include <utility>

#include "text/characters.h"
#include "text/log_reader.h"

namespace commit_horizon {
namespace {

constexpr int kMaxDigits = 6;
constexpr int kMaxPadding = 8;
constexpr int kDigitsOfValue = 4;

bool IsSameKindOfMarker(char marker, char32_t rune) {
  if (marker == '>') return rune == U'>';
  return marker != 0 && (rune == U'+' || rune == U'-' || rune == U' ');
}

class Parser : public LogReader {
 public:
  Parser(const Text& text, Range known, const LinePrefix& previous)
      : LogReader(text, known), previous_(previous) {}

  LinePrefix Read() {
    const char32_t first = Peek();
    if (previous_.has_gutter() || !IsSameKindOfMarker(previous_.marker, first))
      prefix_.gutter = ReadGutter();
    if (prefix_.gutter != Gutter::kComment) ReadMarker();
    if (prefix_.gutter != Gutter::kComment && at_ > start_) ReadCommentedKey();
    prefix_.units = static_cast<uint8_t>(at_ - start_);
    return prefix_;
  }

 private:
  // Most comments are prose, so a run starts only at one that may be a setting.
  bool ReadCommented() {
    if (!ReadComment()) return false;
    const Offset after = at_;
    prefix_.goes_on = previous_.gutter == Gutter::kComment;
    bool is_setting = prefix_.goes_on;
    while (!is_setting && at_ - start_ < LinePrefix::kSettingUnits && !EndsLine(Peek()) &&
           Peek() != 0)
      is_setting = IsAmong(Next(), U":={");
    at_ = is_setting ? after : start_;
    return is_setting;
  }

  // Behind another prefix only the text as seen is of use, so a remark must stay one in that. Its
  // mark is hidden only before a key, and below another comment.
  void ReadCommentedKey() {
    const Offset from = at_;
    prefix_.has_comment = ReadComment();
    const Offset after = std::exchange(at_, from);
    if (!prefix_.has_comment || !previous_.has_comment) return;
    at_ = after;
    while (IsAmong(Peek(), U" -\"")) Next();
    Skip(IsInPath);
    while (IsAmong(Peek(), U" \"")) Next();
    at_ = IsAmong(Peek(), U":=") ? after : from;
  }

  Gutter ReadGutter() {
    // Under a line's number or file, nothing waits for another kind.
    if (previous_.gutter != Gutter::kPlace && ReadLog()) {
      prefix_.goes_on = previous_.gutter == Gutter::kLog;
      prefix_.starts_with_source = starts_with_source_;
      return Gutter::kLog;
    }
    if (ReadCommented()) return Gutter::kComment;
    if (ReadNumbered()) return Gutter::kPlace;
    at_ = start_;
    if (!is_time_ && ReadNamed()) return Gutter::kPlace;
    at_ = start_;
    return Gutter::kNone;
  }

  // -1 if there is none, or it is too long for a line's.
  int32_t ReadNumber() {
    int32_t number = 0;
    int digits = 0;
    for (; IsDigit(Peek()); ++digits) {
      if (digits == kMaxDigits) return -1;
      number = number * 10 + static_cast<int32_t>(Next() - U'0');
    }
    return digits > 0 ? number : -1;
  }

  bool IsNext(int32_t number) const {
    return previous_.number >= 0 && number == previous_.number + 1;
  }

  // As in `12:30:05` and `2024-01-02`.
  bool NumberGoesOn() {
    const Offset from = at_;
    Skip(IsDigit);
    const bool goes_on = at_ > from && IsAmong(Peek(), U":-./ T\r\n");
    at_ = from;
    return goes_on;
  }

  // `cat -n`, `grep -n`, `12|`, `12→`, `L12:` and a compiler's `> 12 | `.
  bool ReadNumbered() {
    if (Peek() == U'>') Next();
    for (int spaces = 0; spaces < kMaxPadding && Peek() == U' '; ++spaces) Next();
    if (Peek() == U'L') Next();
    const int32_t number = ReadNumber();
    if (number < 0) return false;
    const bool is_spaced = Take(U" ");
    // `bat` pads before its line.
    if (const Offset from = at_; is_spaced && Take(U"  ") && Peek() != U'\u2502') at_ = from;
    const char32_t after = Peek();
    bool is_sure = true;
    if (IsAmong(after, U"|\u2502\u2192") || (!is_spaced && after == U'\t')) {
      Next();
    } else if (!is_spaced && IsAmong(after, U":-")) {
      Next();
      is_time_ = !IsNext(number) && NumberGoesOn();
      if (is_time_) return false;
    } else if (is_spaced || after == U'\r' || after == U'\n') {
      // A changed line is printed twice under one number.
      is_sure = number == previous_.number && previous_.marker == '-';
    } else {
      return false;
    }
    prefix_.number = number;
    prefix_.goes_on = previous_.number >= 0 && previous_.path == 0 && (is_sure || IsNext(number));
    return true;
  }

  // `file:11:`, `file-12-`, and without a number `file.ext:` and `file.ext-`.
  bool ReadNamed() {
    uint32_t path = 1;
    bool has_letter = false;
    int digits = 0;
    bool has_extension = false;  // Of the name so far.
    for (char32_t last = 0; IsInPath(Peek()) || Peek() == U':';) {
      const char32_t rune = Next();
      if (has_letter && (rune == U':' || rune == U'-')) {
        const bool is_same = path == previous_.path;
        const Offset after = at_;
        const int32_t number = ReadNumber();
        const bool is_numbered = number >= 0 && Next() == rune;
        if (!is_numbered) at_ = after;
        const bool ends_name =
            is_same || (is_numbered ? rune == U':' || has_extension
                                    : has_extension && (rune == U':' || Peek() == U' '));
        if (ends_name) {
          prefix_.path = path;
          prefix_.number = is_numbered ? number : -1;
          // Only the text as seen would show a value in a coloured name, so that stays in sight.
          const bool may_hide = !has_colour_ || digits < kDigitsOfValue;
          prefix_.goes_on = may_hide && (is_same || (is_numbered && previous_.path != 0));
          return true;
        }
        at_ = after;
      }

      if (rune == U':') return false;
      digits += IsDigit(rune) ? 1 : 0;
      has_letter = has_letter || IsAsciiLetter(rune);
      has_extension = last == U'.' ? IsAsciiLetter(rune) : has_extension && IsAlphanumeric(rune);
      path = path * 31 + 2 * rune;  // Odd, and so never 0.
      last = rune;
    }
    return false;
  }

  // After its first character. A list's dash has one space after it, and a phone's plus a digit.
  bool StartsDiff(char32_t marker) {
    if (marker == U'@') return Take(U"@ ");
    if (marker == U'>') return Peek() == U' ';
    if (marker == U'+') return !IsDigit(Peek()) && !Take(U"--");
    if (IsAmong(Peek(), U"\t\"") || Take(U"  ")) return true;
    Take(U"- ");
    return IsAsciiLetter(Peek());
  }

  void ReadMarker() {
    const Offset from = at_;
    const char32_t marker = Next();
    const Offset after = at_;
    if (IsSameKindOfMarker(previous_.marker, marker)) {
      prefix_.goes_on |= !prefix_.has_gutter();
    } else if (!(marker == U'+' || marker == U'-' || marker == U'>' || marker == U'@') ||
               !StartsDiff(marker)) {
      at_ = from;
      return;
    }
    prefix_.marker = static_cast<char>(marker);
    at_ = marker == U'@' ? from : after;
  }

  const LinePrefix& previous_;
  LinePrefix prefix_;
  bool is_time_ = false;  // Or a date.
};

}  // namespace

bool LinePrefix::IsOfItsKind(char32_t first) const {
  if (first == kEscape) return true;
  if (gutter == Gutter::kLog) return IsAlphanumeric(first) || IsAmong(first, U"[#^");
  if (gutter == Gutter::kComment) return IsAmong(first, U" #/");
  if (path != 0) return IsInPath(first);
  if (number >= 0) return IsDigit(first) || first == U' ' || first == U'L' || first == U'>';
  return IsSameKindOfMarker(marker, first);
}

std::optional<LinePrefix> ReadLinePrefix(const Text& text, Range known, const LinePrefix& previous,
                                         bool final) {
  Parser parser(text, known, previous);
  const LinePrefix prefix = parser.Read();
  if (parser.starved() && !final) return std::nullopt;
  return prefix;
}

}  // namespace commit_horizon
