import { Buffer } from 'node:buffer';
import { asBuffer, viewOf } from '../../core/decode.js';
import type { FramePacker, Queued } from '../../stream/frame-queue.js';
import { LARGE_BYTES, mediaBytesIn } from '../../stream/media.js';
import { FRAME_OVERHEAD } from '../../wire/read/frame.js';
import type { Step } from '../../wire/redact/progress.js';

/** A frame may leave once that text lets `upto` tokens go or, for a frame that ends it, has cleared them. */
export type Condition = [text: number, upto: number, isEnd: boolean];

/** All but the bytes is JSON, so that a long wait can pack it. */
export interface Terms {
  conditions: Condition[];
  /** The number of the last whole tool call that must have passed, and its own among frames with side text. */
  call?: number;
  side?: number;
  step: Step;
  /** New text by channel, in a format whose endings repeat it. */
  texts?: [channel: string, text: string][];
}

export interface HeldFrame extends Queued<HeldFrame> {
  bytes: Uint8Array;
  terms: Terms;
}

export const heldFrame = (terms: Terms, bytes: Uint8Array): HeldFrame => ({
  terms,
  bytes,
  next: undefined,
  cost: 0,
});

export const HELD_FRAME_KEEPER: FramePacker<HeldFrame> = {
  keep(frame) {
    frame.bytes = new Uint8Array(frame.bytes);
    return frame.bytes.length + FRAME_OVERHEAD;
  },
  mediaIn: ({ bytes }) => mediaBytesIn(bytes),
  pack: ({ terms, bytes }) =>
    bytes.length > LARGE_BYTES
      ? undefined
      : [[bytes.length], Buffer.concat([bytes, Buffer.from(JSON.stringify(terms))])],
  unpack: ([length], both) =>
    heldFrame(JSON.parse(asBuffer(both).toString('utf8', length)) as Terms, viewOf(both, 0, length!)),
};
