// A stream is read by calls that cannot pause. So what is long is left here, and done before the next frame is read.

import { atOnce, type Work } from '../core/work.js';

interface Job {
  work: Work;
  /** Takes back the text that the work was to judge. */
  drop(): void;
}

export class DeferredWork {
  /** In their order. They stay until all are done, so that they are dropped if one throws. */
  private jobs: Job[] = [];

  get isEmpty(): boolean {
    return this.jobs.length === 0;
  }

  /** Short work waits behind long work too: a name that one text shows is known in the next. */
  takes(isLong: boolean): boolean {
    return isLong || !this.isEmpty;
  }

  add(work: Work, drop = (): void => {}): void {
    this.jobs.push({ work, drop });
  }

  *finishing(): Work {
    for (const { work } of this.jobs) yield* work;
    this.jobs = [];
  }

  /** For a caller that needs the results now. */
  finish(): void {
    if (!this.isEmpty) atOnce(this.finishing());
  }

  drop(): void {
    for (const { work, drop } of this.jobs.splice(0)) {
      work.return();
      drop();
    }
  }
}
