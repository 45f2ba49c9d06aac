#include "candidates.h"

#include <algorithm>

namespace commit_horizon {

void Candidates::Add(Engine& engine, const Text& text, ProgramId id, Range match, bool unsure) {
  const Offset context_start = std::max<Offset>(match.start - kContextUnits, 0);
  if (context_start < text.begin()) {
    list.push_back({id, match, JsonPlace::kOutside, unsure, false, 0, 0});
    return;
  }
  const Pattern& pattern = engine.patterns()[id];
  const Range value =
      pattern.value_locator ? pattern.value_locator->LocateValue(text, match) : match;
  if (value.start == value.end) return;

  const auto append = [&](Offset from, Offset to) {
    const size_t before = strings.size();
    text.AppendUtf16(from, to, strings);
    return static_cast<uint32_t>(strings.size() - before);
  };
  const uint32_t context_length = pattern.wants_context ? append(context_start, match.start) : 0;
  const uint32_t value_length = append(value.start, value.end);
  list.push_back({id, value, text.at(value.start).place(), unsure,
                  engine.IsAllowed(pattern, text, value), context_length, value_length});
}

void Candidates::Clear() {
  list = std::vector<Candidate>();
  std::u16string().swap(strings);
}

}  // namespace commit_horizon
