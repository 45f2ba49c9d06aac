#include "text/log_reader.h"

#include "text/markup.h"

namespace commit_horizon {
namespace {

constexpr int kLeastHashDigits = 7;

bool IsSpace(char32_t rune) { return rune == U' '; }
bool IsVisible(char32_t rune) { return rune > U' '; }

}  // namespace

bool LogReader::ReadLog() {
  const Offset from = at_;
  const auto ends = [this, from](bool is_read) { return EndPart(is_read, from); };
  const char32_t lead = Peek();
  const bool is_word = IsAsciiLetter(lead);
  starts_with_source_ = lead == U'[' ? ends(ReadTag()) : ends(ReadService()) || ends(ReadBlame());
  if (!starts_with_source_ &&
      !(is_word ? ends(ReadSyslog()) || ends(ReadJobStep()) || ends(ReadFailure())
                : ends(IsDigit(lead) ? ReadTime() : ReadBuildStep()))) {
    return false;
  }
  for (Offset part = at_;; part = at_) {
    const char32_t first = Peek();
    const bool is_read = IsDigit(first)          ? ReadTime()
                         : first == U'['         ? ReadTag()
                         : IsAmong(first, U"-|") ? ReadFields()
                                                 : ReadLevel();
    if (!EndPart(is_read, part)) return true;
  }
}

bool LogReader::ReadComment() {
  const Offset from = at_;
  Skip(IsSpace);
  return EndPart(Take(U"#") || Take(U"//"), from);
}

bool LogReader::EndPart(bool is_read, Offset start) {
  if (is_read && (Take(U" ") || EndsLine(Peek()))) return true;
  at_ = start;
  return false;
}

bool LogReader::TakeLike(std::u32string_view form) {
  return Take(form, [](char32_t wanted, char32_t rune) {
    return wanted == U'9' ? IsDigit(rune) : wanted == U'x' ? IsAsciiLetter(rune) : rune == wanted;
  });
}

// `2025-03-04T10:00:01.5Z`, `2025/03/04 10:00:01` and `10:00:01,551`.
bool LogReader::ReadTime() {
  if ((TakeLike(U"9999-99-99") || TakeLike(U"9999/99/99")) && !IsAmong(Next(), U"T ")) return false;
  if (!TakeLike(U"99:99:99")) return false;
  if (TakeLike(U".9") || TakeLike(U",9")) Skip(IsDigit);
  if (!Take(U"Z") && IsAmong(Peek(), U"+-")) {
    Next();
    return TakeLike(U"99:99") || TakeLike(U"9999");
  }
  return true;
}

// `Oct 08 09:13:01 web1 sync[881]:`
bool LogReader::ReadSyslog() {
  if (!TakeLike(U"xxx ") || !(TakeLike(U"99 ") || TakeLike(U" 9 ")) || !TakeLike(U"99:99:99 "))
    return false;
  Skip(IsVisible);
  return Take(U" ") && Skip([](char32_t rune) { return IsVisible(rune) && rune != U':'; }) > 0 &&
         Take(U":");
}

// `api-1  |`. Without its number and padding it could as well be a table's first cell.
bool LogReader::ReadService() {
  const auto is_in_word = [](char32_t rune) { return IsAlphanumeric(rune) || rune == U'_'; };
  if (!IsAsciiLetter(Peek())) return false;
  while (Skip(is_in_word) > 0 && Take(U"-")) {
    if (TakeLike(U"9 ") || TakeLike(U"99 ")) return Skip(IsSpace) > 0 && Take(U"|");
  }
  return false;
}

// Docker's `#7 0.212`.
bool LogReader::ReadBuildStep() {
  return Take(U"#") && Skip(IsDigit) > 0 && Take(U" ") && Skip(IsDigit) > 0 && Take(U".") &&
         Skip(IsDigit) > 0;
}

// `5d7a90bc (Ana Ruiz 2024-06-02 17:40:55 +0200 12)`
bool LogReader::ReadBlame() {
  Take(U"^");
  if (Skip([](char32_t rune) { return HexValue(rune) >= 0; }) < kLeastHashDigits || !Take(U" ("))
    return false;
  while (!TakeLike(U" 9999-99-99 99:99:99 ")) {
    if (Next() < U' ') return false;
  }
  return IsAmong(Next(), U"+-") && TakeLike(U"9999") && Skip(IsSpace) > 0 && Skip(IsDigit) > 0 &&
         Take(U")");
}

// GitHub's job and step, each before a tab.
bool LogReader::ReadJobStep() {
  if (Skip(IsInPath) == 0 || !Take(U"\t")) return false;
  Skip([](char32_t rune) { return rune >= U' ' && !MayStartMarkup(rune); });
  return Take(U"\t") && ReadTime();
}

// pytest's `E   `.
bool LogReader::ReadFailure() { return Take(U"E  "); }

// `[INFO]` and `[pod/api-7d9/app]`.
bool LogReader::ReadTag() {
  const auto is_in_tag = [](char32_t rune) { return IsInPath(rune) || IsAmong(rune, U" :+,"); };
  return Take(U"[") && Skip(is_in_tag) > 1 && Take(U"]");
}

// Python's `- app - INFO -` and `- INFO -`, and Loguru's `| INFO     | app:run:12 -`.
bool LogReader::ReadFields() {
  const auto reads_name = [this] {
    return Skip([](char32_t rune) { return IsInPath(rune) || IsAmong(rune, U":<>"); }) > 0;
  };
  if (Take(U"| ")) {
    return ReadLevel() && Skip(IsSpace) > 0 && Take(U"| ") && reads_name() && Take(U" -");
  }
  if (!Take(U"- ")) return false;
  return (ReadLevel() || (reads_name() && Take(U" - ") && ReadLevel())) && Take(U" -");
}

bool LogReader::ReadLevel() {
  constexpr std::u32string_view kLevels[] = {U"INFO",  U"DEBUG", U"ERROR",    U"WARNING", U"WARN",
                                             U"TRACE", U"FATAL", U"CRITICAL", U"SUCCESS"};
  const auto is_next = [this, first = Peek()](std::u32string_view level) {
    return level[0] == first && Take(level);
  };
  if (std::none_of(std::begin(kLevels), std::end(kLevels), is_next)) return false;
  Take(U":");
  return true;
}

}  // namespace commit_horizon
