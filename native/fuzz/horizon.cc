// Input: one byte of options, then two patterns, a guard before, a guard after and a text,
// separated by tabs. The streamed candidates must be those that RE2's own matcher finds in the
// whole text, and none may start in text that had been released.
#include <set>
#include <tuple>

#include "check.h"
#include "cursor.h"

namespace commit_horizon {
namespace {

using Matches = std::multiset<std::tuple<ProgramId, Offset, Offset>>;

std::optional<Program> Compile(const Source& source) {
  std::string error;
  return Program::Compile(source.regex, false, error);
}

void AddExpected(ProgramId id, const PatternSpec& spec, Selection selection, const WholeText& text,
                 Matches& matches) {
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
      matches.emplace(id, text.offsets[from], text.offsets[to]);
      if (selection == Selection::kEvery) continue;
      from = to - 1;
      break;
    }
  }
}

Matches Stream(Engine& engine, std::u16string_view units, size_t step) {
  Matches matches;
  Cursor cursor(engine);
  Offset released = 0;
  const auto take = [&] {
    for (const Candidate& candidate : cursor.candidates().list) {
      CHECK(candidate.value.start >= released);
      matches.emplace(candidate.pattern, candidate.value.start, candidate.value.end);
    }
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
  return matches;
}

// Forced and resumed scans have no exact reference; the sanitizers judge them.
void Interrupt(Engine& engine, std::u16string_view units, size_t step, size_t rounds) {
  Cursor cursor(engine);
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t at = 0; at < units.size(); at += step) {
      cursor.Push(units.substr(at, step));
      if (at % 5 == 4) cursor.Settle();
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
  Engine engine(std::move(*set), (options & 128) != 0 ? 1 : Engine::kDefaultCacheBytes);

  const WholeText text(input.substr(0, 32));
  const size_t step = (options & 3) + 1;
  const Matches streamed = Stream(engine, text.units, step);
  CHECK(streamed == Stream(engine, text.units, text.units.size() + 1));
  Interrupt(engine, text.units, step, options == 0x7F ? 200 : 4);

  Matches expected;
  for (ProgramId id = 0; id < specs.size(); ++id) {
    if (engine.patterns()[id].value_locator) return 0;  // The reference knows whole matches only.
    AddExpected(id, specs[id], engine.patterns()[id].selection, text, expected);
  }
  CHECK(streamed == expected);
  return 0;
}
