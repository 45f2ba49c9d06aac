// A ping goes on with a number in place of its data, which no scan could edit: the pong must repeat it. It is answered
// once the other side has answered, so each side still learns whether the other is alive.

import type { WebSocket } from 'ws';

/** RFC 6455 lets older pings go unanswered. */
const MAX_UNANSWERED = 16;

/** For the pings of one side. `onSent` is called whenever what is unsent may have changed. */
export function passPings(from: WebSocket, to: WebSocket, onSent: () => void): void {
  const unanswered: { number: string; data: Buffer }[] = [];
  let count = 0;
  const send = (socket: WebSocket, kind: 'ping' | 'pong', data: Buffer | string): void => {
    if (socket.readyState === socket.OPEN) socket[kind](data, undefined, onSent);
    onSent();
  };
  from.on('ping', (data) => {
    const number = String(++count);
    // A copy, so as not to keep the chunk that it came in.
    if (unanswered.push({ number, data: Buffer.from(data) }) > MAX_UNANSWERED) unanswered.shift();
    send(to, 'ping', number);
  });
  to.on('pong', (echo) => {
    const answered = unanswered.splice(0, unanswered.findIndex(({ number }) => number === String(echo)) + 1);
    for (const { data } of answered) send(from, 'pong', data);
    // One that answers nothing is a heartbeat.
    if (answered.length === 0) send(from, 'pong', '');
  });
}
