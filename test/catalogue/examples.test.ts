import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { catalogue } from '../../src/detect/catalogue.js';
import { createScanner } from '../../src/index.js';
import { readJsonLines } from '../support/corpus.js';
import { expectAtEverySplit, joined, unmarked } from './support.js';

const redactedAs = (entity, example) => example.replace(/«[^»]*»/g, `<${entity}>`);

describe("each recognizer's examples, whole and at every split", () => {
  it.each(catalogue().map((entry) => [entry.entity, entry.examples]))('%s', (entity, { match, noMatch }) => {
    const scanner = createScanner({ entities: [entity] });
    expect(match.length).toBeGreaterThan(0);
    expect(noMatch.length).toBeGreaterThan(0);
    for (const example of match.map(joined)) {
      expect(example).toContain('«');
      expectAtEverySplit(scanner, unmarked(example), redactedAs(entity, example));
    }
    for (const example of noMatch.map(joined)) expectAtEverySplit(scanner, example, example);
  });
});

describe('the default preset names each of its examples rightly', () => {
  const scanner = createScanner();
  const members = catalogue().filter((entry) => entry.presets.includes('default'));

  it.each(members.map((entry) => [entry.entity, entry.examples.match]))('%s', (entity, match) => {
    for (const example of match.map(joined)) {
      expect(scanner.redact(unmarked(example))).toBe(redactedAs(entity, example));
    }
  });
});

describe('detection cases, whole and at every split', () => {
  const rows = readJsonLines(join(import.meta.dirname, '../fixtures/detection.jsonl'));

  it.each(rows)('$kind: $text', ({ text, redacted, entities }) => {
    expectAtEverySplit(createScanner(entities ? { entities } : {}), text, redacted);
  });
});
