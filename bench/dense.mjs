// Text that is full of candidates, or of characters in new orders, against prose, per byte.
import { createCipheriv } from 'node:crypto';
import { createScanner } from '../dist/index.js';
import { againstTarget, printTable, summarize } from './measure.mjs';
import { flat, megabyteOf, modelAnswers } from './samples.mjs';

const BYTES = 100_000;
const WARM_UP_PASSES = 10;
const PASSES = 11;

const noise = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16));
const randomBytes = (count) => noise.update(Buffer.alloc(count));
const between = (least, most) => least + (randomBytes(4).readUInt32BE() % (most - least + 1));
const oneOf = (items) => items[between(0, items.length - 1)];
const several = (count, make) => Array.from({ length: count }, make);
const word = (first, last) => String.fromCodePoint(...several(between(2, 9), () => between(first, last)));

const TERMS = several(1000, () => `${word(0x61, 0x7a)}${word(0x61, 0x7a)}`);
/** Latin, accented Latin, Greek, Cyrillic, Arabic, Devanagari, kana, Han, Hangul and emoji. */
const SCRIPTS = [
  [0x61, 0x7a],
  [0xe0, 0xf6],
  [0x3b1, 0x3c9],
  [0x430, 0x44f],
  [0x627, 0x63a],
  [0x905, 0x939],
  [0x3041, 0x3096],
  [0x4e00, 0x9fa5],
  [0xac00, 0xd7a3],
  [0x1f600, 0x1f64f],
];
const row = (least, most) => `${several(10, () => between(least, most)).join(' ')}\n`;
const ALL = { entities: ['all'] };

/** For each input: the scanner's options, and what makes a piece of it. */
const DENSE = {
  'four-digit numbers': [{}, () => row(1000, 9999)],
  'five-digit numbers': [{}, () => row(10000, 99999)],
  'US phones': [{}, () => `(${between(201, 989)}) ${between(200, 999)}-${between(1000, 9999)}\n`],
  'international phones': [
    {},
    () => `${oneOf(['+44 20', '+49 30', '+1 41', '+33 1'])} ${between(2000, 9999)} ${between(1000, 9999)}\n`,
  ],
  'deny-list hits': [{ recognizers: [{ entity: 'TERM', denyList: TERMS }] }, () => `${oneOf(TERMS)} `],
  'base64, all': [ALL, () => randomBytes(300).toString('base64')],
  'base64 in lines, all': [ALL, () => `${randomBytes(57).toString('base64')}\n`],
  'mixed scripts, all': [ALL, () => `${word(...oneOf(SCRIPTS))} `],
};

function textOf(piece) {
  const pieces = [];
  for (let bytes = 0; bytes < BYTES; bytes += Buffer.byteLength(pieces.at(-1))) pieces.push(piece());
  return flat(pieces.join(''));
}

function nanosecondsPerByte(scanner, text) {
  const started = performance.now();
  scanner.scan(text);
  return ((performance.now() - started) * 1e6) / Buffer.byteLength(text);
}

export function denseRows({ corpusDir }) {
  const prose = flat(megabyteOf(modelAnswers(corpusDir)).join('\n\n'));
  const rows = Object.entries(DENSE).map(([input, [options, piece]]) => {
    // Prose has a scanner of its own, so that a cache which the input empties does not slow it too.
    const [scanner, ofProse] = [createScanner(options), createScanner(options)];
    // Each pass has new text, so that no cache can learn it by heart.
    const passes = several(WARM_UP_PASSES + PASSES, () => [
      nanosecondsPerByte(scanner, textOf(piece)),
      nanosecondsPerByte(ofProse, prose),
    ]).slice(WARM_UP_PASSES);
    const [own, base] = [0, 1].map((column) => summarize(passes.map((pass) => pass[column])).median);
    return { input, 'ns a byte': own, prose: base, ratio: againstTarget(own / base, '≤', 30) };
  });
  printTable('scan, against model answers with the same recognizers', rows);
}
