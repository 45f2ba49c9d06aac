// Input: pattern, tab, text. Every match that RE2 finds must lie within the measured span.
#include "check.h"
#include "patterns/program.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace commit_horizon;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  std::string error;
  const std::optional<Program> program = Program::Compile(TakeField(input), false, error);
  CHECK(program.has_value() == error.empty());
  if (!program || !IsSmall(program->prog())) return 0;

  const WholeText text(ToUnits(input.substr(0, 24)), Reading::kAsSeen);
  for (size_t from = 0; from <= text.size(); ++from) {
    for (size_t to = from; to <= text.size(); ++to) {
      if (!text.Matches(program->prog(), from, to)) continue;
      const auto bytes = static_cast<int64_t>(text.Bytes(from, to));
      CHECK(bytes >= program->span().min && bytes <= program->span().max);
    }
  }
  return 0;
}
