// Reads a short way ahead in text that is still growing, and knows when it has run out.
#pragma once

#include <algorithm>
#include <string_view>

#include "text/text.h"

namespace commit_horizon {

class TextReader {
 public:
  // True if the result might be another with more text.
  bool starved() const { return starved_; }

 protected:
  TextReader(const Text& text, Range known, Offset max_units)
      : text_(text),
        start_(known.start),
        at_(known.start),
        end_(known.end),
        limit_(start_ + max_units),
        readable_to_(std::min(end_, limit_)) {}

  // 0 if there is no character to read.
  char32_t Peek() {
    if (at_ == end_) {
      starved_ = true;
      return 0;
    }
    const Cell cell = text_.at(at_);
    // The quote that closes a JSON string is no part of what the string holds.
    return at_ + cell.units() <= limit_ && !cell.closes_string() ? cell.rune() : 0;
  }

  // The same for printable ASCII of one unit, and quicker. 0 for a quote and all else.
  char32_t PeekPlain() const {
    if (at_ >= readable_to_) return 0;
    const Cell cell = text_.at(at_);
    return cell.is_ascii() && cell.rune() >= U' ' && cell.rune() != U'"' ? cell.rune() : 0;
  }

  char32_t Next() {
    const char32_t rune = Peek();
    if (rune != 0) at_ += text_.at(at_).units();
    return rune;
  }

  // Moves past `expected`, or not at all.
  bool Take(std::u32string_view expected) {
    const Offset from = at_;
    if (std::all_of(expected.begin(), expected.end(), [this](char32_t c) { return Next() == c; })) {
      return true;
    }
    at_ = from;
    return false;
  }

  // After the escape character: the letter that ends a control sequence, or 0.
  char32_t ReadTerminalCommand() {
    if (!Take(U"[")) return 0;
    while (Peek() >= U'0' && Peek() <= U'?') Next();
    return Next();
  }
  // Colours and erasing.
  static bool IsInvisibleCommand(char32_t command) { return command == U'm' || command == U'K'; }

  const Text& text_;
  const Offset start_;
  Offset at_;

 private:
  const Offset end_;
  const Offset limit_;
  const Offset readable_to_;
  bool starved_ = false;
};

}  // namespace commit_horizon
