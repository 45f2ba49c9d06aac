// Markup is text that a reader sees as one other character, or not at all: percent-encoding, HTML
// character references, quoted-printable, Markdown escapes, terminal codes, invisible characters
// and foreign digits.
#pragma once

#include <optional>

#include "text/characters.h"
#include "text/text.h"

namespace commit_horizon {

// What becomes of a value that starts inside markup, when the text is read as written.
enum class Cut : uint8_t {
  kDropped,  // The `32m` of a colour code starts nothing.
  kWidened,  // The value takes the backslash of its first character.
  kKept,     // It may be no escape at all, as in LIKE '%4929182736455011%'.
  kGuessed,  // It is as likely to be text, as in `x=40`, so such a value takes no notice of it.
  kGutter,   // The same, but a file's name and line, a service or a commit is no label's value.
  kLog,      // As kGuessed, but its words are context, as in `[phone] 4158670132`.
};

constexpr bool IsGuessed(Cut cut) { return cut >= Cut::kGuessed; }

struct Markup {
  static constexpr Offset kMaxUnits = 64;

  char32_t rune = 0;   // Folded, or kInvisible.
  uint32_t units = 0;  // 0: there is no markup here.
  Cut cut = Cut::kDropped;
};

inline bool MayStartMarkup(char32_t rune) {
  return rune < 0x80 ? kAsciiKinds[rune] == kStartsMarkup || rune == U'=' : MayBeUnusual(rune);
}

// The markup at `start`, or nothing if that depends on text to come. It looks at most
// Markup::kMaxUnits ahead and behind. `final` says that no more text will come.
std::optional<Markup> ReadMarkup(const Text& text, Offset start, Offset line_start, bool final);

}  // namespace commit_horizon
