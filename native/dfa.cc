#include "dfa.h"

#include <algorithm>

namespace commit_horizon {

bool Dfa::Key::operator==(const Key& other) const {
  return before == other.before && is_context == other.is_context &&
         frontier.waiting == other.frontier.waiting && frontier.matches == other.frontier.matches &&
         frontier.late_matches == other.frontier.late_matches;
}

size_t Dfa::KeyHash::operator()(const Key& key) const {
  uint64_t hash = static_cast<uint64_t>(key.before) + 1;
  for (const auto* ids :
       {&key.frontier.waiting, &key.frontier.matches, &key.frontier.late_matches}) {
    for (const uint32_t id : *ids) hash = (hash ^ (hash >> 29) ^ id) * 0x9E3779B97F4A7C15;
  }
  return static_cast<size_t>(hash ^ (hash >> 32));
}

Dfa::Dfa(PatternSet& set, size_t max_bytes) : set_(set), limit_(max_bytes), max_bytes_(max_bytes) {
  Clear();
}

void Dfa::Clear() {
  table_.assign(set_.nfa.class_count(), kDead);  // The dead state's row.
  states_.clear();
  ids_.clear();
  entries_.clear();
  starts_.clear();
  matches_at_end_.clear();
  bytes_ = 0;
  first_context_ = Intern(set_.nfa.Start(set_.guards_before), Neighbour::kEdge, true);
}

StateId Dfa::Intern(Frontier frontier, Neighbour before, bool is_context) {
  const bool has_match = !frontier.matches.empty() || !frontier.late_matches.empty();
  if (!is_context) {
    if (frontier.waiting.empty() && !has_match) return kDead;
    const auto is_assertion = [this](InstructionId id) { return set_.nfa.is_assertion(id); };
    if (std::none_of(frontier.waiting.begin(), frontier.waiting.end(), is_assertion)) {
      before = Neighbour::kOther;
    }
  }
  const auto [entry, is_new] = ids_.try_emplace({std::move(frontier), before, is_context}, kDead);
  if (!is_new) return entry->second;

  State state{.frontier = &entry->first.frontier, .before = before, .is_context = is_context};
  for (const InstructionId id : state.frontier->waiting) {
    const ProgramId program = set_.nfa.program_of(id);
    if (program >= set_.patterns.size()) continue;
    state.alive |= MaskOf(program);
    state.tries_every_end |= set_.patterns[program].selection == Selection::kEvery;
  }
  if (ReportsMatch(static_cast<StateId>(table_.size() + 1)) != has_match) table_.push_back(kDead);
  table_.push_back(static_cast<StateId>(states_.size()));
  entry->second = static_cast<StateId>(table_.size());
  const size_t row = size_t{set_.nfa.class_count()} * (is_context ? 2 : 1);
  table_.resize(table_.size() + row, kUnknown);
  states_.push_back(state);
  Charge((row + state.frontier->waiting.capacity()) * sizeof(StateId) + sizeof(State));
  return entry->second;
}

StateId Dfa::ComputeNext(StateId state, uint8_t byte) {
  const State from = at(state);
  const StateId next =
      Intern(set_.nfa.Step(from.frontier->waiting, from.before, byte), NeighbourOf(byte), false);
  return table_[state + set_.nfa.byte_class(byte)] = next;
}

ContextStep Dfa::ComputeContext(StateId context, uint8_t byte) {
  const State from = at(context);
  Frontier next = set_.nfa.Step(from.frontier->waiting, from.before, byte, set_.guards_before);
  std::vector<ProgramId> guards_matched;
  std::set_union(from.frontier->matches.begin(), from.frontier->matches.end(),
                 next.late_matches.begin(), next.late_matches.end(),
                 std::back_inserter(guards_matched));
  next.late_matches.clear();

  // No pattern begins with a continuation byte, so a start is always at a character's first byte.
  const ContextStep step{Intern(std::move(next), NeighbourOf(byte), true),
                         Next(Entry(std::move(guards_matched), from.before), byte)};
  StateId* entry = &table_[context + 2 * set_.nfa.byte_class(byte)];
  entry[0] = step.context;
  entry[1] = step.start;
  return step;
}

StateId Dfa::Entry(std::vector<ProgramId> guards_matched, Neighbour before) {
  const auto [entry, is_new] = entries_.try_emplace({std::move(guards_matched), before}, kDead);
  if (!is_new) return entry->second;
  const std::vector<ProgramId>& matched = entry->first.first;
  Charge(matched.capacity() * sizeof(ProgramId));

  const auto holds = [&matched](const Guard& guard) {
    return std::binary_search(matched.begin(), matched.end(), guard.program) == guard.must_match;
  };
  std::vector<ProgramId> admitted;
  for (ProgramId id = 0; id < set_.patterns.size(); ++id) {
    const std::vector<Guard>& guards = set_.patterns[id].before;
    if (std::all_of(guards.begin(), guards.end(), holds)) admitted.push_back(id);
  }
  return entry->second = Intern(set_.nfa.Start(admitted), before, false);
}

StateId Dfa::StartOf(ProgramId program, Neighbour before) {
  const auto [entry, is_new] = starts_.try_emplace(program * 4 + static_cast<int>(before), kDead);
  if (is_new) entry->second = Intern(set_.nfa.Start({&program, 1}), before, false);
  return entry->second;
}

StateId Dfa::Without(StateId state, ProgramId pattern) {
  Frontier rest;
  for (const InstructionId id : at(state).frontier->waiting) {
    if (set_.nfa.program_of(id) != pattern) rest.waiting.push_back(id);
  }
  return Intern(std::move(rest), at(state).before, false);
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
  const auto old_states = std::move(states_);
  const auto old_table = std::move(table_);
  Clear();
  visit([&](StateId& id) {
    if (id == kDead) return;
    const State& state = old_states[old_table[id - 1]];
    id = Intern(*state.frontier, state.before, state.is_context);
  });
  // If the states in use fill the cache by themselves, leave room, or every byte would empty it.
  limit_ = std::max(max_bytes_, bytes_ * 2);
}

}  // namespace commit_horizon
