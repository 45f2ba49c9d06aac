// Text is folded before it is matched, so a pattern that names a folded character is folded too.
#pragma once

namespace re2 {
class Regexp;
}

namespace commit_horizon {

// Returns a new reference. Captures keep their numbers and lose their names.
re2::Regexp* FoldPattern(re2::Regexp* regexp);

}  // namespace commit_horizon
