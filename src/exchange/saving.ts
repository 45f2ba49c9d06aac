import { Buffer } from 'node:buffer';
import { CommitHorizonError } from '../core/errors.js';
import { bothReady, Passing, type Stage, type Stop } from '../core/stage.js';
import { latin1View } from '../formats/codecs/envelope.js';
import type { ResponseMemory } from '../vault/memory/response-memory.js';
import type { Reading } from '../wire/options.js';
import { readingSession } from '../wire/reader.js';
import { Progress } from '../wire/redact/progress.js';
import type { WireFrame } from '../wire/redact/released.js';
import { createWireStream, type WireStream } from '../wire/stream.js';

const OPENING_BRACE = 0x7b;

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

/** The last stage of a response that may come back. A chunk leaves once what is remembered of it is in the store. */
export class Saving extends Passing<Uint8Array> {
  private waiting: Promise<void> | undefined = undefined;
  private isOver = false;
  /** The first chunk with JSON that has left, as Latin-1: a small Buffer would hold on to a whole pool. */
  private opening: string | undefined = undefined;

  constructor(
    private readonly memory: ResponseMemory,
    private readonly wire: WireStream,
    private readonly reading: () => Reading,
    next: Stage<Uint8Array>,
  ) {
    super(next);
  }

  override push(chunk: Uint8Array): void {
    if (this.isOver) return;
    const saving = this.memory.save();
    if (saving === undefined && this.waiting === undefined) this.send(chunk);
    else this.after(saving, () => this.send(chunk), chunk);
  }

  override end(stop?: Stop): void {
    if (this.waiting !== undefined) this.after(undefined, () => this.next.end(stop));
    else if (!this.isOver) this.next.end(stop);
  }

  override abort(): void {
    this.isOver = true;
    super.abort();
  }

  override ready(): Promise<void> | undefined {
    return bothReady(this.waiting, this.next);
  }

  private send(chunk: Uint8Array): void {
    if (this.opening === undefined && chunk.includes(OPENING_BRACE)) this.opening = latin1View(chunk);
    this.next.push(chunk);
  }

  private after(saving: Promise<unknown> | undefined, step: () => void, chunk?: Uint8Array): void {
    // A failure takes its turn too, so that the chunks before it still leave.
    const own: Promise<void> = Promise.allSettled([this.waiting, saving])
      .then(([, saved]) => {
        if (this.isOver) return;
        if (saved.status === 'fulfilled') step();
        else this.fail(saved.reason, chunk!);
      })
      .catch((error) => this.stop({ error }))
      .then(() => {
        if (this.waiting === own) this.waiting = undefined;
      });
    this.waiting = own;
  }

  private fail(error: unknown, unsent: Uint8Array): void {
    const ending = error instanceof CommitHorizonError ? this.endingFor(error, unsent) : [];
    for (const frame of ending) this.next.push(frame);
    this.stop({ error, isTold: ending.length > 0 });
  }

  private stop(stop: Stop): void {
    if (this.isOver) return;
    this.isOver = true;
    this.next.end(stop);
  }

  /**
   * The stream's own ending would repeat text that is not saved, and it has none once it has read its last frame.
   * This one knows only the ids that the response opened with, so that no stream need be followed twice.
   */
  private endingFor(error: CommitHorizonError, unsent: Uint8Array): Uint8Array[] {
    const { format, codec, settings } = this.wire.framing;
    const progress = new Progress('privacy', settings.replyTo);
    progress.firstUnsent = firstWithJson(unsent, this.reading())?.bytes;
    if (this.opening !== undefined) {
      const first = firstWithJson(Buffer.from(this.opening, 'latin1'), this.reading());
      // A part that the frame began may have ended since.
      const notes = first?.step.notes?.filter(([, keep]) => keep !== 'name') ?? [];
      progress.follow({ notes }, first?.bytes ?? new Uint8Array(0));
    }
    return progress.ending(format, codec, error);
  }
}
