import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Detector } from '../../src/detect/detector.js';
import { labelPrefixes, NO_LABEL } from '../../src/detect/label-names.js';
import { readJsonLines } from '../support/corpus.js';

const detector = new Detector({ entities: ['default', 'personal'] });

it.each(['password', 'userSsn', 'Home phone', 'api_key', 'dob', '手机'])('%s may label a value', (name) => {
  expect(detector.mayLabel(name)).toBe(true);
});

it.each(['command', 'entities', 'First name', 'описание'])('%s labels nothing', (name) => {
  expect(detector.mayLabel(name)).toBe(false);
});

it.each([
  ['guard', { patterns: [{ regex: '\\d{4}', precededBy: 'locker: ' }] }],
  ['guard that reads on into the value', { patterns: [{ regex: '\\d{4}', precededBy: 'locker.*#' }] }],
  ['context word', { patterns: [{ regex: '\\d{4}', score: 0.1 }], context: ['locker'] }],
  ['pattern', { patterns: ['locker\\W+\\d{4}'] }],
])("a user's %s makes a name a label", (_, recognizer) => {
  const own = new Detector({ entities: [], recognizers: [{ entity: 'LOCKER', ...recognizer }] });
  expect(['locker', 'drawer'].map((name) => own.mayLabel(name))).toEqual([true, false]);
});

it('a value has the same findings after any name that labels nothing', () => {
  const texts = readJsonLines(join(import.meta.dirname, '../fixtures/labelled-values.jsonl')).map(
    ({ text }) => [text].flat().join(''),
  );
  const names = [...new Set(texts.flatMap((text) => text.match(/^[\p{L}_ -]+(?=[:=])/gmu) ?? []))];
  const idle = names.filter((name) => !detector.mayLabel(name));
  const values = [
    '536228145',
    '4158670132',
    'Gx7!lantern44',
    'Made0Up1'.repeat(4),
    '4821',
    'ana.ruiz7',
    '1971-03-04',
  ];
  const after = (name) =>
    labelPrefixes(name).flatMap((prefix) =>
      values.map((value) => detector.find(prefix + value).map(({ start }) => start - prefix.length)),
    );
  expect(idle.length).toBeGreaterThan(20);
  for (const name of idle) expect(after(name), name).toEqual(after(NO_LABEL));
});
