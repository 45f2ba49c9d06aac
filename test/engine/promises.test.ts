import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { rescanning } from '../../bench/rescan.mjs';
import { Detector } from '../../src/detect/detector.js';
import { createScanner } from '../../src/index.js';
import { Session } from '../../src/stream/session.js';
import { DEFAULT_SETTINGS } from '../../src/stream/settings.js';
import { TextRedactor } from '../../src/stream/text-stream.js';
import {
  cut,
  markedTexts,
  patterns,
  pieceSizes,
  pushAll,
  recognizerSets,
  runs,
  texts,
  toDefinition,
} from '../support/arbitraries.js';
import { endsFrom, referenceRedact, referenceScan, toSource } from '../support/reference.js';

const optionsFor = (recognizers) => ({ entities: [], recognizers: recognizers.map(toDefinition) });
const horizons = fc.constantFrom('adaptive', 'fixed');

describe('the same result for every split', () => {
  it('agrees with the reference, whole and streamed, on both horizons', () => {
    const property = fc.property(
      recognizerSets,
      fc.tuple(texts, texts, markedTexts, markedTexts),
      pieceSizes,
      (recognizers, samples, sizes) => {
        const scanner = createScanner(optionsFor(recognizers));
        for (const text of samples) {
          const findings = referenceScan(recognizers, text);
          const redacted = referenceRedact(recognizers, text);
          expect(scanner.scan(text)).toEqual(findings);
          expect(scanner.redact(text)).toBe(redacted);
          for (const horizon of ['adaptive', 'fixed']) {
            const reported = [];
            const stream = scanner.text({
              horizon,
              onFinding: ({ channel, ...finding }) => reported.push(finding),
            });
            expect(pushAll(stream, cut(text, sizes))).toBe(redacted);
            expect(reported).toEqual(findings);
            expect(stream.stats).toEqual({ findings: findings.length, overflows: 0, partialRedactions: 0 });
          }
        }
      },
    );
    fc.assert(property, runs(2000));
  });

  it('is that of rescanning the held window at each push', () => {
    const scanner = createScanner({ entities: ['CREDIT_CARD', 'US_SSN', 'IBAN_CODE'] });
    const values = ['4929 1827 3645 5011', '412-55-7301', 'GB82 WEST 1234 5698 7654 32', 'SSN 412557301'];
    const piece = fc.constantFrom(...values, ' ', ' ', '7', '-', '\n', 'x', ' and some plain words. ');
    const property = fc.property(
      fc.array(piece, { maxLength: 30, size: 'max' }),
      pieceSizes,
      (pieces, sizes) => {
        const deltas = cut(pieces.join(''), sizes);
        expect(pushAll(rescanning(scanner), deltas)).toBe(pushAll(scanner.text(), deltas));
      },
    );
    fc.assert(property, runs(300));
  });

  it('holds for interleaved channels in frames, which leave in order', () => {
    const property = fc.property(
      recognizerSets,
      texts,
      texts,
      pieceSizes,
      horizons,
      (recognizers, a, b, sizes, horizon) => {
        const stream = createScanner(optionsFor(recognizers)).frames({ horizon });
        const pieces = { a: cut(a, sizes), b: cut(b, sizes.toReversed()) };
        const sent = Array.from({ length: Math.max(pieces.a.length, pieces.b.length) }, (_, index) =>
          ['a', 'b'].map((channel) => ({ channel, text: pieces[channel][index] ?? '' })),
        );
        const released = [...sent.flatMap((deltas, index) => stream.push(index, deltas)), ...stream.end()];
        expect(released.map(({ frame }) => frame)).toEqual([...sent.keys()]);
        expect(released.map(({ deltas }) => deltas[0].text).join('')).toBe(referenceRedact(recognizers, a));
        expect(released.map(({ deltas }) => deltas[1].text).join('')).toBe(referenceRedact(recognizers, b));
        for (const { frame, deltas, edits } of released)
          if (edits.length === 0) expect(deltas).toEqual(sent[frame]);
      },
    );
    fc.assert(property, runs(500));
  });

  it('holds when the DFA cache is emptied all the time, under two streams', () => {
    const property = fc.property(recognizerSets, texts, markedTexts, (recognizers, a, b) => {
      const detector = new Detector(optionsFor(recognizers), 1);
      const streams = [a, b].map((text) => ({
        text,
        out: '',
        stream: new TextRedactor(new Session(detector, DEFAULT_SETTINGS)),
      }));
      for (let at = 0; at < Math.max(a.length, b.length); at++) {
        for (const entry of streams) entry.out += entry.stream.push(entry.text.slice(at, at + 1));
      }
      for (const { text, out, stream } of streams)
        expect(out + stream.end()).toBe(referenceRedact(recognizers, text));
    });
    fc.assert(property, runs(500));
  });

  it('holds for texts longer than the blocks that the engine reads', () => {
    const long = fc
      .array(fc.oneof(texts, markedTexts), { minLength: 2, maxLength: 6 })
      .map((parts) => parts.join('z'.repeat(1015)));
    const property = fc.property(recognizerSets, long, pieceSizes, (recognizers, text, sizes) => {
      const scanner = createScanner(optionsFor(recognizers));
      expect(scanner.redact(text)).toBe(pushAll(scanner.text(), cut(text, sizes)));
    });
    fc.assert(property, runs(300));
  });
});

