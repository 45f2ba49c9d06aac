// Redacts what is no provider's response: a log record, a span, any JSON or text.

import { CommitHorizonError } from '../core/errors.js';
import { rewriting } from '../core/rewrite.js';
import { isDue, type Work } from '../core/work.js';
import { finding } from '../detect/long-text.js';
import { ENCLOSED, editingJson, type Origin } from '../json/document.js';
import type { Session } from '../stream/session.js';
import { ValueScanner } from './redact/values.js';

/** A `text` may be JSON too. `jsonl` has a document on each line. */
export type RecordKind = 'text' | 'json' | 'jsonl';

export interface RecordPlace {
  channel?: string;
  /** The number of its first line, for errors. */
  line?: number;
}

/**
 * Each value is read with its keys, and the whole as text too, where a context word or a key's id may stand in another
 * member. Undefined if it is not JSON.
 */
function* redactingJson(
  session: Session,
  json: string,
  origin: Origin,
  layer: number,
): Work<string | undefined> {
  const values = new ValueScanner(session);
  const found = yield* finding(session.detector, json);
  const scanned = found.length > 0 ? { ...origin, found } : origin;
  const edits = yield* values.workingTogether(() => editingJson(json, values, scanned, layer, false));
  return edits && (yield* rewriting(json, edits));
}

/** Only findings change. White space and the spelling of all else stay. */
export function* redactingRecord(
  session: Session,
  text: string,
  kind: RecordKind,
  place: RecordPlace = {},
): Work<string> {
  const [mark] = /^\ufeff*/.exec(text)!;
  if (mark !== '') return mark + (yield* redactingRecord(session, text.slice(mark.length), kind, place));
  const { channel = 'value', line } = place;
  if (kind === 'jsonl') {
    const lines = text.split('\n');
    for (const [at, record] of lines.entries()) {
      if (record.trim() !== '')
        lines[at] = yield* redactingRecord(session, record, 'json', { channel, line: (line ?? 1) + at });
      if (isDue()) yield;
    }
    return lines.join('\n');
  }
  const origin = { channel, counted: true };
  const isJson = kind === 'json';
  const json =
    isJson || ENCLOSED.test(text) ? yield* redactingJson(session, text, origin, isJson ? 0 : 1) : undefined;
  if (json !== undefined) return json;
  if (isJson)
    throw new CommitHorizonError(
      'MALFORMED_FRAME',
      `${line ? `Line ${line}` : 'The input'} is not valid JSON`,
    );
  const values = new ValueScanner(session);
  return yield* rewriting(
    text,
    yield* values.workingTogether(() => values.editingText(text, undefined, origin)),
  );
}
