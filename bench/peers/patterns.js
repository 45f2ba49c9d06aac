// Plain patterns for the peers that bring none: no guards, no checksums, and far fewer secrets than
// the default preset has. That is less work than commit-horizon does, so it favours the peers.
export const PATTERNS = [
  '\\b\\d{4}(?:[ -]?\\d{4}){3}\\b',
  '\\b\\d{3}[ -]\\d{2}[ -]\\d{4}\\b',
  '\\b[A-Z]{2}\\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\\b',
  '[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\\.[A-Za-z]{2,}',
  '\\+\\d{1,3}(?: ?\\d){7,12}',
  '\\(?\\b\\d{3}\\)?[ .-]\\d{3}[ .-]\\d{4}\\b',
  '\\bsk-[A-Za-z0-9_-]{20,}',
  '\\bAKIA[A-Z0-9]{16}\\b',
  '\\bgh[pousr]_[A-Za-z0-9]{36}',
  '\\beyJ[A-Za-z0-9_-]+\\.[A-Za-z0-9_-]+\\.[A-Za-z0-9_-]+',
];
