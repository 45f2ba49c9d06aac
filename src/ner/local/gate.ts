const [RUNNING, SHUT, CANCELLED] = [0, 1, 2];
/** A run or a load takes about a second. One that hangs is not waited for beyond this. */
const EXIT_WAIT_MS = 10_000;

/**
 * Flags that the two threads share. A worker that is stopped inside ONNX Runtime aborts the whole process,
 * and Node stops every worker at exit. So the main thread shuts the gate first, and waits for it to leave.
 */
export class Gate {
  constructor(readonly flags = new Int32Array(new SharedArrayBuffer(12))) {}

  /** In the worker: calls the runtime. Once the gate is shut, this never settles. */
  async through<T>(call: () => Promise<T> | T): Promise<T> {
    // Each side sets its own flag before it reads the other's, so that one of them sees both.
    Atomics.store(this.flags, RUNNING, 1);
    try {
      if (Atomics.load(this.flags, SHUT) === 0) return await call();
    } finally {
      Atomics.store(this.flags, RUNNING, 0);
      Atomics.notify(this.flags, RUNNING);
    }
    return new Promise(() => {});
  }

  /** In the main thread: blocks until the worker is outside the runtime for good. */
  shut(): void {
    Atomics.store(this.flags, SHUT, 1);
    Atomics.wait(this.flags, RUNNING, 1, EXIT_WAIT_MS);
  }

  /** Nobody waits for the current call any more, so its remaining windows can be skipped. */
  get isCancelled(): boolean {
    return Atomics.load(this.flags, CANCELLED) === 1;
  }

  set isCancelled(value: boolean) {
    Atomics.store(this.flags, CANCELLED, Number(value));
  }
}
