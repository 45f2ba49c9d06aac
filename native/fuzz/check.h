// What the fuzzers share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "json_tokens.h"
#include "re2/prog.h"
#include "text.h"

// Unlike assert, this holds under NDEBUG.
#define CHECK(condition)                                              \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      abort();                                                        \
    }                                                                 \
  } while (false)

namespace commit_horizon {

// Takes the input up to the next tab, which makes seeds easy to write.
inline std::string TakeField(std::string_view& input) {
  const std::string_view field = input.substr(0, input.find('\t'));
  input.remove_prefix(std::min(input.size(), field.size() + 1));
  return std::string(field);
}

// Large counts find nothing new and slow the search down.
inline bool IsSmall(re2::Prog* prog) { return prog->size() <= 400; }

// A whole text, as RE2's own matcher reads it.
class WholeText {
 public:
  // The input is UTF-8 if it can be. Otherwise high bytes stand for awkward UTF-16 units.
  explicit WholeText(std::string_view input) {
    const auto* first = reinterpret_cast<const uint8_t*>(input.data());
    if (!AppendUtf16(first, first + input.size(), false, &units)) {
      constexpr char16_t kAwkward[] = {0xD83D, 0xDE00, 0xA0, 0xFF11, 0x212A, 0x17F, 0x4E2D, 0xFFFF};
      units.clear();
      for (const uint8_t byte : input) units += byte < 0x80 ? byte : kAwkward[byte % 8];
    }
    Text text;
    text.Append(units);
    text.Flush();
    for (Offset at = 0;; at += text.at(at).units()) {
      offsets.push_back(at);
      byte_offsets_.push_back(bytes_.size());
      if (at == text.end()) break;
      uint8_t encoded[4];
      bytes_.append(reinterpret_cast<char*>(encoded), EncodeUtf8(text.at(at).rune(), encoded));
    }
  }

  // Positions count characters.
  size_t size() const { return offsets.size() - 1; }
  size_t Bytes(size_t from, size_t to) const { return byte_offsets_[to] - byte_offsets_[from]; }

  bool Matches(re2::Prog* prog, size_t from, size_t to) const {
    return prog->SearchNFA(Slice(from, to), bytes_, re2::Prog::kAnchored, re2::Prog::kFullMatch,
                           nullptr, 0);
  }

  // The end of the leftmost-first match at `from`, or `from` if there is none.
  size_t PreferredEnd(re2::Prog* prog, size_t from) const {
    absl::string_view match;
    size_t to = from;
    if (prog->SearchNFA(Slice(from, size()), bytes_, re2::Prog::kAnchored, re2::Prog::kFirstMatch,
                        &match, 1)) {
      while (Bytes(from, to) < match.size()) ++to;
    }
    return to;
  }

  std::u16string units;
  std::vector<Offset> offsets;  // By position.

 private:
  std::string_view Slice(size_t from, size_t to) const {
    return std::string_view(bytes_).substr(byte_offsets_[from], Bytes(from, to));
  }

  std::string bytes_;
  std::vector<size_t> byte_offsets_;
};

}  // namespace commit_horizon
