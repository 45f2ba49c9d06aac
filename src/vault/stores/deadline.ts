const STEP_MS = 100;

/**
 * Rejects with `late()` if there is no answer in time. The time is counted in steps, of which a stall of our own
 * event loop takes only one: the call may not have been sent yet, or its answer may be waiting to be read.
 */
export async function within<Answer>(
  ms: number,
  answer: Promise<Answer>,
  late: () => Error,
): Promise<Answer> {
  let timer: NodeJS.Timeout | undefined;
  let left = ms;
  const deadline = new Promise<never>((_, reject) => {
    timer = setInterval(() => {
      left -= STEP_MS;
      // Sockets are read between timers and immediates.
      if (left <= 0) setImmediate(() => reject(late()));
    }, STEP_MS);
  });
  try {
    return await Promise.race([answer, deadline]);
  } finally {
    clearInterval(timer);
  }
}
