import { expect } from 'vitest';
import { createScanner } from '../../src/index.js';
import { pushAll } from './arbitraries.js';

/** A scanner with one recognizer `X`. */
export const scannerOf = (recognizer, options = {}) =>
  createScanner({
    entities: [],
    recognizers: [
      { entity: 'X', ...(typeof recognizer === 'string' ? { patterns: [recognizer] } : recognizer) },
    ],
    ...options,
  });

/** Checks the result whole, unit by unit, and cut in two at every point, on both horizons. */
export function expectRedacted(scanner, text, redacted) {
  expect(scanner.redact(text)).toBe(redacted);
  for (const horizon of ['adaptive', 'fixed']) {
    expect(pushAll(scanner.text({ horizon }), text.split(''))).toBe(redacted);
    for (let at = 0; at <= text.length; at++) {
      expect(pushAll(scanner.text({ horizon }), [text.slice(0, at), text.slice(at)])).toBe(redacted);
    }
  }
}

export const withCode = (code, message = '') =>
  expect.objectContaining({ name: 'CommitHorizonError', code, message: expect.stringMatching(message) });
