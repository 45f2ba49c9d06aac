// The body of a request that the server reads itself.

import type { IncomingMessage } from 'node:http';
import { CommitHorizonError } from '../core/errors.js';

export const silentClient = (timeoutMs: number): CommitHorizonError =>
  new CommitHorizonError('LIMIT_EXCEEDED', `The client sent nothing for ${timeoutMs} ms`);

/** Once a request has its answer, Node does not tell its reader that the connection has closed. */
export function chunksOf(request: IncomingMessage): NodeJS.AsyncIterator<Uint8Array> {
  const { socket } = request;
  const giveUp = (): void => void (request.complete || request.destroy());
  socket.once('close', giveUp);
  request.once('end', () => socket.off('close', giveUp));
  return request.iterator({ destroyOnReturn: false });
}

/** Undefined if the client went silent. */
export async function whileUploading<Result>(
  request: IncomingMessage,
  timeoutMs: number,
  reading: Promise<Result>,
): Promise<Result | undefined> {
  const { socket } = request;
  const silence = new Promise<undefined>((resolve) => {
    if (!request.complete)
      request.once('end', () => socket.setTimeout(0)).setTimeout(timeoutMs, () => resolve(undefined));
  });
  try {
    return await Promise.race([reading, silence]);
  } finally {
    request.removeAllListeners('timeout');
    socket.setTimeout(0);
  }
}

/** What is left of a refused body would block the client's connection. A read may be waiting for it. */
export function discardRest(request: IncomingMessage, chunks: AsyncIterator<Uint8Array> | undefined): void {
  void Promise.resolve(chunks?.return?.()).then(
    () => request.resume(),
    () => {},
  );
}
