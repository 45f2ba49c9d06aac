#include "dfa.h"

#include <algorithm>

namespace commit_horizon {

bool Dfa::Key::operator==(const Key& other) const {
  return before == other.before && frontier.waiting == other.frontier.waiting &&
         frontier.matches == other.frontier.matches &&
         frontier.late_matches == other.frontier.late_matches;
}

size_t Dfa::KeyHash::operator()(const Key& key) const {
  uint64_t hash = static_cast<uint64_t>(key.before) + 1;
  for (const auto* ids :
       {&key.frontier.waiting, &key.frontier.matches, &key.frontier.late_matches}) {
    for (const uint32_t id : *ids) hash = Mix(hash, id);
  }
  return static_cast<size_t>(hash ^ (hash >> 32));
}

size_t Dfa::KeyHash::operator()(const ByGuard& key) const {
  uint64_t hash = static_cast<uint64_t>(key.second) + 1;
  for (const uint32_t value : key.first) hash = Mix(hash, value);
  return static_cast<size_t>(hash ^ (hash >> 32));
}

Dfa::Dfa(PatternSet& set, size_t max_bytes)
    : set_(set), limit_(max_bytes), max_bytes_(max_bytes), guards_(set.nfa) {
  Clear();
}

void Dfa::Clear() {
  table_.assign(set_.nfa.class_count(), kDead);  // The dead state's row.
  states_.clear();
  ids_.clear();
  guards_ = Guards(set_.nfa);
  contexts_.clear();
  entries_.clear();
  starts_.clear();
  matches_at_end_.clear();
  bytes_ = 0;
  ByGuard first{{}, Neighbour::kEdge};
  for (const ProgramId guard : set_.guards_before) first.first.push_back(guards_.Start(guard));
  first_context_ = InternContext(first);
}

StateId Dfa::Intern(Frontier frontier, Neighbour before) {
  const bool has_match = !frontier.matches.empty() || !frontier.late_matches.empty();
  if (frontier.waiting.empty() && !has_match) return kDead;
  const auto is_assertion = [this](InstructionId id) { return set_.nfa.is_assertion(id); };
  if (std::none_of(frontier.waiting.begin(), frontier.waiting.end(), is_assertion)) {
    before = Neighbour::kOther;
  }
  const auto [entry, is_new] = ids_.try_emplace({std::move(frontier), before}, kDead);
  if (!is_new) return entry->second;

  State state{.frontier = &entry->first.frontier, .before = before};
  for (const InstructionId id : state.frontier->waiting) {
    const ProgramId program = set_.nfa.program_of(id);
    if (program >= set_.patterns.size()) continue;
    state.alive |= MaskOf(program);
    state.tries_every_end |= set_.patterns[program].selection == Selection::kEvery;
  }
  Charge(state.frontier->waiting.capacity() * sizeof(InstructionId));
  return entry->second = AddRow(state, set_.nfa.class_count(), has_match);
}

StateId Dfa::InternContext(const ByGuard& key) {
  const auto [entry, is_new] = contexts_.try_emplace(key, kDead);
  if (!is_new) return entry->second;
  Charge(key.first.size() * sizeof(Guards::State));
  return entry->second = AddRow({.guards = &entry->first.first, .before = key.second},
                                size_t{2} * set_.nfa.class_count(), false);
}

StateId Dfa::AddRow(const State& state, size_t entries, bool has_match) {
  if (ReportsMatch(static_cast<StateId>(table_.size() + 1)) != has_match) table_.push_back(kDead);
  table_.push_back(static_cast<StateId>(states_.size()));
  const auto id = static_cast<StateId>(table_.size());
  table_.resize(table_.size() + entries, kUnknown);
  states_.push_back(state);
  bytes_ += entries * sizeof(StateId) + sizeof(State);
  return id;
}

StateId Dfa::ComputeNext(StateId state, uint8_t byte) {
  const State from = at(state);
  const StateId next =
      Intern(set_.nfa.Step(from.frontier->waiting, from.before, byte), NeighbourOf(byte));
  return table_[state + set_.nfa.byte_class(byte)] = next;
}

ContextStep Dfa::ComputeContext(StateId context, uint8_t byte) {
  const State from = at(context);
  const size_t count = from.guards->size();
  next_.first.resize(count);
  next_.second = NeighbourOf(byte);
  matched_.first.assign(count / 32 + 1, 0);
  matched_.second = from.before;
  for (size_t i = 0; i < count; ++i) {
    const Guards::Step step = guards_.Next((*from.guards)[i], byte);
    next_.first[i] = step.next;
    matched_.first[i / 32] |= uint32_t{step.matched} << i % 32;
  }

  // No pattern begins with a continuation byte, so a start is always at a character's first byte.
  const ContextStep step{InternContext(next_), Next(Entry(matched_), byte)};
  StateId* entry = &table_[context + 2 * set_.nfa.byte_class(byte)];
  entry[0] = step.context;
  entry[1] = step.start;
  return step;
}

StateId Dfa::Entry(const ByGuard& guards_matched) {
  const auto [entry, is_new] = entries_.try_emplace(guards_matched, kDead);
  if (!is_new) return entry->second;
  const std::vector<uint32_t>& bits = guards_matched.first;
  Charge(bits.size() * sizeof(uint32_t));

  const std::vector<ProgramId>& all = set_.guards_before;
  const auto holds = [&](const Guard& guard) {
    const auto i = std::lower_bound(all.begin(), all.end(), guard.program) - all.begin();
    return ((bits[i / 32] >> i % 32 & 1) != 0) == guard.must_match;
  };
  std::vector<ProgramId> admitted;
  for (ProgramId id = 0; id < set_.patterns.size(); ++id) {
    const std::vector<Guard>& guards = set_.patterns[id].before;
    if (std::all_of(guards.begin(), guards.end(), holds)) admitted.push_back(id);
  }
  return entry->second = Intern(set_.nfa.Start(admitted), guards_matched.second);
}

bool Dfa::MatchesMore(StateId context, StateId other) {
  const std::vector<Guards::State>& own = *at(context).guards;
  return !std::equal(own.begin(), own.end(), at(other).guards->begin(),
                     [this](Guards::State first, Guards::State second) {
                       return !guards_.Matches(first) || guards_.Matches(second);
                     });
}

StateId Dfa::StartOf(ProgramId program, Neighbour before) {
  const auto [entry, is_new] = starts_.try_emplace(program * 4 + static_cast<int>(before), kDead);
  if (is_new) entry->second = Intern(set_.nfa.Start({&program, 1}), before);
  return entry->second;
}

StateId Dfa::Without(StateId state, ProgramId pattern) {
  Frontier rest;
  for (const InstructionId id : at(state).frontier->waiting) {
    if (set_.nfa.program_of(id) != pattern) rest.waiting.push_back(id);
  }
  return Intern(std::move(rest), at(state).before);
}

const std::vector<ProgramId>& Dfa::MatchesAtEnd(StateId state) {
  const auto [entry, is_new] = matches_at_end_.try_emplace(state);
  if (is_new) {
    const State& from = at(state);
    entry->second =
        set_.nfa.Step(from.frontier->waiting, from.before, Nfa::kEndOfText).late_matches;
    Charge(0);
  }
  return entry->second;
}

void Dfa::Collect(const std::function<void(const Keep&)>& visit) {
  const auto old_ids = std::move(ids_);  // Owns the frontiers that old_states points to.
  const auto old_contexts = std::move(contexts_);
  const Guards old_guards = std::move(guards_);
  const auto old_states = std::move(states_);
  const auto old_table = std::move(table_);
  Clear();
  visit([&](StateId& id) {
    if (id == kDead) return;
    const State& state = old_states[old_table[id - 1]];
    if (state.guards == nullptr) {
      id = Intern(*state.frontier, state.before);
      return;
    }
    ByGuard key{*state.guards, state.before};
    for (Guards::State& guard : key.first) guard = guards_.Adopt(old_guards, guard);
    id = InternContext(key);
  });
  // If the states in use fill the cache by themselves, leave room, or every byte would empty it.
  limit_ = std::max(max_bytes_, memory() * 2);
}

}  // namespace commit_horizon
