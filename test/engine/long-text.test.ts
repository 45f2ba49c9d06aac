// A long push is read ahead of the search, by other code than a short one.

import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Detector } from '../../src/detect/detector.js';
import { Session } from '../../src/stream/session.js';
import { DEFAULT_SETTINGS } from '../../src/stream/settings.js';
import { TextRedactor } from '../../src/stream/text-stream.js';
import {
  cut,
  markedTexts,
  pushAll,
  recognizerSets,
  runs,
  texts,
  toDefinition,
} from '../support/arbitraries.js';

function redact(detector, text, sizes) {
  const findings: object[] = [];
  const settings = { ...DEFAULT_SETTINGS, onFinding: (finding) => void findings.push(finding) };
  return { text: pushAll(new TextRedactor(new Session(detector, settings)), cut(text, sizes)), findings };
}

const longSizes = fc.array(fc.oneof(fc.integer({ min: 250, max: 5000 }), fc.constant(3)), { minLength: 1 });

const PIECES = [
  ...[
    'Plain words, and then some more of them. ',
    'x',
    ' ',
    '\n',
    '\n\n',
    '\r\n',
    '\0',
    '中文',
    '😀',
    'é',
    '\u00a0',
  ],
  ...[
    '4929 1827 3645 5011',
    '412-55-7301',
    '412&#8209;55&#8209;7301',
    'ana%40norvale.com',
    'ana@norvale.com',
  ],
  ...['{"password": "Tr0ub4dor\\u0026x", "n": "a\\n412-55-7301"}', '["', '"]', 'a[1] + b % c & d \\( e \\)'],
  ...[
    'name,password\n',
    'ana,Tr0ub4dor3\n',
    '| ssn | pin |\n',
    '| 412557301 | 7 |\n',
    'ssn\n412557301\n412557302\n',
  ],
  ...[
    'curl -s ',
    '-u ana:Tr0ub4dor3 ',
    'use Tr0ub4dor3 as the password',
    'data:image/png;base64,',
    '\x1b[1m',
  ],
  // What the survey decides without the general path: folded characters, drawn tables, and lines of code.
  ...[
    'name，password\n',
    'ana，Tr0ub4dor3\n',
    'id │ ssn\n',
    '1 │ 412557301\n',
    'id\u00a0\u00a0SSN\n',
    '7\u3000 412557301\n',
  ],
  ...[
    '412–55–7301',
    '４１２',
    '＋',
    '－',
    '\u202f',
    '\u2060',
    '─',
    'f(a, password)\n',
    'x = a, password\n',
    '\tssn\tpin\n',
  ],
  ...['a.yml:3:password:\n', 'a.yml:4:  Tr0ub4dor3\n', './B_1.yml-5-', 'L6: ', 'np.random.seed(4)\n'],
  createHash('shake256', { outputLength: 450 }).digest('base64'),
];

describe('a long push gives what short ones give', () => {
  it.each([undefined, 40_000])('with any patterns, and a cache of %s bytes', (cacheBytes) => {
    const parts = fc.array(fc.oneof(texts, markedTexts), { minLength: 30, maxLength: 90, size: 'max' });
    const property = fc.property(recognizerSets, parts, longSizes, (recognizers, pieces, sizes) => {
      const detector = new Detector({ entities: [], recognizers: recognizers.map(toDefinition) }, cacheBytes);
      const text = pieces.join('');
      expect(redact(detector, text, sizes)).toEqual(redact(detector, text, [2]));
    });
    fc.assert(property, runs(150));
  });

  it.each([undefined, 3_000_000])('with the catalogue, and a cache of %s bytes', (cacheBytes) => {
    const detector = new Detector({}, cacheBytes);
    const parts = fc.array(fc.constantFrom(...PIECES), { minLength: 20, maxLength: 200, size: 'max' });
    let found = 0;
    const property = fc.property(parts, longSizes, (pieces, sizes) => {
      const text = pieces.join('');
      const expected = redact(detector, text, [3]);
      found += expected.findings.length;
      expect(redact(detector, text, sizes)).toEqual(expected);
      expect(detector.find(text)).toMatchObject(expected.findings.map(({ start, end }) => ({ start, end })));
    });
    fc.assert(property, runs(200));
    expect(found).toBeGreaterThan(200);
  });
});
