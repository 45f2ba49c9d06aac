// Reads through colours, which grep, git and test runners put all over a line's prefix.
#pragma once

#include "text/line_prefix.h"
#include "text/text_reader.h"

namespace commit_horizon {

class PrefixReader : public TextReader {
 public:
  PrefixReader(const Text& text, Range known) : TextReader(text, known, LinePrefix::kMaxUnits) {}

 protected:
  char32_t Peek() {
    const char32_t plain = PeekPlain();
    return plain != 0 ? plain : ReadThroughColours(false);
  }
  char32_t Next() {
    const char32_t plain = PeekPlain();
    if (plain == 0) return ReadThroughColours(true);
    ++at_;
    return plain;
  }
  bool Take(std::u32string_view expected) {
    const Offset from = at_;
    if (std::all_of(expected.begin(), expected.end(), [this](char32_t c) { return Next() == c; }))
      return true;
    at_ = from;
    return false;
  }

  bool has_colour_ = false;

 private:
  char32_t ReadThroughColours(bool moves) {
    const Offset from = at_;
    while (TextReader::Peek() == kEscape && SkipColour()) has_colour_ = true;
    const char32_t rune = TextReader::Next();
    if (!moves) at_ = from;
    return rune;
  }
  bool SkipColour() {
    const Offset from = at_;
    TextReader::Next();
    if (IsInvisibleCommand(ReadTerminalCommand())) return true;
    at_ = from;
    return false;
  }
};

}  // namespace commit_horizon
