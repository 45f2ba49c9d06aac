// What the fuzzers share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "frames/json_tokens.h"
#include "re2/prog.h"
#include "text/marked_text.h"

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

// The input is UTF-8 if it can be. Otherwise high bytes stand for awkward UTF-16 units.
inline std::u16string ToUnits(std::string_view input) {
  std::u16string units;
  const auto* first = reinterpret_cast<const uint8_t*>(input.data());
  if (AppendUtf16(first, first + input.size(), false, &units)) return units;
  constexpr std::u16string_view kAwkward =
      u"\xD83D\xDE00\xA0\xFF11\x212A\x17F\x4E2D\xFFFF\x200B\x967\x2502";
  units.clear();
  for (const uint8_t byte : input) units += byte < 0x80 ? byte : kAwkward[byte % kAwkward.size()];
  return units;
}

// One reading of a whole text, for RE2's own matcher.
class WholeText {
 public:
  WholeText(std::u16string_view units, Reading::Kind kind) {
    marked.Append(units);
    marked.Flush();
    const Reading text(marked, kind);
    for (Offset at = 0; at < text.end(); at += text.at(at).units()) {
      if (text.at(at).rune() == kInvisible) continue;
      characters_.push_back({at, at + text.at(at).units()});
      uint8_t encoded[4];
      bytes_.append(reinterpret_cast<char*>(encoded), EncodeUtf8(text.at(at).rune(), encoded));
      byte_offsets_.push_back(bytes_.size());
    }
  }

  // Positions count visible characters.
  size_t size() const { return characters_.size(); }
  Range Units(size_t from, size_t to) const {
    return {characters_[from].start, characters_[to - 1].end};
  }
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

  MarkedText marked{nullptr};

 private:
  std::string_view Slice(size_t from, size_t to) const {
    return std::string_view(bytes_).substr(byte_offsets_[from], Bytes(from, to));
  }

  std::string bytes_;
  std::vector<size_t> byte_offsets_{0};
  std::vector<Range> characters_;
};

}  // namespace commit_horizon
