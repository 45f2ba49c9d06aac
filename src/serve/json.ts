// The JSON of Presidio's API: reading it as leniently as Presidio does, and writing long lists in slices.

import { CommitHorizonError } from '../core/errors.js';
import { encoding, joiningBytes } from '../core/rewrite.js';
import { findProblem, formatPath, isRecord, type Shape } from '../core/shape.js';
import { inSlices, isDue, isLong, type Work } from '../core/work.js';
import type { Reply } from '../exchange/http.js';
import { NO_STORE, wholeReply } from '../exchange/replies.js';
import { locatingJson } from '../json/parser.js';
import type { Call } from './call.js';

/** The items of a list that are written in one step. */
const STEP_ITEMS = 256;

export const ENTITY_NAME = {
  kind: 'string',
  pattern: /^[A-Za-z][\w.-]{0,63}$/u,
  expected: 'a name of up to 64 letters, digits and underscores',
} as const;

export const badRequest = (message: string): CommitHorizonError =>
  new CommitHorizonError('INVALID_ARGUMENT', message);

/** Presidio reads null as absent, and passes over keys that it does not know. Its clients rely on both. */
function known(shape: Shape, value: unknown): unknown {
  if (shape.kind === 'list' && Array.isArray(value)) return value.map((item) => known(shape.item, item));
  if (shape.kind !== 'record' || !isRecord(value)) return value;
  const given: Record<string, unknown> = {};
  for (const key in shape.fields)
    if (value[key] !== null && value[key] !== undefined) given[key] = known(shape.fields[key]!, value[key]);
  return given;
}

/** `path` leads to the value. It has no key of the client's, which may be a part of the text. */
export function checked<Checked>(shape: Shape, value: unknown, path: (string | number)[] = []): Checked {
  const given = known(shape, value);
  const problem = findProblem(shape, given, path);
  if (problem === undefined) return given as Checked;
  throw badRequest(`${formatPath(problem.path) || 'The request'} ${problem.message}`);
}

export async function readJson<Checked>(call: Call, shape: Shape): Promise<Checked> {
  const text = (await call.text()).replace(/^\ufeff/, '');
  // Our parser has the limits, and builds nothing.
  if (isLong(text)) await inSlices(locatingJson({ text, unit: 'text' }), call.signal);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new CommitHorizonError('MALFORMED_FRAME', 'The request is not valid JSON');
  }
  return checked(shape, value);
}

/** Only lists may be long. */
function* writing(value: unknown, add: (json: string) => Work): Work {
  const isFlat = (item: unknown): boolean =>
    !Array.isArray(item) && !(isRecord(item) && Object.values(item).some(Array.isArray));
  if (isFlat(value)) return yield* add(JSON.stringify(value));
  if (!Array.isArray(value)) {
    for (const [at, [key, item]] of Object.entries(value as object).entries()) {
      yield* add(`${at === 0 ? '{' : ','}${JSON.stringify(key)}:`);
      yield* writing(item, add);
    }
    return yield* add('}');
  }
  const step = isFlat(value[0]) ? STEP_ITEMS : 1;
  yield* add('[');
  for (let at = 0; at < value.length; at += step) {
    if (at > 0) yield* add(',');
    if (step === 1) yield* writing(value[at], add);
    else yield* add(JSON.stringify(value.slice(at, at + step)).slice(1, -1));
  }
  yield* add(']');
}

/** It counts against the budget, since an answer may be many times as long as its request. */
export function* answering(call: Call, value: unknown): Work<Reply> {
  const parts: Uint8Array[] = [];
  let pending = '';
  yield* writing(value, function* (json) {
    call.state.responseShare.grow(json.length);
    pending += json;
    if (isLong(pending)) {
      yield* encoding(pending, parts);
      pending = '';
    }
    if (isDue()) yield;
  });
  parts.push(Buffer.from(pending));
  return wholeReply(200, { ...NO_STORE, 'content-type': 'application/json' }, yield* joiningBytes(parts));
}
