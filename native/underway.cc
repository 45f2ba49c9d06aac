#include "underway.h"

#include <algorithm>

namespace commit_horizon {
namespace {

// This many open characters identify a value, as eight digits do a card.
constexpr int kTelling = 8;
// These do once they are most of it, as five digits are of a Social Security number.
constexpr int kTellingIfMost = 5;
// A character is open if the pattern took at least this many bytes in its place.
constexpr int kLeastChoices = 4;
// No fixed prefix is longer.
constexpr Offset kMaxReplayed = 256;

// Counts up to kTelling.
int CountOpen(Nfa& nfa, ProgramId pattern, const Reading& text, Range range) {
  Frontier frontier = nfa.Start({&pattern, 1});
  Neighbour before = NeighbourOf(text.RuneBefore(range.start));
  int open = 0;
  for (Offset at = range.start; at < range.end && open < kTelling; at += text.at(at).units()) {
    if (at - range.start >= kMaxReplayed) return kTelling;
    const char32_t rune = text.at(at).rune();
    uint8_t bytes[4];
    const int length = EncodeUtf8(rune, bytes);
    if (length > 0 && nfa.CountChoices(frontier.waiting) >= kLeastChoices) ++open;
    for (int i = 0; i < length; ++i) {
      frontier = nfa.Step(frontier.waiting, before, bytes[i]);
      before = NeighbourOf(bytes[i]);
    }
  }
  return open;
}

bool HasAtSignAfterName(const Reading& text, Range range) {
  const Offset end = std::min(range.end, range.start + kMaxReplayed);
  for (Offset at = range.start + 1; at < end; ++at) {
    if (text.at(at).units() > 0 && text.at(at).rune() == U'@') return true;
  }
  return false;
}

}  // namespace

bool IsFarIntoMatch(Nfa& nfa, std::span<const InstructionId> waiting, bool has_matched,
                    const Reading& text, Range range) {
  // It has been live for so long that its text is gone.
  if (range.start - 2 < text.written().begin() && text.written().begin() > 0) return true;
  const ProgramId pattern = nfa.program_of(waiting.front());
  auto [gained, missing] = nfa.ProgressOf(waiting);
  if (has_matched) missing = 0;
  // A name before its @ has gained next to nothing, and is the telling half of an address.
  if (gained > 1 && HasAtSignAfterName(text, range)) return true;
  if (gained < kTelling && gained <= missing) return false;
  // A listed term has no open character.
  if (gained >= kTelling && gained > 2 * missing) return true;
  return CountOpen(nfa, pattern, text, range) >= (gained > missing ? kTellingIfMost : kTelling);
}

}  // namespace commit_horizon
