import type { Finding } from '../../detect/types.js';
import { LETTER } from './tokenizer.js';

/** A piece of the text with its likeliest entity. Offsets are UTF-16 units. */
export type Judged = Finding;

const STARTS_WORD = new RegExp(`^[${LETTER}_]`, 'v');
const HAS_WORD = /[\p{L}\p{N}]/u;
const CAPITAL = /^\p{Lu}/u;
const APOSTROPHE = /^['’ʼ]$/;
const HYPHEN = /^[-‐‑]$/;
/** What follows the apostrophe in a possessive or a contraction. */
const CLITIC = /^(s|d|m|t|ll|re|ve)$/i;
const LINE_OR_COLUMN_BREAK = /[\t-\r\x85\u2028\u2029]/;
/** A word that is likelier than this belongs to a finding beside it, however high `minScore` is. */
const LIKELY = 0.5;

/** Grows `word` to the end of `next`. The likelier of the two names the entity. */
function absorb(word: Judged, next: Judged): void {
  word.end = next.end;
  if (next.score > word.score) Object.assign(word, { entity: next.entity, score: next.score });
}

/** Joins the pieces that a finding must not part: snake_case, O'Brien, Jean-Luc. */
function wordsOf(text: string, pieces: readonly Judged[]): Judged[] {
  const textOf = (piece?: Judged): string => (piece ? text.slice(piece.start, piece.end) : '');
  /** Whether the piece at `index` is part of a word, and touches its neighbour on the side `side`. */
  const adjoins = (index: number, side: 1 | -1): boolean => {
    const left = side === 1 ? index : index - 1;
    return pieces[left]?.end === pieces[left + 1]?.start && STARTS_WORD.test(textOf(pieces[index]));
  };
  const words: Judged[] = [];
  for (let index = 0; index < pieces.length; index++) {
    const piece = pieces[index]!;
    const followsWord = adjoins(index - 1, 1);
    if (followsWord && adjoins(index, -1)) {
      absorb(words.at(-1)!, piece);
      continue;
    }
    if (followsWord && adjoins(index + 1, -1)) {
      const [before, sign, after] = [textOf(pieces[index - 1]), textOf(piece), textOf(pieces[index + 1])];
      if (APOSTROPHE.test(sign) && CLITIC.test(after)) {
        words.push({ ...piece, end: pieces[++index]!.end, score: 0 });
        continue;
      }
      // Capitals tell Jean-Luc from London-based.
      if (APOSTROPHE.test(sign) || (HYPHEN.test(sign) && CAPITAL.test(before) && CAPITAL.test(after))) {
        absorb(words.at(-1)!, pieces[++index]!);
        continue;
      }
    }
    words.push({ ...piece });
  }
  return words;
}

/** Each run of words of one entity on one line, from a word to a word. It scores as its likeliest word. */
export function findingsOf(text: string, pieces: readonly Judged[], minScore: number): Finding[] {
  const findings: Finding[] = [];
  let open: Finding | undefined;
  for (const word of wordsOf(text, pieces)) {
    const written = text.slice(word.start, word.end);
    const isLikely = word.score > 0 && word.score >= Math.min(minScore, LIKELY);
    if (!HAS_WORD.test(written)) {
      // A sign continues a finding if the model says so, or if it is a hyphen with no space before it.
      const isInside = isLikely && word.entity === open?.entity;
      if (!isInside && !(HYPHEN.test(written) && word.start === open?.end)) open = undefined;
    } else if (!isLikely) {
      open = undefined;
    } else if (open?.entity === word.entity && !LINE_OR_COLUMN_BREAK.test(text.slice(open.end, word.start))) {
      absorb(open, word);
    } else {
      open = word;
      findings.push(word);
    }
  }
  return findings.filter(({ score }) => score >= minScore);
}
