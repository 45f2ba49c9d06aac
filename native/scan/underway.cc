#include "scan/underway.h"

#include <algorithm>
#include <utility>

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

struct Characters {
  int open = 0;  // Counted up to kTelling.
  bool has_fixed = false;
};

Characters Replay(Nfa& nfa, ProgramId pattern, const Reading& text, Range range) {
  Frontier frontier = nfa.Start(pattern);
  Neighbour before = NeighbourOf(text.RuneBefore(range.start));
  Characters read;
  for (Offset at = range.start; at < range.end && read.open < kTelling; at += text.at(at).units()) {
    if (at - range.start >= kMaxReplayed) return {kTelling, true};
    uint8_t bytes[4];
    const int length = EncodeUtf8(text.at(at).rune(), bytes);
    if (length == 0) continue;
    if (nfa.CountChoices(frontier.waiting) >= kLeastChoices) {
      ++read.open;
    } else {
      read.has_fixed = true;
    }
    for (int i = 0; i < length; ++i) {
      nfa.Step(std::exchange(frontier.waiting, {}), before, bytes[i], frontier);
      before = NeighbourOf(bytes[i]);
    }
  }
  return read;
}

// The pattern would not have started here without the text before.
bool HasLabel(Engine& engine, ProgramId pattern, char32_t first) {
  uint8_t bytes[4];
  if (EncodeUtf8(first, bytes) == 0) return false;
  Dfa& dfa = engine.dfa();
  Context context = dfa.first_context();
  const StateId start = dfa.Advance(context, bytes[0]);
  if (start == kDead) return true;
  const std::span<const InstructionId> waiting = dfa.at(start).waiting;
  return std::none_of(waiting.begin(), waiting.end(),
                      [&](InstructionId id) { return engine.nfa().program_of(id) == pattern; });
}

bool HasAtSignAfterName(const Reading& text, Range range) {
  const Offset end = std::min(range.end, range.start + kMaxReplayed);
  for (Offset at = range.start + 1; at < end; ++at) {
    if (text.at(at).units() > 0 && text.at(at).rune() == U'@') return true;
  }
  return false;
}

}  // namespace

bool IsFarIntoMatch(Engine& engine, std::span<const InstructionId> waiting, bool has_matched,
                    const Reading& text, Range range) {
  Nfa& nfa = engine.nfa();
  const ProgramId pattern = nfa.program_of(waiting.front());
  auto [gained, missing] = nfa.ProgressOf(waiting);
  if (has_matched) missing = 0;
  const bool is_most = gained > missing;
  // It has been live for so long that its text is gone.
  if (range.start - 2 < text.written().begin() && text.written().begin() > 0) return is_most;
  // A name before its @ has gained next to nothing, and is the telling half of an address.
  if (gained > 1 && HasAtSignAfterName(text, range)) return true;
  if (gained < kTelling && !is_most) return false;
  // A listed term has no open character.
  if (gained >= kTelling && gained > 2 * missing) return true;
  const Characters read = Replay(nfa, pattern, text, range);
  if (is_most) return read.open >= kTellingIfMost;
  // With no prefix and no label, the start of a long key is any number or hash.
  return read.open >= kTelling &&
         (read.has_fixed || HasLabel(engine, pattern, text.at(range.start).rune()));
}

}  // namespace commit_horizon
