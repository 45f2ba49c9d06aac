#include "dfa.h"

#include <algorithm>

namespace commit_horizon {

Dfa::Dfa(PatternSet& set, size_t max_bytes)
    : table_(set.nfa.class_count(), kDead),  // The dead state's row.
      set_(&set),
      limit_(max_bytes),
      max_bytes_(max_bytes),
      labels_(set),
      first_steps_(set.nfa.class_count() * kNeighbours),
      has_matched_(set.nfa.program_count()) {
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
  if (!is_new) return rows_[number];

  const ListSet::List kept = keys_.at(number).subspan(head);
  const size_t matches = lists.matches.size() + lists.late_matches.size();
  State state{kept.subspan(matches), kept.first(lists.matches.size()),
              kept.first(matches).subspan(lists.matches.size()), lists.before};
  for (const InstructionId id : kind == Kind::kAnchored ? state.waiting : ListSet::List()) {
    const ProgramId program = set_->nfa.program_of(id);
    if (program >= set_->patterns.size()) continue;
    state.alive |= MaskOf(program);
    state.tries_every_end |= set_->patterns[program].selection == Selection::kEvery;
  }
  states_.push_back(state);

  if (ReportsMatch(static_cast<StateId>(table_.size() + 1)) != (matches > 0))
    table_.push_back(kDead);
  table_.push_back(number);
  rows_.push_back(static_cast<StateId>(table_.size()));
  const size_t entries = size_t{set_->nfa.class_count()} * (kind == Kind::kContext ? 2 : 1);
  table_.resize(table_.size() + entries, kUnknown);
  bytes_ += entries * sizeof(StateId) + sizeof(State);
  return rows_.back();
}

StateId Dfa::InternAnchored(const Frontier& frontier, Neighbour before) {
  const auto& [waiting, matches, late_matches] = frontier;
  if (waiting.empty() && matches.empty() && late_matches.empty()) return kDead;
  const auto is_assertion = [this](InstructionId id) { return set_->nfa.is_assertion(id); };
  if (std::none_of(waiting.begin(), waiting.end(), is_assertion)) before = Neighbour::kOther;
  return Intern(Kind::kAnchored, {waiting, matches, late_matches, before});
}

StateId Dfa::ComputeNext(StateId state, uint8_t byte) {
  set_->nfa.Step(at(state).waiting, at(state).before, byte, next_);
  const StateId next = InternAnchored(next_, NeighbourOf(byte));
  return table_[state + set_->nfa.byte_class(byte)] = next;
}

ContextStep Dfa::ComputeContext(StateId context, uint8_t byte) {
  const State from = at(context);
  const LabelFinder::Opening& opening = labels_.Open(from.before, byte);
  next_.waiting = opening.others;
  next_.matches = opening.matched;
  set_->nfa.Read(from.waiting, from.before, byte, next_.waiting, next_.matches);
  SortAndUnique(next_.waiting);
  SortAndUnique(next_.matches);
  const StateId next =
      Intern(Kind::kContext, {.waiting = next_.waiting, .before = NeighbourOf(byte)});
  const StateId entry = Intern(Kind::kEntry, {.matches = next_.matches, .before = from.before});

  // No pattern begins with a continuation byte, so a start is always at a character's first byte.
  const uint32_t byte_class = set_->nfa.byte_class(byte);
  StateId start = table_[entry + byte_class];
  if (start == kUnknown) start = ComputeStart(entry, byte);
  table_[context + 2 * byte_class] = next;
  table_[context + 2 * byte_class + 1] = table_[entry + byte_class] = start;
  return {next, start};
}

StateId Dfa::ComputeStart(StateId entry, uint8_t byte) {
  Nfa& nfa = set_->nfa;
  const State from = at(entry);
  auto& all = first_steps_[nfa.byte_class(byte) * kNeighbours + static_cast<size_t>(from.before)];
  if (!all) {
    nfa.Step(set_->start.waiting, from.before, byte, all.emplace());
    bytes_ += (all->waiting.size() + all->matches.size()) * sizeof(InstructionId);
  }

  for (const ProgramId guard : from.matches) has_matched_[guard] = 1;
  const auto admits = [this](ProgramId pattern) {
    const std::vector<Guard>& guards = set_->patterns[pattern].before;
    return std::all_of(guards.begin(), guards.end(), [this](const Guard& guard) {
      return (has_matched_[guard.program] == 1) == guard.must_match;
    });
  };
  next_.Clear();
  std::copy_if(all->matches.begin(), all->matches.end(), std::back_inserter(next_.matches), admits);
  for (auto rest = std::span<const InstructionId>(all->waiting); !rest.empty();) {
    const auto own = nfa.TakeProgram(rest);
    if (admits(nfa.program_of(own[0])))
      next_.waiting.insert(next_.waiting.end(), own.begin(), own.end());
  }
  for (const ProgramId guard : from.matches) has_matched_[guard] = 0;
  return InternAnchored(next_, NeighbourOf(byte));
}

StateId Dfa::AfterLabel(StateId context, LabelFinder::Label label) {
  const auto [entry, is_new] = after_label_.try_emplace(uint64_t{context} << 32 | label, kDead);
  if (!is_new) return entry->second;
  bytes_ += kMapEntryBytes;
  const State from = at(context);
  const ListSet::List added = labels_.PlacesAfter(label);
  next_.Clear();
  std::set_union(from.waiting.begin(), from.waiting.end(), added.begin(), added.end(),
                 std::back_inserter(next_.waiting));
  return entry->second = Intern(Kind::kContext, {.waiting = next_.waiting, .before = from.before});
}

bool Dfa::MatchesMore(StateId context, StateId other) {
  // What matches the empty text matches in both.
  std::vector<InstructionId> both = set_->guard_starts;
  both.insert(both.end(), at(other).waiting.begin(), at(other).waiting.end());
  const std::vector<ProgramId> own = set_->nfa.Close(at(context).waiting).matches;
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
  anchored = fresh_->Intern(Kind::kAnchored, old_->states_[old_->table_[anchored - 1]]);
}

void Dfa::Keep::operator()(Context& context) const {
  if (old_ == nullptr) return;
  context = {fresh_->Intern(Kind::kContext, old_->states_[old_->table_[context.state - 1]]),
             fresh_->labels_.Adopt(old_->labels_, context.word)};
}

}  // namespace commit_horizon
