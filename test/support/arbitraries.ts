import fc from 'fast-check';
import {
  ASSERTION_SOURCES,
  assertion,
  choice,
  leastLength,
  repeat,
  sequence,
  set,
  toSource,
} from './reference.js';
import { asSeen } from './reference-reading.js';

/** PROPERTY_RUNS multiplies the number of cases, for a longer search. */
export const runs = (count) => ({ seed: 20261225, numRuns: count * Number(process.env.PROPERTY_RUNS ?? 1) });

// Few characters, so that matches overlap often.
const common = fc.constantFrom('a', 'a', 'a', 'b', 'b', '1', ' ');
const rare = fc.constantFrom('\n', 'é', '中', '😀');
const patternCharacter = fc.oneof({ arbitrary: common, weight: 12 }, rare);

export function trees({ assertions = true, lazy = true, unbounded = true } = {}) {
  const characters = fc
    .tuple(fc.array(patternCharacter, { minLength: 1, maxLength: 2 }), fc.nat(7))
    .map(([members, roll]) => set(members, roll === 0));
  const leaf = assertions
    ? fc.oneof({ arbitrary: characters, weight: 9 }, fc.constantFrom(...ASSERTION_SOURCES).map(assertion))
    : characters;
  const counts = [
    [0, 1],
    [1, 2],
    [0, 3],
    [2, 2],
    [2, 4],
  ];
  if (unbounded) counts.push([0, Infinity], [1, Infinity], [1, Infinity], [2, Infinity]);
  const grow = (part) =>
    fc.oneof(
      leaf,
      fc.array(part, { minLength: 2, maxLength: 3 }).map((parts) => sequence(...parts)),
      fc.array(part, { minLength: 2, maxLength: 2 }).map((parts) => choice(...parts)),
      // Dialects disagree on a repeat of nothing, so the body always reads a character.
      fc
        .tuple(
          part.filter((body) => leastLength(body) > 0),
          fc.constantFrom(...counts),
          fc.nat(5),
        )
        .map(([body, [min, max], roll]) => repeat(body, min, max, lazy && roll === 0 && max > min)),
    );
  return grow(grow(grow(leaf)));
}

export const patterns = (options) => trees(options).filter((tree) => leastLength(tree) > 0);

const sometimes = (arbitrary, oneIn) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, arbitrary);
const checksum = (value) => Array.from(value).reduce((sum, c) => sum + c.codePointAt(0), 0) % 3 !== 0;
const GUARDS = ['precededBy', 'notPrecededBy', 'followedBy', 'notFollowedBy'];

export const recognizerSets = fc
  .array(
    fc.record({
      pattern: patterns(),
      precededBy: sometimes(trees({ lazy: false }), 12),
      notPrecededBy: sometimes(patterns({ lazy: false }), 4),
      followedBy: sometimes(trees({ lazy: false, unbounded: false }), 12),
      notFollowedBy: sometimes(patterns({ lazy: false, unbounded: false }), 3),
      validate: sometimes(fc.constant(checksum), 4),
    }),
    { minLength: 1, maxLength: 3 },
  )
  .map((list) =>
    list.map((recognizer, index) => ({ ...recognizer, entity: `E${index}`, score: 1 - index / 10 })),
  );

export const toDefinition = ({ entity, score, pattern, validate, ...guards }) => ({
  entity,
  score,
  validate,
  patterns: [toSource(pattern)],
  ...Object.fromEntries(GUARDS.filter((key) => guards[key]).map((key) => [key, toSource(guards[key])])),
});

const odd = fc.constantFrom('\u00a0', '１', '\ud83d', '\ude00');
export const texts = fc
  .array(
    fc.oneof(
      { arbitrary: common, weight: 20 },
      common.map((c) => c.repeat(6)),
      rare,
      odd,
    ),
    { maxLength: 24, size: 'max' },
  )
  .map((pieces) => pieces.join(''));

const markup = fc.constantFrom(
  ...['%61', '%20', '%31', '%0A', '%C3%A9', '%2562', '%F0%9F%98%80', '%E2%80%8B', '%C3', '%'],
  ...['&#97;', '&#x31;', '&nbsp;', '&amp;', '&amp;#98;', '&eacute;', '&shy;', '&'],
  ...['\x1b[1m', '\x1b[K', '\x1b[1;31m', '\x1b[1a', '\x1b(B', '\\033[1m', '^[[m', '\x1b'],
  ...['=3D', '=C3=A9'],
  ...['\\-', '\\', '\u200b', '\u{E0061}', '१', '𝟏'],
);
/** With markup, whole and broken. A loose semicolon could make a table, which the reference cannot read. */
export const markedTexts = fc
  .array(fc.oneof({ arbitrary: common, weight: 5 }, { arbitrary: markup, weight: 4 }, rare), {
    maxLength: 16,
    size: 'max',
  })
  .map((pieces) => pieces.join(''))
  .filter((text) => !asSeen(text).some(({ seen }) => seen === ';'));

export const pieceSizes = fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 1, maxLength: 6 });

/** Cuts at UTF-16 units, so also inside surrogate pairs. */
export function cut(text, sizes) {
  const pieces = [];
  for (let at = 0; at < text.length; at += pieces.at(-1).length) {
    pieces.push(text.slice(at, at + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}

export const pushAll = (stream, pieces) => pieces.map((piece) => stream.push(piece)).join('') + stream.end();
