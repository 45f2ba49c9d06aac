/** Token indexes. The model reads `from` to `to`, and its labels count from the last `keepTo` to this one. */
export interface Window {
  from: number;
  to: number;
  keepTo: number;
}

/**
 * Windows of at most `size` tokens, whose kept parts hold each of `count` tokens once. A kept token has an
 * eighth of a window as context on each side, where the text has that much.
 */
export function* windowsOver(count: number, size: number): Generator<Window> {
  const margin = size >> 3;
  for (let keepFrom = 0; keepFrom < count; ) {
    const from = Math.max(0, keepFrom - margin);
    const to = Math.min(count, from + size);
    const keepTo = to === count ? count : to - margin;
    yield { from, to, keepTo };
    keepFrom = keepTo;
  }
}
