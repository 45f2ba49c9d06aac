#include "patterns/pattern_fold.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "re2/regexp.h"
#include "re2/walker-inl.h"
#include "text/text.h"

namespace commit_horizon {
namespace {

using re2::Regexp;

// A wider range, such as "everything outside ASCII", holds folded characters by accident.
constexpr re2::Rune kWidestDeliberateRange = 256;

Regexp* FoldLiteral(Regexp* regexp, const re2::Rune* runes, int count) {
  std::vector<re2::Rune> folded(count);
  std::transform(runes, runes + count, folded.begin(), Fold);
  if (std::equal(folded.begin(), folded.end(), runes)) return regexp->Incref();
  // RE2 expects the letters of a case-insensitive literal in lower case, which they already are:
  // under that flag a full-width letter is parsed as a class.
  return Regexp::LiteralString(folded.data(), count, regexp->parse_flags());
}

Regexp* FoldClass(Regexp* regexp) {
  re2::CharClass* ranges = regexp->cc();
  // A negated class: [^ ] holds the no-break space, and must not gain the space for it.
  if (ranges->Contains(re2::Runemax)) return regexp->Incref();
  re2::CharClassBuilder builder;
  bool grew = false;
  for (const re2::RuneRange& range : *ranges) {
    if (range.hi < 0xA0 || range.hi - range.lo >= kWidestDeliberateRange) continue;
    for (re2::Rune rune = range.lo; rune <= range.hi; ++rune) {
      const auto folded = static_cast<re2::Rune>(Fold(rune));
      if (folded != rune && !ranges->Contains(folded)) grew |= builder.AddRange(folded, folded);
    }
  }
  if (!grew) return regexp->Incref();
  for (const re2::RuneRange& range : *ranges) builder.AddRange(range.lo, range.hi);
  return Regexp::NewCharClass(builder.GetCharClass(), regexp->parse_flags());
}

// Takes over the references in `parts`.
Regexp* Rebuild(Regexp* regexp, Regexp** parts, int count) {
  if (std::equal(parts, parts + count, regexp->sub())) {
    for (int i = 0; i < count; ++i) parts[i]->Decref();
    return regexp->Incref();
  }
  const Regexp::ParseFlags flags = regexp->parse_flags();
  switch (regexp->op()) {
    case re2::kRegexpConcat:
      return Regexp::Concat(parts, count, flags);
    case re2::kRegexpAlternate:
      return Regexp::AlternateNoFactor(parts, count, flags);
    case re2::kRegexpStar:
      return Regexp::Star(parts[0], flags);
    case re2::kRegexpPlus:
      return Regexp::Plus(parts[0], flags);
    case re2::kRegexpQuest:
      return Regexp::Quest(parts[0], flags);
    case re2::kRegexpRepeat:
      return Regexp::Repeat(parts[0], flags, regexp->min(), regexp->max());
    default:
      return Regexp::Capture(parts[0], flags, regexp->cap());
  }
}

class FoldWalker : public Regexp::Walker<Regexp*> {
 public:
  Regexp* PostVisit(Regexp* regexp, Regexp*, Regexp*, Regexp** parts, int count) override {
    switch (regexp->op()) {
      case re2::kRegexpLiteral: {
        const re2::Rune rune = regexp->rune();
        return FoldLiteral(regexp, &rune, 1);
      }
      case re2::kRegexpLiteralString:
        return FoldLiteral(regexp, regexp->runes(), regexp->nrunes());
      case re2::kRegexpCharClass:
        return FoldClass(regexp);
      default:
        return Rebuild(regexp, parts, count);
    }
  }

  // The walk is given no limit on visits.
  Regexp* ShortVisit(Regexp* regexp, Regexp*) override { return regexp->Incref(); }
};

}  // namespace

Regexp* FoldPattern(Regexp* regexp) {
  return FoldWalker().WalkExponential(regexp, nullptr, std::numeric_limits<int>::max());
}

}  // namespace commit_horizon
