#include "scan/dfa.h"

#include <algorithm>

namespace commit_horizon {
namespace {

// Room that is not yet used costs no memory, and each move does. So a list that is used in earnest
// gets what it usually grows to at once.
template <typename Item>
void MakeRoom(std::vector<Item>& list, size_t more, size_t max_bytes) {
  constexpr size_t kUsualBytes = size_t{4} << 20;
  const size_t usual = std::min(max_bytes, kUsualBytes) / sizeof(Item);
  const size_t size = list.size() + more;
  if (size > list.capacity()) list.reserve(std::max(4 * size, size > usual / 256 ? usual : 0));
}

}  // namespace

Dfa::Dfa(PatternSet& set, size_t max_bytes)
    : table_(kSharedCells, kDead),
      rows_(2),
      set_(&set),
      limit_(std::min(max_bytes, kMaxBytes)),
      max_bytes_(limit_),
      states_(1),
      labels_(set),
      first_choices_(set.nfa, set.starts),
      first_steps_(set.nfa.class_count() * kNeighbours),
      opened_(first_steps_.size()) {
  table_.resize(kSharedCells + 2 * size_t{set.nfa.class_count()}, kUnknown);
  for (int byte = 0; byte < 256; ++byte) {
    const uint32_t first = byte < 0x80 ? 0 : set.nfa.ascii_class_count();
    columns_[byte] = static_cast<uint8_t>(set.nfa.byte_class(byte) - first);
  }
  keys_.Add({});  // The dead state's.
  first_context_ = Intern(Kind::kContext, {.before = Neighbour::kEdge});
}

StateId Dfa::Intern(Kind kind, const State& lists) {
  key_.assign({static_cast<uint32_t>(kind), static_cast<uint32_t>(lists.before),
               static_cast<uint32_t>(lists.matches.size()),
               static_cast<uint32_t>(lists.late_matches.size())});
  const size_t head = key_.size();
  for (const auto list : {lists.matches, lists.late_matches, lists.waiting}) {
    key_.insert(key_.end(), list.begin(), list.end());
  }
  const auto [number, is_new] = keys_.Add(key_);
  const size_t matches = lists.matches.size() + lists.late_matches.size();
  const StateId id = 2 * number + (matches > 0 ? 1 : 0);
  if (!is_new) return id;

  const ListSet::List kept = keys_.at(number).subspan(head);
  State state{kept.subspan(matches), kept.first(lists.matches.size()),
              kept.first(matches).subspan(lists.matches.size()), lists.before};
  for (const InstructionId each : kind == Kind::kAnchored ? state.waiting : ListSet::List()) {
    const ProgramId program = set_->nfa.program_of(each);
    if (program >= set_->patterns.size()) continue;
    state.alive |= MaskOf(program);
    state.tries_every_end |= set_->patterns[program].selection == Selection::kEvery;
  }
  MakeRoom(states_, 1, max_bytes_);
  states_.push_back(state);
  rows_.insert(rows_.end(), 2, kSharedCells);
  bytes_ += sizeof(State) + 2 * sizeof(rows_[0]);
  return id;
}

size_t Dfa::OwnCellOf(StateId state, uint8_t byte, size_t width) {
  if (uint32_t& row = rows_[RowOf(state, byte)]; row == kSharedCells) {
    const size_t cells = width * (columns_[byte | 0x7F] + 1);
    row = static_cast<uint32_t>(table_.size());
    MakeRoom(table_, cells, max_bytes_);
    table_.resize(row + cells, kUnknown);
    bytes_ += cells * sizeof(StateId);
  }
  return CellOf(state, byte, width);
}

StateId Dfa::InternAnchored(const Frontier& frontier, Neighbour before) {
  const auto& [waiting, matches, late_matches] = frontier;
  if (waiting.empty() && matches.empty() && late_matches.empty()) return kDead;
  const auto is_assertion = [this](InstructionId id) { return set_->nfa.is_assertion(id); };
  if (std::none_of(waiting.begin(), waiting.end(), is_assertion)) before = Neighbour::kOther;
  return Intern(Kind::kAnchored, {waiting, matches, late_matches, before});
}

// The state at `places_`, with the late matches in `next_`.
StateId Dfa::Arrive(uint8_t byte) {
  const Neighbour before = NeighbourOf(byte);
  if (places_.empty() && next_.late_matches.empty()) return kDead;
  key_.assign({static_cast<uint32_t>(before), static_cast<uint32_t>(places_.size())});
  key_.insert(key_.end(), places_.begin(), places_.end());
  key_.insert(key_.end(), next_.late_matches.begin(), next_.late_matches.end());
  const auto [number, is_new] = arrivals_.Add(key_);
  if (is_new) {
    set_->nfa.Close(places_, next_);
    arrived_.push_back(InternAnchored(next_, before));
  }
  return arrived_[number];
}

StateId Dfa::StepFrom(StateId state, uint8_t byte) {
  set_->nfa.Take(at(state).waiting, at(state).before, byte, places_, next_.late_matches);
  return Arrive(byte);
}

StateId Dfa::NextOnce(StateId state, uint8_t byte) {
  return steps_.FindOrAdd(KeyOfStep(state, byte), [&] { return StepFrom(state, byte); });
}

StateId Dfa::ComputeNext(StateId state, uint8_t byte) {
  const StateId* const known = steps_.Find(KeyOfStep(state, byte));
  const StateId next = known != nullptr ? *known : StepFrom(state, byte);
  const size_t cell = OwnCellOf(state, byte, 1);
  return table_[cell] = next;
}

// The result is in `places_`.
ListSet::List Dfa::Unite(std::vector<uint32_t>& own, ListSet::List sorted) {
  SortAndUnique(own);
  places_.resize(own.size() + sorted.size());
  return {places_.begin(),
          std::set_union(own.begin(), own.end(), sorted.begin(), sorted.end(), places_.begin())};
}

ContextStep Dfa::NextContextOnce(StateId context, uint8_t byte) {
  return context_steps_.FindOrAdd(KeyOfStep(context, byte),
                                  [&] { return StepContextFrom(context, byte); });
}

ContextStep Dfa::KeepStep(StateId from, uint8_t byte, ContextStep step) {
  const size_t cell = OwnCellOf(from, byte, 2);
  table_[cell] = step.next;
  table_[cell + 1] = step.entry;
  return step;
}

ContextStep Dfa::ComputeContext(StateId context, uint8_t byte) {
  const ContextStep* const known = context_steps_.Find(KeyOfStep(context, byte));
  return KeepStep(context, byte, known != nullptr ? *known : StepContextFrom(context, byte));
}

ContextStep Dfa::StepContextFrom(StateId context, uint8_t byte) {
  const State from = at(context);
  const LabelFinder::Opening& opening = labels_.Open(from.before, byte);
  next_.Clear();
  set_->nfa.Read(from.waiting, from.before, byte, next_.waiting, next_.matches);
  DropNeedlessGuards(from.before, byte);
  // Most bytes end all guards that were underway, and lead where they would from any context.
  Opened& plain =
      opened_[set_->nfa.byte_class(byte) * kNeighbours + static_cast<size_t>(from.before)];
  StateId next = plain.context;
  if (next == kUnknown || !next_.waiting.empty()) {
    next = Intern(Kind::kContext,
                  {.waiting = Unite(next_.waiting, opening.others), .before = NeighbourOf(byte)});
    if (next_.waiting.empty()) plain.context = next;
  }
  StateId entry = plain.entry;
  if (entry == kUnknown || !next_.matches.empty()) {
    entry = Intern(Kind::kEntry,
                   {.matches = Unite(next_.matches, opening.matched), .before = from.before});
    if (next_.matches.empty()) plain.entry = entry;
  }
  return {next, entry};
}

ContextStep Dfa::ComputeTail(StateId tail, uint8_t byte) {
  next_.Clear();
  set_->nfa.Read(at(tail).waiting, at(tail).before, byte, next_.waiting, next_.matches);
  DropNeedlessGuards(at(tail).before, byte);
  SortAndUnique(next_.waiting);
  SortAndUnique(next_.matches);
  ContextStep step{};
  if (!next_.waiting.empty())
    step.next = Intern(Kind::kTail, {.waiting = next_.waiting, .before = NeighbourOf(byte)});
  if (!next_.matches.empty()) step.entry = Intern(Kind::kEntry, {.matches = next_.matches});
  return KeepStep(tail, byte, step);
}

StateId Dfa::Join(StateId entry, StateId more) {
  const uint64_t key = uint64_t{entry} << 32 | more;
  if (const StateId* const known = joined_.Find(key)) return *known;
  key_.assign(at(more).matches.begin(), at(more).matches.end());
  const State both{.matches = Unite(key_, at(entry).matches), .before = at(entry).before};
  return joined_.Add(key, Intern(Kind::kEntry, both));
}

const Dfa::FirstSteps& Dfa::FirstStepsAt(Neighbour before, uint8_t byte) {
  const Nfa& nfa = set_->nfa;
  auto& steps = first_steps_[nfa.byte_class(byte) * kNeighbours + static_cast<size_t>(before)];
  if (steps) return *steps;
  steps.emplace().is_guard.resize(nfa.program_count());
  for (const Nfa::Choice& choice : first_choices_.At(before, byte).bytes) {
    if (!choice.Takes(byte)) continue;
    const ProgramId pattern = nfa.program_of(choice.next);
    steps->list.push_back({pattern, choice.next});
    for (const Guard& guard : set_->patterns[pattern].before) steps->is_guard[guard.program] = 1;
  }
  bytes_ += steps->list.capacity() * sizeof(FirstStep) + steps->is_guard.size();
  return *steps;
}

void Dfa::DropNeedlessGuards(Neighbour before, uint8_t byte) {
  if (next_.matches.empty()) return;
  const std::vector<uint8_t>& is_guard = FirstStepsAt(before, byte).is_guard;
  std::erase_if(next_.matches, [&is_guard](ProgramId guard) { return is_guard[guard] == 0; });
}

// No pattern begins with a continuation byte, so a start is always at a character's first byte.
StateId Dfa::ComputeStart(StateId entry, uint8_t byte) {
  const std::vector<FirstStep>& all = FirstStepsAt(at(entry).before, byte).list;
  const std::vector<uint8_t>& admitted = AdmittedAt(entry);
  places_.resize(all.size());
  size_t count = 0;
  for (const auto [pattern, place] : all) {
    places_[count] = place;
    count += admitted[pattern];
  }
  places_.resize(count);
  next_.late_matches.clear();  // No pattern matches the empty text.
  const StateId start = Arrive(byte);
  const size_t cell = OwnCellOf(entry, byte, 1);
  return table_[cell] = start;
}

const std::vector<uint8_t>& Dfa::AdmittedAt(StateId entry) {
  const auto [known, is_new] = admitted_.try_emplace(entry, set_->patterns.size());
  if (!is_new) return known->second;
  std::vector<uint8_t> is_matched(set_->nfa.program_count());
  for (const ProgramId guard : at(entry).matches) is_matched[guard] = 1;
  std::transform(set_->patterns.begin(), set_->patterns.end(), known->second.begin(),
                 [&](const Pattern& pattern) {
                   bool holds = true;
                   for (const Guard& guard : pattern.before)
                     holds &= (is_matched[guard.program] != 0) == guard.must_match;
                   return holds;
                 });
  bytes_ += 2 * kMapEntryBytes + set_->patterns.size();
  return known->second;
}

StateId Dfa::AfterLabel(StateId tail, LabelFinder::Label label, uint8_t byte) {
  const Neighbour before = NeighbourOf(byte);
  const uint64_t step = (tail * kNeighbours + static_cast<uint64_t>(before)) << 32 | label;
  if (const StateId* const known = after_label_.Find(step)) return *known;
  const State from = at(tail);
  const ListSet::List added = labels_.PlacesAfter(label);
  next_.Clear();
  std::set_union(from.waiting.begin(), from.waiting.end(), added.begin(), added.end(),
                 std::back_inserter(next_.waiting));
  return after_label_.Add(step, Intern(Kind::kTail, {.waiting = next_.waiting, .before = before}));
}

bool Dfa::MatchesMore(StateId state, Context other) {
  // What matches the empty text matches in both.
  std::vector<InstructionId> both = set_->guard_starts;
  for (const StateId each : {other.state, other.tail})
    both.insert(both.end(), at(each).waiting.begin(), at(each).waiting.end());
  const std::vector<ProgramId> own = set_->nfa.Close(at(state).waiting).matches;
  const std::vector<ProgramId> others = set_->nfa.Close(both).matches;
  return !std::includes(others.begin(), others.end(), own.begin(), own.end());
}

StateId Dfa::StartOf(ProgramId program, Neighbour before) {
  const size_t index = program * kNeighbours + static_cast<size_t>(before);
  if (index >= starts_.size()) starts_.resize(index + 1, kUnknown);
  if (starts_[index] == kUnknown) starts_[index] = InternAnchored(set_->nfa.Start(program), before);
  return starts_[index];
}

StateId Dfa::Without(StateId state, ProgramId pattern) {
  next_.Clear();
  for (const InstructionId id : at(state).waiting) {
    if (set_->nfa.program_of(id) != pattern) next_.waiting.push_back(id);
  }
  return InternAnchored(next_, at(state).before);
}

const std::vector<ProgramId>& Dfa::MatchesAtEnd(StateId state) {
  const auto [entry, is_new] = matches_at_end_.try_emplace(state);
  if (is_new) {
    set_->nfa.Step(at(state).waiting, at(state).before, Nfa::kEndOfText, next_);
    entry->second = next_.late_matches;
    bytes_ += 2 * kMapEntryBytes;
  }
  return entry->second;
}

void Dfa::Keep::operator()(StateId& anchored) const {
  if (old_ == nullptr || anchored == kDead) return;
  anchored = fresh_->Intern(Kind::kAnchored, old_->states_[anchored / 2]);
}

void Dfa::Keep::operator()(Context& context) const {
  if (old_ == nullptr) return;
  context = {
      fresh_->Intern(Kind::kContext, old_->states_[context.state / 2]),
      fresh_->labels_.Adopt(old_->labels_, context.word),
      context.tail == kDead ? kDead : fresh_->Intern(Kind::kTail, old_->states_[context.tail / 2])};
}

}  // namespace commit_horizon
