import type { Vocabulary } from './vocabulary.js';

/** A word or a single sign, with its tokens. Offsets are UTF-16 units of the original text. */
export interface Piece {
  start: number;
  end: number;
  ids: number[];
}

const KANA = String.raw`[\p{sc=Hiragana}\p{sc=Katakana}\u30fc]`;
/** A character of a word, in the scripts that put spaces between words. */
export const LETTER = String.raw`[[\p{L}\p{M}\p{N}]--\p{sc=Han}--${KANA}]`;
/** Zero-width and control characters. BERT deletes them, so they do not end a word. */
const UNSEEN = String.raw`[[\p{C}\ufffd]--\p{White_Space}]`;

/**
 * The text is split before it is normalized, so offsets need no mapping back. Unlike BERT's own rule,
 * symbols and kana are split from a word: it would read a name with an emoji attached as one unknown token.
 * The bounds keep the regex's stack small.
 */
const PIECE = new RegExp(
  [
    `${LETTER}(?:[${LETTER}${UNSEEN}]{0,999}${LETTER})?`,
    String.raw`${KANA}[${KANA}\p{M}]{0,999}`,
    String.raw`[^\p{White_Space}${UNSEEN}]\p{M}{0,999}`,
  ].join('|'),
  'gv',
);
const ALL_UNSEEN = new RegExp(UNSEEN, 'gv');

/** In code points. A longer word is unknown, as it was in training. */
const MAX_WORD = 100;

function normalize(word: string, { lowerCase, stripAccents }: Vocabulary): string[] {
  const seen = word.replace(ALL_UNSEEN, '');
  const plain = stripAccents ? seen.normalize('NFD').replace(/\p{Mn}/gu, '') : seen.normalize('NFC');
  // One character at a time, because BERT has no rule for a final sigma.
  return [...(lowerCase ? Array.from(plain, (character) => character.toLowerCase()).join('') : plain)];
}

/** The longest entry that fits, again and again. */
function wordPiece(characters: string[], { ids, prefix, unknown }: Vocabulary): number[] {
  if (characters.length > MAX_WORD) return [unknown];
  const found: number[] = [];
  for (let from = 0, to = characters.length; from < characters.length; ) {
    if (to === from) return [unknown];
    const id = ids.get((from > 0 ? prefix : '') + characters.slice(from, to).join(''));
    if (id === undefined) {
      to--;
    } else {
      found.push(id);
      [from, to] = [to, characters.length];
    }
  }
  return found;
}

export function tokenize(text: string, vocabulary: Vocabulary): Piece[] {
  return Array.from(text.matchAll(PIECE), ({ 0: word, index }) => ({
    start: index,
    end: index + word.length,
    ids: wordPiece(normalize(word, vocabulary), vocabulary),
  })).filter(({ ids }) => ids.length > 0);
}
