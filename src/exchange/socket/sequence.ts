/** What a waiting message takes besides its bytes. */
export const MESSAGE_BYTES = 256;

/** Undefined if it is over at once. */
export type Step = () => Promise<unknown> | undefined;

interface Waiting {
  step: Step;
  bytes: number;
  next?: Waiting;
}

export interface SequenceHost {
  /** After a step that waited. */
  onMoved(): void;
  onError(thrown: unknown): void;
}

/** Runs the steps for one side's messages, one at a time. A step that need not wait runs within the call. */
export class Sequence {
  /** Of the messages that wait, or are being read. */
  bytes = 0;
  /** Undefined while no step waits. */
  running: Promise<void> | undefined = undefined;
  private first: Waiting | undefined = undefined;
  private last: Waiting | undefined = undefined;

  constructor(private readonly host: SequenceHost) {}

  add(step: Step, size = 0): void {
    const bytes = size + MESSAGE_BYTES;
    if (this.running === undefined) {
      const wait = this.start(step);
      if (wait === undefined) return;
      this.bytes += bytes;
      this.running = this.goOn(wait, bytes);
      return;
    }
    const waiting = { step, bytes };
    this.bytes += bytes;
    if (this.last === undefined) this.first = waiting;
    else this.last.next = waiting;
    this.last = waiting;
  }

  /** Drops the steps that have not begun. */
  clear(): void {
    for (let waiting = this.first; waiting !== undefined; waiting = waiting.next) this.bytes -= waiting.bytes;
    this.first = this.last = undefined;
  }

  private start(step: Step): Promise<unknown> | undefined {
    try {
      return step()?.catch(this.host.onError);
    } catch (thrown) {
      this.host.onError(thrown);
      return undefined;
    }
  }

  private async goOn(first: Promise<unknown>, bytes: number): Promise<void> {
    await first;
    this.bytes -= bytes;
    for (let waiting = this.first; waiting !== undefined; waiting = this.first) {
      this.first = waiting.next;
      if (this.first === undefined) this.last = undefined;
      const wait = this.start(waiting.step);
      if (wait !== undefined) {
        this.host.onMoved();
        await wait;
      }
      this.bytes -= waiting.bytes;
    }
    this.running = undefined;
    this.host.onMoved();
  }
}
