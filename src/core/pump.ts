type Source<Input> = AsyncIterable<Input> | Iterable<Input>;

/** An asynchronous stage, as `Pump` drives it. */
export interface Stage<Input> {
  push(input: Input): void;
  /** Resolves when it can take more. */
  ready(): Promise<void>;
  end(): void;
  abort(): void;
}

/**
 * Feeds a stage from a source, and hands its output to a consumer. Reading runs apart from consuming,
 * so output leaves while the source is silent. It stops while the consumer has output to take.
 */
export class Pump<Input, Output> implements AsyncIterableIterator<Output> {
  private readonly outputs: Output[] = [];
  private isClosed = false;
  private hasStarted = false;
  private failure: { thrown: unknown } | undefined = undefined;
  private waiters: (() => void)[] = [];
  private readonly stage: Stage<Input>;

  constructor(
    private readonly open: () => Source<Input> | Promise<Source<Input>>,
    createStage: (pump: Pump<Input, Output>) => Stage<Input>,
  ) {
    this.stage = createStage(this);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  put(output: Output): void {
    this.outputs.push(output);
    this.wake();
  }

  /** With a `failure`, the consumer's loop throws it after the last output. */
  close(failure?: { thrown: unknown }): void {
    this.isClosed = true;
    this.failure ??= failure;
    this.wake();
  }

  async next(): Promise<IteratorResult<Output>> {
    if (!this.hasStarted && !this.isClosed) void this.feed();
    while (this.outputs.length === 0 && !this.isClosed) await this.change();
    if (this.outputs.length > 0) {
      const value = this.outputs.shift()!;
      if (this.outputs.length === 0) this.wake();
      return { value, done: false };
    }
    const { failure } = this;
    this.failure = undefined;
    if (failure) throw failure.thrown;
    return { value: undefined, done: true };
  }

  async return(): Promise<IteratorResult<Output>> {
    this.stage.abort();
    this.outputs.length = 0;
    this.failure = undefined;
    return { value: undefined, done: true };
  }

  /** Gives up a stage that is still open, for a consumer that may never ask again. If it does, it gets `thrown`. */
  async throw(thrown: unknown): Promise<IteratorResult<Output>> {
    this.fail(thrown);
    return { value: undefined, done: true };
  }

  private fail(thrown: unknown): void {
    // A source that was cancelled after the verdict throws too, and that is no news.
    if (this.isClosed) return;
    this.failure = { thrown };
    this.stage.abort();
  }

  private async feed(): Promise<void> {
    this.hasStarted = true;
    const { stage } = this;
    try {
      for await (const input of await this.open()) {
        if (this.isClosed) return;
        stage.push(input);
        await stage.ready();
        while (this.outputs.length > 0 && !this.isClosed) await this.change();
        if (this.isClosed) return;
      }
      if (!this.isClosed) stage.end();
    } catch (thrown) {
      this.fail(thrown);
    }
  }

  private change(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
