#include "scan/label_finder.h"

#include <algorithm>

namespace commit_horizon {
namespace {

// After its first byte. Shorter ones are complete so often that handing them over would cost more.
constexpr int kLeastWordBytes = 2;
// More ASCII characters than this in a range are a class, and no letter of a word.
constexpr int kMaxLetterChoices = 4;
constexpr int kMaxDepth = 8;
// A longer word is handed over as it stands, which bounds a chain of links.
constexpr uint32_t kMaxWordBytes = 48;

}  // namespace

LabelFinder::LabelFinder(PatternSet& set)
    : table_(set.nfa),
      set_(&set),
      openings_(set.nfa.class_count() * kNeighbours),
      first_choices_(set.nfa, set.guard_starts),
      spells_(set.nfa.size()) {
  Intern(Neighbour::kEdge, 0, 0, {});
}

LabelFinder::State LabelFinder::Intern(Neighbour before, State link, uint32_t age,
                                       ListSet::List places) {
  key_.assign({static_cast<uint32_t>(before), link, age});
  key_.insert(key_.end(), places.begin(), places.end());
  const State state = states_.Add(key_).number + kFirst;
  if (state <= UINT16_MAX) table_.Admit(static_cast<uint16_t>(state));
  return state;
}

LabelFinder::State LabelFinder::Adopt(const LabelFinder& other, State state) {
  const ListSet::List key = other.KeyOf(state);
  const State link = key[kAge] == 0 ? 0 : Adopt(other, key[kLink]);
  return Intern(static_cast<Neighbour>(key[kBefore]), link, key[kAge], key.subspan(kKeyHead));
}

const LabelFinder::Opening& LabelFinder::Open(Neighbour before, uint8_t byte) {
  Nfa& nfa = set_->nfa;
  auto& opening = openings_[nfa.byte_class(byte) * kNeighbours + static_cast<size_t>(before)];
  if (opening) return *opening;
  const Nfa::Choices& first = first_choices_.At(before, byte);
  opening.emplace().matched = first.matches;
  SortAndUnique(opening->matched);
  std::vector<InstructionId> places;
  for (const Nfa::Choice& choice : first.bytes) {
    if (choice.Takes(byte)) places.push_back(choice.next);
  }
  SortAndUnique(places);
  // What starts with these is more often ` is ` or `= "` than a label. The last starts a quote.
  const bool may_start_word = byte != ' ' && byte != '=' && byte != 0xE2;
  for (const InstructionId place : places) {
    (may_start_word && Spells(place, kLeastWordBytes) ? opening->in_words : opening->others)
        .push_back(place);
  }
  bytes_ += (places.size() + opening->matched.size()) * sizeof(InstructionId);
  return *opening;
}

LabelFinder::Step LabelFinder::Add(State state, uint8_t byte) {
  const Step step = Compute(state, byte);
  if (step.label == 0 && std::max(state, step.next) <= UINT16_MAX) {
    table_.Set(state, byte, static_cast<uint16_t>(step.next));
  } else {
    special_steps_.Add(KeyOfStep(state, byte), step);
  }
  return step;
}

LabelFinder::Step LabelFinder::Compute(State state, uint8_t byte) {
  const ListSet::List key = KeyOf(state);
  const auto before = static_cast<Neighbour>(key[kBefore]);
  const Neighbour after = NeighbourOf(byte);
  if (key[kAge] == 0) {
    const State none = Intern(after, 0, 0, {});
    const std::vector<InstructionId>& places = Open(before, byte).in_words;
    return {places.empty() ? none : Intern(after, none, 1, places), 0};
  }

  Step step = Next(key[kLink], byte);
  std::vector<ProgramId> matched;  // Stays empty: a place that can match has been handed over.
  read_.clear();
  set_->nfa.Read(key.subspan(kKeyHead), before, byte, read_, matched);
  SortAndUnique(read_);
  staying_.clear();
  leaving_.clear();
  for (const InstructionId place : read_) {
    (key[kAge] < kMaxWordBytes && Spells(place, 0) ? staying_ : leaving_).push_back(place);
  }
  if (!staying_.empty()) step.next = Intern(after, step.next, key[kAge] + 1, staying_);
  if (leaving_.empty()) return step;
  const ListSet::List others = step.label == 0 ? ListSet::List() : PlacesAfter(step.label);
  leaving_.insert(leaving_.end(), others.begin(), others.end());
  SortAndUnique(leaving_);
  return {step.next, labels_.Add(leaving_).number + 1};
}

// True if the place is within a word, and every way on reads that many more of its bytes.
bool LabelFinder::Spells(InstructionId place, int bytes, int depth) {
  // Two bits for each number of bytes: whether it has been asked, and the answer.
  const auto [is_asked, is_true] = std::pair(1 << 2 * bytes, 2 << 2 * bytes);
  if ((spells_[place] & is_asked) != 0 || depth == kMaxDepth)
    return (spells_[place] & is_true) != 0;
  spells_[place] |= is_asked;
  const auto [choices, matches] = set_->nfa.AnyChoicesAt(place);
  const auto goes_on = [&](const Nfa::Choice& choice) {
    if (choice.lo < 0x80 && choice.hi - choice.lo >= kMaxLetterChoices) return false;
    const int left = choice.lo < 0x80 || choice.lo == choice.hi ? bytes - 1 : bytes;
    return left <= 0 || Spells(choice.next, left, depth + 1);
  };
  const bool spells = matches.empty() && std::all_of(choices.begin(), choices.end(), goes_on);
  spells_[place] |= spells ? is_true : 0;
  return spells;
}

}  // namespace commit_horizon
