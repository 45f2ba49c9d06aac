/** Fields that a provider needs back unchanged, and the caller's own request inside an error. */
const OPAQUE_KEY =
  /^(?:type|id|requestBodyValues|redactedData)$|[a-z]Id$|_id$|[sS]ignature$|[eE]ncrypted_?(?:[cC]ontent|[iI]ndex)$/;
/** They spell the answer token by token, where no pattern can match. */
const TOKEN_KEY = /logprobs|^token_?ids$/i;

export interface Scrubber {
  edit(text: string, key: string): string;
  keepsTokens: boolean;
}

function isWalked(value: unknown): value is Record<string, unknown> {
  // An abort's DOMException has no text of a provider's, and a copy of it would not work.
  if (typeof value !== 'object' || value === null || value instanceof DOMException) return false;
  return (
    Array.isArray(value) ||
    value instanceof Error ||
    Object.prototype.toString.call(value) === '[object Object]'
  );
}

/** Edits every string in a value. Returns the value itself if nothing changes, and never changes it in place. */
export function scrub<Value>(
  value: Value,
  scrubber: Scrubber,
  key = '',
  ancestors = new Set<unknown>(),
): Value {
  if (typeof value === 'string') return scrubber.edit(value, key) as Value;
  if (!isWalked(value)) return value;
  if (ancestors.has(value)) return undefined as Value;
  ancestors.add(value);
  const changes: PropertyDescriptorMap = Object.create(null);
  // An error's message, stack and cause are not enumerable.
  for (const name of value instanceof Error ? Object.getOwnPropertyNames(value) : Object.keys(value)) {
    const item = value[name];
    if (OPAQUE_KEY.test(name)) continue;
    const isDropped = !scrubber.keepsTokens && TOKEN_KEY.test(name);
    const edited = isDropped ? undefined : scrub(item, scrubber, name, ancestors);
    if (Object.is(edited, item)) continue;
    const enumerable = Object.prototype.propertyIsEnumerable.call(value, name);
    changes[name] = { value: edited, enumerable, writable: true, configurable: true };
  }
  ancestors.delete(value);
  if (Object.keys(changes).length === 0) return value;
  if (Array.isArray(value)) return Object.defineProperties([...value], changes) as Value;
  return Object.create(Object.getPrototypeOf(value), {
    ...Object.getOwnPropertyDescriptors(value),
    ...changes,
  });
}
