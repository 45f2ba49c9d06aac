// Text from a client or a provider, made fit for a log: bounded, and free of values.

import { rewriting } from '../../core/rewrite.js';
import { atOnce, type Work } from '../../core/work.js';
import type { Scanner } from '../../scanner.js';

/** In UTF-16 units. */
const MAX_LENGTH = 128;
/** More is scanned than is kept, so that the cut hides no value from the scan. */
const MAX_SCANNED_LENGTH = 2048;
const MAX_PATH_LENGTH = 200;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const PLAIN_SEGMENT = /^(?:[a-z_-]{0,24}|v\d[a-z\d]{0,8}|[a-z]{1,16}(?:[A-Z][a-z]{2,12}){1,3})$/;

/** Each finding becomes its entity's name, whatever its operator. */
export function* takingOutValues(scanner: Scanner, text: string): Work<string> {
  const findings = yield* scanner.scanning(text);
  return yield* rewriting(text, findings, ({ entity, start, end }) => ({
    start,
    end,
    replacement: `<${entity}>`,
  }));
}

/** A user's validator may throw on a name, which must not fail the exchange that it names. */
function scannedName(scanner: Scanner, name: string): string {
  try {
    return atOnce(takingOutValues(scanner, name));
  } catch {
    return '*';
  }
}

/** `hide` takes out values that need a context, which the text does not give. */
export function safeText(scanner: Scanner, text: string, hide = (own: string): string => own): string {
  const start = text.slice(0, MAX_SCANNED_LENGTH);
  // A UUID's digits could pass for a card's.
  const clean = hide(UUID.test(start) ? start : scannedName(scanner, start));
  return clean.slice(0, MAX_LENGTH).replace(/\p{Surrogate}/gu, '');
}

/** A path may hold a key or an id, so only segments that are plain words or a version are shown. */
export function safePath(scanner: Scanner, path: string): string {
  const isPlain = (segment: string): boolean =>
    PLAIN_SEGMENT.test(segment) && scannedName(scanner, segment) === segment;
  return path
    .slice(0, MAX_SCANNED_LENGTH)
    .replace(/[^/:]+/g, (segment) => (isPlain(segment) ? segment : '*'))
    .slice(0, MAX_PATH_LENGTH);
}
