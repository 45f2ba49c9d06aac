// What a model gives back besides its parts: errors, and the rest of a generated result.

import { applyEdits } from '../../core/edits.js';
import { CommitHorizonError } from '../../core/errors.js';
import type { FrameSource } from '../../moderation/wire/gate.js';
import type { Session } from '../../stream/session.js';
import type { WireOptions } from '../../wire/options.js';
import { readingSession } from '../../wire/reader.js';
import { ValueScanner } from '../../wire/redact/values.js';
import { type Part, PartRedactor } from './parts.js';
import { toPlain, withChanges } from './plain.js';

export interface Generated {
  content: unknown[];
  response?: Record<string, unknown>;
  [field: string]: unknown;
}

/** A provider's error quotes its response, as in `responseBody` or a tool call that did not parse. */
export function redactedError(session: Session, thrown: unknown): unknown {
  const plain = toPlain(thrown);
  if (plain === undefined) return thrown;
  // It may have stopped while a model read the error.
  if (session.state !== 'open')
    return session.error ?? new CommitHorizonError('STREAM_CLOSED', 'The call was given up');
  session.enter();
  try {
    const json = JSON.stringify(plain);
    // It mostly repeats the answer, so its findings count only if there was none before.
    const origin = { channel: 'metadata', counted: session.stats.findings === 0, isUnknown: true };
    return withChanges(
      thrown,
      plain,
      JSON.parse(applyEdits(json, 0, new ValueScanner(session).editJson(json, origin)!)),
    );
  } catch (stop) {
    session.stop(stop);
    return session.error;
  } finally {
    session.leave();
  }
}

/** A provider may also fail its stream. `failed` turns that, or what `onResponse` throws, into the reader's error. */
export function watchParts(
  source: ReadableStream<Part>,
  onResponse: ((id: unknown) => Promise<void>) | undefined,
  failed: (thrown: unknown) => Promise<unknown>,
): ReadableStream<Part> {
  const reader = source.getReader();
  return new ReadableStream<Part>(
    {
      async pull(controller) {
        try {
          const { done, value } = await reader.read();
          if (onResponse !== undefined && value?.type === 'response-metadata') await onResponse(value.id);
          if (done) controller.close();
          else controller.enqueue(value);
        } catch (thrown) {
          reader.cancel().catch(() => {});
          throw await failed(thrown);
        }
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 },
  );
}

/** What stands beside the content goes through as a last part, so that it is judged once the text has been. */
export function redactGenerated(redactor: PartRedactor, session: Session, result: Generated): Generated {
  const { content, finishReason, request, response, ...others } = result;
  const parts: Part[] = [];
  const push = (part: Part): void => {
    if (redactor.error === undefined) for (const each of redactor.push(part)) parts.push(each);
  };
  for (const part of [...(content as Part[]), { type: 'finish', finishReason }]) push(part);
  // The provider's own body may hold a value in pieces.
  const bodyIfClean = (body: unknown): unknown => (session.stats.findings === 0 ? body : undefined);
  const { id, modelId, headers, body: given, ...about } = response ?? {};
  push({ ...others, type: 'finish', about, body: bodyIfClean(given) });
  if (redactor.error === undefined) parts.push(...redactor.end());
  const { error } = redactor;
  if (error !== undefined && error.code !== 'BLOCKED') throw error;
  if (error !== undefined) return blockedResult(result);
  const { type: _, body, about: scannedAbout, ...scanned } = parts.at(-1)!;
  return {
    ...scanned,
    content: parts.slice(0, -2),
    finishReason,
    request,
    response: response && { ...(scannedAbout as object), id, modelId, headers, body: bodyIfClean(body) },
  };
}

export function blockedResult({ usage, request, response }: Generated): Generated {
  return {
    content: [],
    finishReason: { unified: 'content-filter', raw: undefined },
    warnings: [],
    usage,
    request,
    response: response && { id: response.id, modelId: response.modelId, headers: response.headers },
  };
}

/** The parts of a result, as the frames that moderation reads. */
export function framesOf({ content, providerMetadata }: Generated, options: WireOptions): FrameSource {
  return (listener) => {
    const reader = new PartRedactor(readingSession(), options, undefined);
    reader.wire.listen(listener);
    for (const part of [...(content as Part[]), { type: 'finish', providerMetadata }])
      if (reader.error === undefined) reader.push(part);
    if (reader.error === undefined) reader.end();
    return reader.error;
  };
}
