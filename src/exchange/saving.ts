import { bothReady, Passing, type Stage, type Stop } from '../core/stage.js';
import type { ResponseMemory } from '../vault/memory/response-memory.js';

/** The last stage of a response that may come back. A chunk leaves once what is remembered of it is in the store. */
export class Saving<Chunk> extends Passing<Chunk> {
  private waiting: Promise<void> | undefined = undefined;
  private isOver = false;

  constructor(
    private readonly memory: ResponseMemory,
    next: Stage<Chunk>,
  ) {
    super(next);
  }

  override push(chunk: Chunk): void {
    if (this.isOver) return;
    const saving = this.memory.save();
    if (saving === undefined && this.waiting === undefined) this.next.push(chunk);
    else this.after(saving, () => this.next.push(chunk));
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

  private after(saving: Promise<unknown> | undefined, step: () => void): void {
    const own: Promise<void> = Promise.all([this.waiting, saving])
      .then(() => void (this.isOver || step()))
      .catch((error) => {
        if (this.isOver) return;
        this.isOver = true;
        this.next.end({ error });
      })
      .then(() => {
        if (this.waiting === own) this.waiting = undefined;
      });
    this.waiting = own;
  }
}
