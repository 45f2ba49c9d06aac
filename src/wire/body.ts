import { isUtf8 } from 'node:buffer';
import { asBuffer } from '../core/decode.js';
import { applyEdits } from '../core/edits.js';
import { CommitHorizonError } from '../core/errors.js';
import { atOnce, type Work } from '../core/work.js';
import { htmlPage } from '../formats/codecs/framer.js';
import type { WireFormat } from '../formats/index.js';
import { errorObject } from '../formats/request.js';
import { checkingWhole } from '../stream/media.js';
import type { Session } from '../stream/session.js';
import type { StreamState, WireStats } from '../stream/types.js';
import { type Reading, WIRE_FIELDS } from './options.js';
import { PausingRedactor } from './redact/pausing.js';
import type { FrameListener } from './redact/released.js';
import { sniffStart } from './sniff.js';
import { checkBytes } from './stream.js';

export interface BodyResult {
  /** The redacted response or, unless `state` is `ended`, a JSON error object to send in its place. */
  body: Uint8Array;
  state: StreamState;
  error: CommitHorizonError | undefined;
  stats: Readonly<WireStats>;
  /** The format that was named or detected. */
  format: WireFormat | undefined;
}

/** A body that is one JSON string is scanned decoded, or an escape would hide a value. */
function asJsonString(text: string): string | undefined {
  try {
    return /^\s*"/.test(text) ? JSON.parse(text.trim()) : undefined;
  } catch {
    return undefined;
  }
}

function redactText(session: Session, body: Buffer): Uint8Array {
  // A NUL is valid UTF-8, but it means UTF-16 or binary data, in which patterns find nothing.
  if (!isUtf8(body) || body.includes(0))
    throw new CommitHorizonError('UNSCANNABLE', 'The body is not UTF-8 text');
  const text = body.toString('utf8');
  const decoded = asJsonString(text);
  const edits = session.scanValue(decoded ?? text, 'body');
  if (edits.length === 0) return body;
  const redacted = applyEdits(decoded ?? text, 0, edits);
  return Buffer.from(decoded === undefined ? redacted : JSON.stringify(redacted));
}

function* redacting(
  session: Session,
  redactor: PausingRedactor,
  body: Buffer,
  scansAnything: boolean,
): Work<Uint8Array> {
  yield* checkingWhole(session.settings, 'The body', body);
  const { head, isJson } = sniffStart(body);
  if (head === '') return body;
  if (isJson) {
    redactor.parser.pushBody(body);
    redactor.inTurn(() => redactor.endInput());
    if (redactor.isPaused) yield* redactor.resuming();
    redactor.finish();
    return redactor.takeOutput()[0] ?? body;
  }
  if (scansAnything) return redactText(session, body);
  throw head[0] === '<' ? htmlPage() : new CommitHorizonError('UNKNOWN_FORMAT', 'The body is not JSON');
}

/** Redacts a response that was not streamed. Content never makes it throw. */
export function* redactingBody(
  session: Session,
  reading: Reading,
  body: Uint8Array,
  listener?: FrameListener,
): Work<BodyResult> {
  checkBytes('body', body);
  const redactor = new PausingRedactor(session, reading, true);
  redactor.allowPauses();
  if (listener) redactor.listen(listener);
  let redacted: Uint8Array;
  session.enter();
  try {
    redacted = yield* redacting(
      session,
      redactor,
      asBuffer(body),
      (reading.options.unknown ?? WIRE_FIELDS.unknown.default) !== 'fail',
    );
    session.finish();
  } catch (thrown) {
    session.stop(thrown);
    redacted = Buffer.from(JSON.stringify({ error: errorObject(session.error!, 502) }));
  }
  redactor.discard();
  session.leave();
  const { state, error } = session;
  return {
    body: redacted,
    state,
    error,
    stats: redactor.stats,
    format: redactor.parser.format?.name,
  };
}

export const redactBody = (...given: Parameters<typeof redactingBody>): BodyResult =>
  atOnce(redactingBody(...given));
