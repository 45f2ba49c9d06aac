import { Buffer } from 'node:buffer';
import { CommitHorizonError } from '../core/errors.js';
import { bothReady, Passing, type Stage, type Stop } from '../core/stage.js';
import { latin1View } from '../formats/codecs/envelope.js';
import type { ResponseMemory } from '../vault/memory/response-memory.js';
import { lateEnding } from '../wire/late-ending.js';
import type { Reading } from '../wire/options.js';
import type { WireStream } from '../wire/stream.js';

const OPENING_BRACE = 0x7b;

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
    const opening = this.opening === undefined ? undefined : Buffer.from(this.opening, 'latin1');
    const ending =
      error instanceof CommitHorizonError
        ? lateEnding(this.wire, this.reading(), { opening, unsent }, error)
        : [];
    for (const frame of ending) this.next.push(frame);
    this.stop({ error, isTold: ending.length > 0 });
  }

  private stop(stop: Stop): void {
    if (this.isOver) return;
    this.isOver = true;
    this.next.end(stop);
  }
}
