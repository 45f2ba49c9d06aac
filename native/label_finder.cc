#include "label_finder.h"

#include <algorithm>

namespace commit_horizon {
namespace {

// After its first byte. Shorter ones are complete so often that handing them over would cost more.
constexpr int kLeastWordBytes = 2;
// More ASCII characters than this in a range are a class, and no letter of a word.
constexpr int kMaxLetterChoices = 4;
constexpr int kMaxDepth = 8;

}  // namespace

LabelFinder::LabelFinder(PatternSet& set)
    : table_(set.nfa), set_(&set), openings_(set.nfa.class_count() * kNeighbours) {
  const auto before = static_cast<uint32_t>(Neighbour::kEdge);
  Intern({&before, 1});
}

LabelFinder::State LabelFinder::Intern(ListSet::List key) {
  const State state = states_.Add(key).number + kFirst;
  if (state <= UINT16_MAX) table_.Admit(static_cast<uint16_t>(state));
  return state;
}

const LabelFinder::Opening& LabelFinder::Open(Neighbour before, uint8_t byte) {
  Nfa& nfa = set_->nfa;
  auto& opening = openings_[nfa.byte_class(byte) * kNeighbours + static_cast<size_t>(before)];
  if (opening) return *opening;
  opening.emplace();
  std::vector<InstructionId> places;
  nfa.Read(set_->guard_starts, before, byte, places, opening->matched);
  SortAndUnique(places);
  for (const InstructionId place : places) {
    (Spells(place, kLeastWordBytes) ? opening->in_words : opening->others).push_back(place);
  }
  bytes_ += (places.size() + opening->matched.size()) * sizeof(InstructionId);
  return *opening;
}

LabelFinder::Step LabelFinder::NextSlowly(State state, uint8_t byte) {
  const uint64_t transition = uint64_t{state} << 8 | set_->nfa.byte_class(byte);
  const auto known = special_steps_.find(transition);
  if (known != special_steps_.end()) return known->second;

  const ListSet::List key = KeyOf(state);
  const auto before = static_cast<Neighbour>(key.back());
  std::vector<ProgramId> matched;  // Stays empty: a place that can match has been handed over.
  read_.clear();
  set_->nfa.Read(key.first(key.size() - 1), before, byte, read_, matched);
  staying_ = Open(before, byte).in_words;
  leaving_.clear();
  for (const InstructionId place : read_) (Spells(place, 0) ? staying_ : leaving_).push_back(place);
  SortAndUnique(staying_);
  SortAndUnique(leaving_);
  staying_.push_back(static_cast<uint32_t>(NeighbourOf(byte)));

  const Step step{Intern(staying_), leaving_.empty() ? 0 : labels_.Add(leaving_).number + 1};
  if (step.label == 0 && std::max(state, step.next) <= UINT16_MAX) {
    table_.Set(state, byte, static_cast<uint16_t>(step.next));
  } else {
    special_steps_.emplace(transition, step);
    bytes_ += kMapEntryBytes;
  }
  return step;
}

// True if the place is within a word, and every way on reads that many more of its bytes.
bool LabelFinder::Spells(InstructionId place, int bytes, int depth) {
  const auto [entry, is_new] = spells_.try_emplace(uint64_t{place} << 8 | bytes, false);
  bool& spells = entry->second;
  if (!is_new || depth == kMaxDepth) return spells;
  bytes_ += kMapEntryBytes;
  const std::optional<std::vector<Nfa::Choice>> choices = set_->nfa.ChoicesAt(place);
  const auto goes_on = [&](const Nfa::Choice& choice) {
    if (choice.lo < 0x80 && choice.hi - choice.lo >= kMaxLetterChoices) return false;
    const int left = choice.lo < 0x80 || choice.lo == choice.hi ? bytes - 1 : bytes;
    return left <= 0 || Spells(choice.next, left, depth + 1);
  };
  return spells = choices && std::all_of(choices->begin(), choices->end(), goes_on);
}

}  // namespace commit_horizon
