// Input: one byte of options, then two patterns, a guard before, a guard after and a text,
// separated by tabs. The streamed candidates must be those that RE2's own matcher finds in the
// two readings of the whole text, and none may start in text that had been released. Their order,
// headers and contexts must not depend on the split.
#include <set>
#include <tuple>

#include "check.h"
#include "scan/cursor.h"

namespace commit_horizon {
namespace {

using Matches = std::set<std::tuple<ProgramId, Offset, Offset>>;

struct Transcript {
  std::vector<std::tuple<ProgramId, Offset, Offset, bool, uint32_t, uint32_t>> candidates;
  std::u16string strings;

  void Add(const Candidates& batch) {
    for (const Candidate& each : batch.list) {
      candidates.emplace_back(each.pattern, each.value.start, each.value.end, each.allowed,
                              each.header_length, each.context_length);
      strings.append(batch.strings, each.strings_start,
                     each.header_length + each.context_length + each.value_length);
    }
  }
  Matches matches() const {
    Matches matches;
    for (const auto& each : candidates) matches.emplace(get<0>(each), get<1>(each), get<2>(each));
    return matches;
  }
  bool operator==(const Transcript&) const = default;
};

std::optional<Program> Compile(const Source& source) {
  std::string error;
  return Program::Compile(source.regex, false, error);
}

void AddExpected(ProgramId id, const PatternSpec& spec, Selection selection, const WholeText& text,
                 std::vector<Match>& matches) {
  const std::optional<Program> program = Compile(spec.source);
  const auto before = spec.before.empty() ? std::nullopt : Compile(spec.before[0].source);
  const auto after = spec.after.empty() ? std::nullopt : Compile(spec.after[0].source);
  std::vector<bool> preceded(text.size() + 1);
  std::vector<bool> followed(text.size() + 1);
  for (size_t from = 0; from <= text.size(); ++from) {
    for (size_t to = from; to <= text.size(); ++to) {
      if (before && text.Matches(before->prog(), from, to)) preceded[to] = true;
      if (after && text.Matches(after->prog(), from, to)) followed[from] = true;
    }
  }

  for (size_t from = 0; from < text.size(); ++from) {
    if (before && preceded[from] != spec.before[0].must_match) continue;
    const size_t preferred = text.PreferredEnd(program->prog(), from);
    if (preferred == from) continue;
    for (size_t to = text.size(); to > from; --to) {
      if (selection == Selection::kPreferred ? to != preferred
                                             : !text.Matches(program->prog(), from, to)) {
        continue;
      }
      if (after && followed[to] != spec.after[0].must_match) continue;
      matches.push_back({id, text.Units(from, to), false});
      if (selection == Selection::kEvery) continue;
      from = to - 1;
      break;
    }
  }
}

// A label changes what the guards see, and ends its cell with a line feed. The reference has
// neither.
bool HasLabel(Engine& engine, std::u16string_view units) {
  MarkedText text(&engine);
  text.Append(units);
  text.Flush();
  const Mark* mark = text.MarkFrom(0);
  const WholeText plain(units, Reading::kAsSeen);
  const auto is_edge = [&plain](const Mark& each) {
    const Mark* const unlabelled = plain.marked.MarkAt(each.start);
    return each.is_labelled || unlabelled == nullptr || unlabelled->seen.rune() != each.seen.rune();
  };
  while (mark != nullptr && !is_edge(*mark)) mark = text.MarkFrom(mark->end());
  return mark != nullptr;
}

Transcript Stream(Engine& engine, std::u16string_view units, size_t step) {
  Transcript transcript;
  Cursor cursor(engine);
  Offset released = 0;
  const auto take = [&] {
    for (const Candidate& candidate : cursor.candidates().list) {
      CHECK(candidate.value.start >= released);
    }
    transcript.Add(cursor.candidates());
    cursor.candidates().Clear();
    CHECK(cursor.horizon() >= released && cursor.horizon() <= cursor.received());
    released = cursor.horizon();
  };
  for (size_t at = 0; at < units.size(); at += step) {
    cursor.Push(units.substr(at, step));
    take();
  }
  cursor.Settle();
  take();
  CHECK(released == static_cast<Offset>(units.size()));
  return transcript;
}

// Forced and resumed scans have no exact reference; the sanitizers judge them.
void Interrupt(Engine& engine, std::u16string_view units, size_t step, size_t rounds) {
  Cursor cursor(engine);
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t at = 0; at < units.size(); at += step) {
      cursor.Push(units.substr(at, step));
      if (at % 5 == 4) cursor.Settle();
      const Offset horizon = cursor.horizon();
      const Candidates underway = cursor.Underway();
      for (const Candidate& candidate : underway.list) {
        CHECK(candidate.value.start < candidate.value.end);
        CHECK(candidate.value.end <= cursor.received());
      }
      CHECK(cursor.horizon() == horizon);
      cursor.Force(cursor.received() - 3);
      for (const Candidate& candidate : cursor.candidates().list) {
        CHECK(candidate.value.start < candidate.value.end);
        CHECK(candidate.value.end <= cursor.received());
      }
      cursor.candidates().Clear();
    }
  }
}

}  // namespace
}  // namespace commit_horizon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace commit_horizon;
  if (size == 0) return 0;
  const uint8_t options = data[0];
  std::string_view input(reinterpret_cast<const char*>(data) + 1, size - 1);
  std::vector<PatternSpec> specs{{.source = {TakeField(input)}, .validated = (options & 4) != 0}};
  if (const std::string second = TakeField(input); !second.empty()) {
    specs.push_back({.source = {second}, .allow = {specs[0].source}, .wants_context = true});
  }
  if (const std::string guard = TakeField(input); !guard.empty()) {
    specs[0].before.push_back({{guard}, (options & 8) != 0});
  }
  if (const std::string guard = TakeField(input); !guard.empty()) {
    specs[0].after.push_back({{guard}, (options & 16) != 0});
  }
  CompileError error;
  std::optional<PatternSet> set = PatternSet::Compile(specs, error);
  if (!set || set->nfa.size() > 400) return 0;
  // A cache that is emptied at every step, now and then, or never.
  const size_t small_cache = (options & 64) != 0 ? 8192 : 1;
  Engine engine(std::move(*set), (options & 128) != 0 ? small_cache : Engine::kDefaultCacheBytes);

  const size_t step = (options & 3) + 1;
  // Long enough for old text to be dropped, and for a forecast.
  std::u16string repeated = ToUnits(input);
  while ((options & 32) != 0 && !input.empty() && repeated.size() < Forecast::kLeastUnits + 64) {
    repeated += ToUnits(input);
  }
  CHECK(Stream(engine, repeated, step) == Stream(engine, repeated, repeated.size() + 1));

  const std::u16string units = ToUnits(input.substr(0, 32));
  Interrupt(engine, units, step, options == 0x7F ? 200 : 4);
  if (HasLabel(engine, units)) return 0;

  Transcript expected;
  for (const Reading::Kind kind : {Reading::kAsWritten, Reading::kAsSeen}) {
    const WholeText text(units, kind);
    if (kind == Reading::kAsSeen && text.marked.MarkFrom(0) == nullptr) break;
    std::vector<Match> matches;
    for (ProgramId id = 0; id < specs.size(); ++id) {
      if (engine.patterns()[id].value_locator) return 0;  // The reference knows whole matches only.
      AddExpected(id, specs[id], engine.patterns()[id].selection, text, matches);
    }
    Candidates candidates;
    for (const Match& match : matches) candidates.Add(engine, text.marked, kind, match);
    expected.Add(candidates);
  }
  CHECK(Stream(engine, units, step).matches() == expected.matches());
  return 0;
}
