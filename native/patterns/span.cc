#include "patterns/span.h"

#include <algorithm>

#include "re2/regexp.h"
#include "re2/walker-inl.h"
#include "text/text.h"

namespace commit_horizon {
namespace {

constexpr int kNoLimit = -1;  // As RE2 writes the maximum of x{n,}.

Span Repeat(re2::Regexp* regexp, Span body, int min, int max) {
  body.has_lazy_repeat |= (regexp->parse_flags() & re2::Regexp::NonGreedy) != 0;
  if (!body.possible || max == 0) {
    body.possible = min == 0;
    body.min = body.max = 0;
    return body;
  }
  // RE2 caps the product of nested counts at 1000, so these cannot overflow.
  body.min *= min;
  if (body.max > 0)
    body.max = max == kNoLimit || !body.bounded() ? Span::kUnbounded : body.max * max;
  return body;
}

Span Combine(const Span* parts, int count, bool alternatives) {
  Span whole{.possible = !alternatives};
  for (const Span* part = parts; part < parts + count; ++part) {
    whole.has_lazy_repeat |= part->has_lazy_repeat;
    whole.splits_characters |= part->splits_characters;
    if (!alternatives) {
      whole.possible &= part->possible;
      whole.min += part->min;
      whole.max = whole.bounded() && part->bounded() ? whole.max + part->max : Span::kUnbounded;
    } else if (part->possible) {
      whole.min = whole.possible ? std::min(whole.min, part->min) : part->min;
      whole.max = std::max(whole.max, part->max);
      whole.possible = true;
    }
  }
  return whole;
}

// The parser turns a case-insensitive letter into a class of all its cases, and back into a literal
// only for ASCII pairs. So (?i)k arrives as a class with the three-byte Kelvin sign in it.
Span Literal(const re2::Rune* runes, int count) {
  int64_t bytes = 0;
  for (int i = 0; i < count; ++i) bytes += Utf8Length(runes[i]);
  return {bytes, bytes};
}

class SpanWalker : public re2::Regexp::Walker<Span> {
 public:
  Span PostVisit(re2::Regexp* regexp, Span, Span, Span* parts, int count) override {
    switch (regexp->op()) {
      case re2::kRegexpNoMatch:
        return {.possible = false};
      case re2::kRegexpLiteral: {
        const re2::Rune rune = regexp->rune();
        return Literal(&rune, 1);
      }
      case re2::kRegexpLiteralString:
        return Literal(regexp->runes(), regexp->nrunes());
      case re2::kRegexpCharClass: {
        re2::CharClass* ranges = regexp->cc();
        if (ranges->empty()) return {.possible = false};
        return {Utf8Length(ranges->begin()->lo), Utf8Length((ranges->end() - 1)->hi)};
      }
      case re2::kRegexpAnyChar:
        return {1, 4};
      case re2::kRegexpAnyByte:
        return {.min = 1, .max = 1, .splits_characters = true};
      case re2::kRegexpConcat:
      case re2::kRegexpCapture:
        return Combine(parts, count, false);
      case re2::kRegexpAlternate:
        return Combine(parts, count, true);
      case re2::kRegexpStar:
        return Repeat(regexp, parts[0], 0, kNoLimit);
      case re2::kRegexpPlus:
        return Repeat(regexp, parts[0], 1, kNoLimit);
      case re2::kRegexpQuest:
        return Repeat(regexp, parts[0], 0, 1);
      case re2::kRegexpRepeat:
        return Repeat(regexp, parts[0], regexp->min(), regexp->max());
      default:  // Assertions and the empty match.
        return {};
    }
  }

  // The walk is given no limit on visits.
  Span ShortVisit(re2::Regexp*, Span) override { return {0, Span::kUnbounded}; }
};

}  // namespace

Span MeasureSpan(re2::Regexp* regexp) {
  return SpanWalker().WalkExponential(regexp, {}, std::numeric_limits<int>::max());
}

}  // namespace commit_horizon
