// One regular expression, parsed and compiled by RE2.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "patterns/span.h"
#include "text/marked_text.h"

namespace re2 {
class Prog;
}

namespace commit_horizon {

class Program {
 public:
  static constexpr size_t kMaxSourceBytes = 1 << 20;

  // On failure, `error` completes the sentence "The pattern ...".
  static std::optional<Program> Compile(std::string_view source, bool ignore_case,
                                        std::string& error);
  Program(Program&&) noexcept;
  ~Program();

  const Span& span() const { return span_; }
  re2::Prog* prog() const { return prog_.get(); }
  bool has_value_group() const { return !value_groups_.empty(); }

  // The group named `value` within a known match, or the whole match if the group took no part.
  Range LocateValue(const Reading& text, Range match) const;

 private:
  Program();

  Span span_;
  std::unique_ptr<re2::Prog> prog_;
  std::vector<int> value_groups_;  // Ascending.
};

}  // namespace commit_horizon
