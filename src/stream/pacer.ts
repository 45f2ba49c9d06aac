// A long wait ends with hundreds of thousands of frames that may leave at once. They leave in slices, so that other
// streams run between them, and no faster than the reader takes them.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Stage } from '../core/stage.js';

/** A few milliseconds of work. */
export const SLICE_FRAMES = 512;

export interface Paced {
  /** Frames that may leave are still waiting. False after an abort. */
  readonly isBehind: boolean;
  /** Must not throw. */
  releaseSlice(): void;
}

export class Pacer {
  /** Set until its owner has caught up. */
  running: Promise<void> | undefined = undefined;

  constructor(
    private readonly owner: Paced,
    private readonly next: Stage<never>,
  ) {}

  /** Call whenever the owner is behind. */
  start(): void {
    this.running ??= this.run();
  }

  private async run(): Promise<void> {
    do {
      await nextTurn();
      await this.next.ready();
      if (this.owner.isBehind) this.owner.releaseSlice();
    } while (this.owner.isBehind);
    this.running = undefined;
  }
}
