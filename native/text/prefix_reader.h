// Reads through colours, which grep, git and test runners put all over a line's prefix.
#pragma once

#include <functional>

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
  // Moves past a character that fits each of `form`, or not at all.
  template <typename Fits = std::equal_to<>>
  bool Take(std::u32string_view form, Fits fits = {}) {
    const Offset from = at_;
    if (std::all_of(form.begin(), form.end(), [&](char32_t each) { return fits(each, Next()); }))
      return true;
    at_ = from;
    return false;
  }
  // Returns how many it has passed.
  template <typename Test>
  int Skip(Test test) {
    int count = 0;
    for (; Peek() != 0 && test(Peek()); ++count) Next();
    return count;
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
