// Parts hold errors, bytes, URLs and dates. They are scanned as JSON, and what changed is written back.

import { Buffer } from 'node:buffer';
import { isTextName } from '../../formats/request-files.js';
import { isTextType } from '../../formats/table.js';
import { MAX_DEPTH } from '../../json/parser.js';

/** The caller's own request, inside an error. */
const REQUEST_KEY = 'requestBodyValues';
/** An image in a result or a body may be larger than a stream may buffer. */
const isLongBinary = (text: string): boolean =>
  text.length > 65_536 && /^(?:data:(?:image|audio|video)\/[\w.-]+;base64,)?[\w+/=-]*$/.test(text);

type Members = Record<string, unknown>;

function hasMembers(value: unknown): value is Members {
  // An abort's DOMException has no text of a provider's, and a copy of it would not work.
  if (typeof value !== 'object' || value === null || value instanceof DOMException) return false;
  return (
    Array.isArray(value) ||
    value instanceof Error ||
    Object.prototype.toString.call(value) === '[object Object]'
  );
}

/** The JSON of all that may hold text. A cycle ends in null. */
export function toPlain(value: unknown, isTextFile = false, ancestors = new Set<unknown>()): unknown {
  if (typeof value === 'string') return isTextFile || !isLongBinary(value) ? value : undefined;
  if (value === null || typeof value === 'boolean' || Number.isFinite(value)) return value;
  if (typeof value === 'bigint' || value instanceof URL) return String(value);
  if (value instanceof Uint8Array) return isTextFile ? Buffer.from(value).toString('base64') : undefined;
  if (!hasMembers(value)) return undefined;
  // The parser refuses what is that deep.
  if (ancestors.has(value) || ancestors.size > MAX_DEPTH) return null;
  ancestors.add(value);
  const holdsText =
    isTextFile ||
    isTextName(value.filename) ||
    (typeof value.mediaType === 'string' && isTextType(value.mediaType));
  // An error's message, stack and cause are not enumerable.
  const names = value instanceof Error ? Object.getOwnPropertyNames(value) : Object.keys(value);
  const plain = Array.isArray(value)
    ? Array.from(value, (item) => toPlain(item, holdsText, ancestors) ?? false)
    : Object.fromEntries(
        names
          .map((name) => [
            name,
            name === REQUEST_KEY ? undefined : toPlain(value[name], holdsText, ancestors),
          ])
          .filter(([, item]) => item !== undefined),
      );
  ancestors.delete(value);
  return plain;
}

/** The value itself if `after` is its plain form `before`, and otherwise a copy that has the changes. */
export function withChanges(value: unknown, before: unknown, after: unknown): unknown {
  // A cycle would lead back to what is not redacted, and emptied logprobs are left out.
  if (after === null) return value === null ? value : undefined;
  if (before === after) return value;
  if (value instanceof Uint8Array) return new Uint8Array(Buffer.from(after as string, 'base64'));
  if (value instanceof URL && URL.canParse(after as string)) return new URL(after as string);
  if (!hasMembers(value) || !hasMembers(before) || !hasMembers(after)) return after;
  if (Array.isArray(value) && (after as unknown as unknown[]).length !== value.length) return after;
  const copy = Object.getOwnPropertyDescriptors(value) as PropertyDescriptorMap;
  // Keys that were redacted, in their order.
  const newNames = Object.keys(after).filter((name) => !Object.hasOwn(before, name));
  let hasChanged = newNames.length > 0;
  for (const name of Object.keys(before)) {
    const newName = Object.hasOwn(after, name) ? name : newNames.shift();
    if (newName === undefined) {
      delete copy[name];
      hasChanged = true;
      continue;
    }
    const changed = withChanges(value[name], before[name], after[newName]);
    if (newName === name && Object.is(changed, value[name])) continue;
    const enumerable = copy[name]?.enumerable ?? true;
    if (newName !== name) delete copy[name];
    Object.defineProperty(copy, newName, {
      value: { value: changed, enumerable, writable: true, configurable: true },
      enumerable: true,
      configurable: true,
    });
    hasChanged = true;
  }
  if (!hasChanged) return value;
  return Array.isArray(value)
    ? Object.defineProperties([], copy)
    : Object.create(Object.getPrototypeOf(value), copy);
}
