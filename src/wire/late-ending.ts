// Ends a stream whose frames have been read, and cannot all be sent. The stream's own ending would repeat text that
// did not leave, and it has none once it has read its last frame. This one knows only the ids that the response
// opened with, so that no stream need be followed twice.

import type { Failure } from '../formats/table.js';
import type { Reading } from './options.js';
import { readingSession } from './reader.js';
import { Progress } from './redact/progress.js';
import type { WireFrame } from './redact/released.js';
import { createWireStream, type WireStream } from './stream.js';

function firstWithJson(chunk: Uint8Array, reading: Reading): WireFrame | undefined {
  const reader = createWireStream(readingSession(), reading);
  let first: WireFrame | undefined;
  reader.listen((frame) => {
    if (!frame.step.hasNoJson) first ??= { ...frame, bytes: new Uint8Array(frame.bytes) };
  });
  reader.push(chunk);
  if (reader.state === 'open') reader.end();
  return first;
}

/** `opening` is the first chunk with JSON that has left, if any has, and `unsent` the first that will not. */
export function lateEnding(
  { framing }: WireStream,
  reading: Reading,
  { opening, unsent }: { opening: Uint8Array | undefined; unsent: Uint8Array },
  failure: Failure,
): Uint8Array[] {
  const progress = new Progress('privacy', framing.settings.replyTo);
  progress.firstUnsent = firstWithJson(unsent, reading)?.bytes;
  if (opening !== undefined) {
    const first = firstWithJson(opening, reading);
    // A part that the frame began may have ended since.
    const notes = first?.step.notes?.filter(([, keep]) => keep !== 'name') ?? [];
    progress.follow({ notes }, first?.bytes ?? new Uint8Array(0));
  }
  return progress.ending(framing.format, framing.codec, failure);
}
