#include "patterns/program.h"

#include "patterns/pattern_fold.h"
#include "re2/prog.h"
#include "re2/regexp.h"

namespace commit_horizon {
namespace {

constexpr int64_t kMaxCompileBytes = 32 << 20;

struct Release {
  void operator()(re2::Regexp* regexp) const { regexp->Decref(); }
};
using RegexpRef = std::unique_ptr<re2::Regexp, Release>;

void AppendUtf8(char32_t rune, std::string& out) {
  uint8_t bytes[4];
  out.append(reinterpret_cast<const char*>(bytes), EncodeUtf8(rune, bytes));
}

}  // namespace

Program::Program() = default;
Program::Program(Program&&) noexcept = default;
Program::~Program() = default;

std::optional<Program> Program::Compile(std::string_view source, bool ignore_case,
                                        std::string& error) {
  const auto refuse = [&error](std::string reason) {
    error = std::move(reason);
    return std::nullopt;
  };
  if (source.size() > kMaxSourceBytes) return refuse("is longer than the limit of 1 MiB");

  re2::RegexpStatus status;
  const auto flags =
      re2::Regexp::LikePerl | (ignore_case ? re2::Regexp::FoldCase : re2::Regexp::NoParseFlags);
  const RegexpRef parsed(re2::Regexp::Parse(source, flags, &status));
  // The full text of the status quotes the pattern, which may spell a value.
  if (!parsed) return refuse("is not valid RE2: " + re2::RegexpStatus::CodeText(status.code()));

  Program program;
  if (const std::unique_ptr<std::map<int, std::string>> names{parsed->CaptureNames()}) {
    for (const auto& [group, name] : *names) {
      if (name == "value") program.value_groups_.push_back(group);
    }
  }
  const RegexpRef folded(FoldPattern(parsed.get()));
  program.span_ = MeasureSpan(folded.get());
  if (!program.span_.possible) return refuse("can never match");
  if (program.span_.splits_characters) return refuse("uses \\C, which can split a character");
  program.prog_.reset(folded->CompileToProg(kMaxCompileBytes));
  if (!program.prog_)
    return refuse("compiles to more than the limit of 32 MiB; use smaller counts");
  return program;
}

Range Program::LocateValue(const Reading& text, Range match) const {
  // Assertions need one character on either side.
  std::string bytes;
  AppendUtf8(text.RuneBefore(match.start), bytes);
  const size_t first = bytes.size();
  for (Offset at = match.start; at < match.end; at += text.at(at).units()) {
    AppendUtf8(text.at(at).rune(), bytes);
  }
  const size_t length = bytes.size() - first;
  AppendUtf8(text.RuneFrom(match.end), bytes);

  const char* const matched = bytes.data() + first;
  std::vector<absl::string_view> groups(value_groups_.back() + 1);
  if (!prog_->SearchNFA({matched, length}, bytes, re2::Prog::kAnchored, re2::Prog::kFullMatch,
                        groups.data(), static_cast<int>(groups.size()))) {
    return match;
  }
  const auto skip = [&text](Offset at, ptrdiff_t byte_count) {
    for (; byte_count > 0; at += text.at(at).units()) byte_count -= Utf8Length(text.at(at).rune());
    return at;
  };
  for (const int index : value_groups_) {
    if (groups[index].data() == nullptr) continue;
    const Offset start = skip(match.start, groups[index].data() - matched);
    return {start, skip(start, static_cast<ptrdiff_t>(groups[index].size()))};
  }
  return match;
}

}  // namespace commit_horizon
