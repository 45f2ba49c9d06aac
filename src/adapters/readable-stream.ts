import type { Outlet } from '../core/outlet.js';

/** It reads nothing ahead of its own reader. */
export function toReadableStream<Chunk>(outlet: Outlet<Chunk>): ReadableStream<Chunk> {
  return new ReadableStream<Chunk>(
    {
      async pull(controller) {
        const { done, value } = await outlet.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => void outlet.return(reason),
    },
    { highWaterMark: 0 },
  );
}
