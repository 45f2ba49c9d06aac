import { wrongArgument } from '../core/errors.js';
import { inLowerCase } from '../exchange/http.js';
import { DEFAULT_TIMEOUT_MS, type OptionsFor } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import { relay } from '../exchange/socket/relay.js';
import type { RelayedSocket } from '../exchange/socket/relayed-socket.js';
import { SocketSession } from '../exchange/socket/session.js';
import type { Scanner } from '../scanner.js';

export interface SocketRelayOptions extends OptionsFor<'createSocketRelay'> {}

/** What is needed of the request that opened the client's socket. */
export interface OpeningRequest {
  url?: string | undefined;
  headers: Record<string, string | string[] | undefined>;
}

export type SocketRelay = (client: RelayedSocket, upstream: RelayedSocket, request?: OpeningRequest) => void;

const pathOf = (url: string | undefined): string | undefined =>
  url ? URL.parse(url, 'ws://host')?.pathname : undefined;

/** Gives a function that passes the messages of two `ws` sockets to each other, checked, until either closes. */
export function createSocketRelay(scanner: Scanner, options?: SocketRelayOptions): SocketRelay {
  const policy = Policy.of('createSocketRelay', scanner, options);
  return (client, upstream, request) => {
    for (const [name, socket] of Object.entries({ client, upstream }))
      if (typeof socket?.terminate !== 'function')
        throw wrongArgument(name, 'a WebSocket of the ws package', socket);
    const upstreamPath = pathOf(upstream.url);
    const session = new SocketSession(policy, {
      path: pathOf(request?.url) ?? upstreamPath,
      ...(upstreamPath && { routePath: upstreamPath, upstreamPath }),
      headers: inLowerCase(request?.headers ?? {}),
    });
    relay(session, client, upstream, {
      stallMs: DEFAULT_TIMEOUT_MS,
      forwarding: session.opening.forward(undefined),
    });
  };
}
