#include "scan/lane.h"

#include <bit>

namespace commit_horizon {

Lane::Lane(Dfa& dfa, const Nfa& nfa, size_t max_bytes)
    : table_(nfa),
      words_(dfa.labels().table()),
      slots_(ColumnTable::kFirstState),
      dfa_(dfa),
      nfa_(nfa),
      max_bytes_(max_bytes) {
  Guess();
}

void Lane::Guess() {
  Context context = dfa_.first_context();
  dfa_.Advance(context, ' ');
  const Position position = Enter(context);
  table_.GuessFrom(position.state);
  words_.GuessFrom(position.word);
}

void Lane::Clear() {
  for (uint32_t number = 0; number < states_.size(); ++number) {
    dfa_.at(states_.at(number)[0]).idle_lane = 0;
  }
  table_ = ColumnTable(nfa_);
  slots_.resize(ColumnTable::kFirstState);
  states_ = {};
  guarded_ = {};
  ++generation_;
}

uint16_t Lane::Intern() {
  if (slots_.size() > UINT16_MAX) return 0;
  const auto [number, is_new] = states_.Add(key_);
  const auto state = static_cast<uint16_t>(number + ColumnTable::kFirstState);
  if (!is_new) return state;
  table_.Admit(state);
  const uint32_t earliest = key_.size() > kKeyHead ? key_[kKeyHead + 1] : kSpareSlot;
  slots_.push_back({static_cast<uint8_t>(key_[1]), static_cast<uint8_t>(earliest)});
  return state;
}

Lane::Position Lane::Enter(Context context) {
  if (context.word > UINT16_MAX) return {};
  uint16_t& idle = dfa_.at(context.state).idle_lane;
  if (idle == 0) {
    key_.assign({context.state, kSpareSlot});
    idle = Intern();
  }
  return {idle, static_cast<uint16_t>(context.word), context.tail};
}

Lane::Position Lane::NextSlowly(Position from, uint8_t byte) {
  ContextStep tail{};
  if (from.tail != kDead) {
    if (dfa_.KnownStep(from.tail, byte).next == Dfa::kUnknown && !MayGrow()) return {};
    tail = dfa_.NextTail(from.tail, byte);
  }
  const uint16_t state = NextState(from.state, byte, tail.entry);
  LabelFinder& labels = dfa_.labels();
  const std::optional<LabelFinder::Step> known = labels.KnownNext(from.word, byte);
  if (state < ColumnTable::kFirstState || (!known && !MayGrow())) return {};
  const auto [word, label] = known ? *known : labels.Next(from.word, byte);
  if (word > UINT16_MAX || (label != 0 && !MayGrow())) return {};
  return {state, static_cast<uint16_t>(word),
          label == 0 ? tail.next : dfa_.AfterLabel(tail.next, label, byte)};
}

uint16_t Lane::NextState(uint32_t state, uint8_t byte, StateId more) {
  const uint64_t key = uint64_t{more} << 24 | state << 8 | nfa_.byte_class(byte);
  if (more == kDead) {
    if (const uint16_t known = table_.Next(state, byte); known != ColumnTable::kUnknown)
      return known;
  } else if (const uint16_t* const known = guarded_.Find(key)) {
    return *known;
  }
  if (credit_ < kStepsPerTransition || !MayGrow()) return 0;
  credit_ -= kStepsPerTransition;
  const uint16_t next = std::max(Compute(state, byte, more), ColumnTable::kSpecial);
  if (more != kDead) return guarded_.Add(key, next);
  table_.Set(state, byte, next);
  return next;
}

uint16_t Lane::Compute(uint32_t state, uint8_t byte, StateId more) {
  ForEachStart(state, [&](StateId live, uint32_t) { dfa_.Prefetch(live, byte); });
  const ContextStep step = dfa_.NextContextOnce(KeyOf(state)[0], byte);
  const StateId start =
      dfa_.StartAt(more == kDead ? step.entry : dfa_.Join(step.entry, more), byte);
  key_.assign({step.next, kSpareSlot});
  bool leaves = false;
  const auto keep = [&](StateId live, uint32_t slot) {
    if (live == kDead) return false;
    leaves |= ReportsMatch(live);
    // With no match between them, a later start in the same state adds nothing to an earlier one.
    for (size_t at = kKeyHead; at < key_.size(); at += 2) {
      if (key_[at] == live && !dfa_.at(live).tries_every_end) return false;
    }
    key_.insert(key_.end(), {live, slot});
    return true;
  };

  const bool is_in_character = (byte & 0xC0) == 0x80;
  uint32_t taken = 1 << kSpareSlot;
  ForEachStart(state, [&](StateId live, uint32_t slot) {
    if (!keep(dfa_.NextOnce(live, byte), slot)) return;
    taken |= 1 << slot;
    if (is_in_character && slot == slots_[state].opened) key_[1] = slot;
  });
  const auto free_slot = static_cast<uint32_t>(std::countr_one(taken));
  if (keep(start, free_slot)) key_[1] = free_slot;
  return leaves || key_[1] >= kSlots ? 0 : Intern();
}

}  // namespace commit_horizon
