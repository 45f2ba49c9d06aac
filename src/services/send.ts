// One request to a scorer, a model's server or the hub. Node's `fetch` would ignore HTTPS_PROXY.

import type { Agent, IncomingMessage } from 'node:http';
import { CommitHorizonError } from '../core/errors.js';
import { RecentMap } from '../core/recent-map.js';

export interface Outgoing {
  headers: Record<string, string>;
  /** With one, it is a POST. */
  body?: string;
  signal?: AbortSignal | undefined;
}

const TUNNEL_MS = 30_000;
const MAX_ORIGINS = 64;
/** A proxy's loopback is not ours, and text meant for this machine must not leave it. */
const THIS_MACHINE = /^((.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

/** By origin. An idle socket closes by itself, and keeps no process alive. */
const agents = new RecentMap<Agent>(MAX_ORIGINS);

function agentFor(url: URL): Agent {
  const known = agents.get(url.origin);
  if (known !== undefined) return known;
  const { createAgent, directAgent }: typeof import('./agent.js') = require('./agent.js');
  const error = new CommitHorizonError(
    'UPSTREAM_FAILED',
    `The outbound proxy gave no connection in ${TUNNEL_MS} ms`,
  );
  const agent = THIS_MACHINE.test(url.hostname)
    ? directAgent(url)
    : createAgent(url, { ms: TUNNEL_MS, error }, () => {});
  agents.set(url.origin, agent);
  return agent;
}

/** Resolves at the response's headers. It follows no redirect. The signal also ends the response's body. */
export function send(url: URL, { headers, body, signal }: Outgoing): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const { request }: typeof import('node:http') =
      url.protocol === 'https:' ? require('node:https') : require('node:http');
    const outgoing = request(url, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { 'user-agent': 'commit-horizon', 'accept-encoding': 'identity', ...headers },
      agent: agentFor(url),
    });
    // A request that still waits for its tunnel reports nothing when it is destroyed.
    const abort = (): void => {
      reject(signal!.reason);
      outgoing.destroy();
    };
    signal?.addEventListener('abort', abort);
    outgoing.on('close', () => signal?.removeEventListener('abort', abort));
    outgoing.on('response', resolve).on('error', reject).end(body);
  });
}
