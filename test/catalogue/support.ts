import { expect } from 'vitest';

export const joined = (example) => [example].flat().join('');

export const unmarked = (text) => text.replace(/[«»]/g, '');

function streamed(scanner, deltas) {
  const stream = scanner.text();
  return deltas.map((delta) => stream.push(delta)).join('') + stream.end();
}

/** The text gives `redacted` whole, cut in two at every point, and one unit at a time. */
export function expectAtEverySplit(scanner, text, redacted) {
  expect(scanner.redact(text)).toBe(redacted);
  const outputs = new Set([streamed(scanner, text.split(''))]);
  for (let cut = 0; cut <= text.length; cut++) {
    outputs.add(streamed(scanner, [text.slice(0, cut), text.slice(cut)]));
  }
  expect([...outputs]).toEqual([redacted]);
}

/** A seeded source of whole numbers below a limit. */
export function randomBelow(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}