describe('the emit policy', () => {
  it('bounds the hold, counts every difference, and counts every leak as a partial redaction', () => {
    const limits = fc.integer({ min: 4, max: 12 });
    const property = fc.property(
      recognizerSets,
      texts,
      pieceSizes,
      horizons,
      limits,
      (recognizers, text, sizes, horizon, maxHoldBytes) => {
        const stream = createScanner(optionsFor(recognizers)).frames({
          horizon,
          maxHoldBytes,
          onHoldOverflow: 'emit',
        });
        const released = [];
        for (const piece of cut(text, sizes)) {
          released.push(...stream.push(null, [{ channel: 'c', text: piece }]));
          expect(stream.heldBytes).toBeLessThanOrEqual(maxHoldBytes);
        }
        released.push(...stream.end());
        const output = released.map(({ deltas }) => deltas[0].text).join('');
        if (output !== referenceRedact(recognizers, text)) expect(stream.stats.overflows).toBeGreaterThan(0);

        const units = ({ start, end }) => Array.from({ length: end - start }, (_, index) => start + index);
        const removed = new Set(released.flatMap(({ edits }) => edits.flatMap(units)));
        const leaked = referenceScan(recognizers, text)
          .flatMap(units)
          .some((unit) => !removed.has(unit));
        if (leaked) expect(stream.stats.partialRedactions).toBeGreaterThan(0);
      },
    );
    fc.assert(property, runs(3000));
  });
});

describe('no more hold than the patterns force', () => {
  it('holds from the earliest suffix that could still match, or from a finding that crosses it', () => {
    const sets = fc.array(patterns({ assertions: false, lazy: false }), { minLength: 1, maxLength: 3 });
    const plain = texts.map((text) => text.replace(/[\u00a0１\p{Cs}]/gu, 'b'));
    const property = fc.property(sets, plain, (trees, text) => {
      const recognizers = trees.map((pattern, index) => ({
        entity: `E${index}`,
        score: 1 - index / 10,
        pattern,
      }));
      const stream = createScanner(optionsFor(recognizers)).text();
      const seen = [];
      for (const character of text) {
        seen.push(character);
        stream.push(character);
        const couldMatch = (start) => trees.some((tree) => endsFrom(tree, seen, start).includes(Infinity));
        const earliest = [...seen.keys()].find(couldMatch) ?? seen.length;
        const offset = seen.slice(0, earliest).join('').length;
        const crossing = referenceScan(recognizers, seen.join('')).find(
          ({ start, end }) => start < offset && offset < end,
        );
        expect(stream.windows()[0].released, trees.map(toSource).join(' ')).toBeGreaterThanOrEqual(
          crossing?.start ?? offset,
        );
      }
    });
    fc.assert(property, runs(500));
  });
});
