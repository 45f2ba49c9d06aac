import {
  type Fields,
  type OptionsOf,
  type RecordShape,
  SCORE,
  typeOf,
  WORDS,
  withDefaults,
} from '../../core/shape.js';
import { Detector } from '../../detect/detector.js';
import { addon, Field } from '../../native.js';
import { worstOf } from '../scoring/judgement.js';
import { tail } from '../scoring/pieces.js';
import type { Judgement, ScoreRequest, Scorer } from '../scoring/scorer.js';
import { ChannelMemory } from './channel-memory.js';
import { checkScorerOptions, NAME } from './settings.js';

const LIBRARY_FIELDS = {
  name: WORDS,
  words: {
    kind: 'list',
    item: { kind: 'string', pattern: /[^\s\u00ad\u200b\u2060]/u, expected: 'a string that is not blank' },
    about: 'Words and phrases. They match as whole words, in scripts that have such a thing.',
  },
  category: { ...WORDS, about: "The label of a hit. Default: the library's name." },
  score: { ...SCORE, default: 1, about: 'The score of a hit.' },
  ignoreCase: { kind: 'boolean', default: true },
} as const satisfies Fields;

export interface WordLibrary extends OptionsOf<typeof LIBRARY_FIELDS, 'name' | 'words'> {}

const LIBRARY: RecordShape = {
  kind: 'record',
  fields: LIBRARY_FIELDS,
  required: ['name'],
  needsOneOf: ['words'],
};

const FIELDS = {
  name: { ...NAME, default: 'words' },
  libraries: { kind: 'list', item: LIBRARY, type: typeOf<readonly WordLibrary[]>() },
} as const satisfies Fields;

export interface WordLibrariesOptions extends OptionsOf<typeof FIELDS, 'libraries'> {}

export const WORDS_SHAPE: RecordShape = { kind: 'record', fields: FIELDS, needsOneOf: ['libraries'] };

/** A letter that is in no one's library. At the edge of a window it stands for the text beyond. */
const UNSEEN = '\u01c2';

/** Text as a reader takes it in: a line break is a space, and invisible characters part no word. */
function asRead(text: string): string {
  return text.replace(/[\u00ad\u200b\u2060\ufeff]/g, '').replace(/\s{2,}|[^\S ]/g, ' ');
}

/** The latest text seen of a channel, and what stands before it. `start` is a UTF-16 offset. */
interface Seen {
  start: number;
  text: string;
  lead: string;
}

/** The character before `start`, if it was seen. If not, a word at the edge counts as whole. */
function leadOf(start: number, seen: Seen | undefined): string {
  if (!seen || start < seen.start || start > seen.start + seen.text.length) return '';
  return start === seen.start ? seen.lead : UNSEEN + tail(seen.text.slice(0, start - seen.start), 2);
}

/** Finds listed words with the native engine. It reads the answer only, never the user's turn. */
export function wordLibraries(options: WordLibrariesOptions): Scorer {
  const { name, libraries: given } = withDefaults(FIELDS, checkScorerOptions(WORDS_SHAPE, options));
  const libraries = given.map((library) => withDefaults(LIBRARY_FIELDS, library));
  const detector = new Detector({
    entities: [],
    recognizers: libraries.map((library, index) => ({
      entity: String(index),
      name: library.name,
      denyList: library.words.map(asRead),
      ignoreCase: library.ignoreCase,
    })),
  });
  const libraryOfRule = detector.rules.map(({ entity }) => libraries[Number(entity)]!);
  const memory = new ChannelMemory<Seen>();

  /** The text with its edges marked, so that the cut half of a longer word is no hit. */
  function framed({ text, kind, requestId, position }: ScoreRequest): string {
    let lead = '';
    if (position && kind !== 'final') {
      const channels = memory.of(requestId);
      lead = leadOf(position.start, channels.get(position.channel));
      channels.set(position.channel, { start: position.start, text, lead });
    }
    // A window's last word may go on. The next window or the final check sees it before it leaves.
    return lead + text + (kind === 'window' ? UNSEEN : '');
  }

  function judge(request: ScoreRequest): Judgement {
    const text = asRead(framed(request));
    // Candidates, because findings merge where they overlap and keep one library's name.
    const numbers = addon.scan(detector.engine, text)?.[0];
    if (!numbers) return { scores: {} };
    const hits = new Map<(typeof libraries)[number], Set<string>>();
    for (let at = 0; at < numbers.length; at += Field.count) {
      const library = libraryOfRule[numbers[at + Field.pattern]!]!;
      const word = text.slice(numbers[at + Field.start], numbers[at + Field.end]);
      hits.set(library, (hits.get(library) ?? new Set<string>()).add(word));
    }
    return worstOf(
      Array.from(hits, ([library, words]) => ({
        scores: { [library.category ?? library.name]: library.score },
        riskWords: [...words],
        libraryHits: [{ library: library.name, words: [...words] }],
      })),
    );
  }

  return {
    name,
    score: (requests) => requests.map(judge),
    release: (requestId) => memory.release(requestId),
  };
}
