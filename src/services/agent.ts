// How an upstream or a service is reached: directly, or through the proxy that the environment names.

import http from 'node:http';
import https from 'node:https';
import type { HttpsProxyAgent } from 'https-proxy-agent';
import { CommitHorizonError, systemCode } from '../core/errors.js';

/** Shorter than servers keep an idle connection, so that a request seldom meets one that is closing. */
const IDLE_SOCKET_MS = 4000;
const KEEP_ALIVE = { keepAlive: true, timeout: IDLE_SOCKET_MS };

/** A request's own timeout starts with its socket, which an outbound proxy may never give. */
interface Timeout {
  ms: number;
  error: CommitHorizonError;
}

/** From HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY. Messages leave it out, since it may hold a password. */
function outboundProxyFor(upstream: URL, log: (line: string) => void): URL | undefined {
  const { getProxyForUrl }: { getProxyForUrl(url: URL): string } = require('proxy-from-env');
  const found = getProxyForUrl(upstream);
  if (found === '') return undefined;
  // The library gives a bare `host:port` the upstream's scheme, where other programs take it for http.
  const isBare = !Object.values(process.env).includes(found);
  const url = URL.parse(isBare ? found.replace(/^https/, 'http') : found);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') {
    log(`OUTBOUND_PROXY: ${upstream.host} is reached through ${url.host}`);
    return url;
  }
  log(
    `OUTBOUND_PROXY: The environment's proxy is no http or https URL, so ${upstream.host} is reached directly`,
  );
  return undefined;
}

/** The library's agent, but a connection that it cannot make fails with the cause, and is not left open. */
function proxyAgent(Base: typeof HttpsProxyAgent<string>, proxy: URL, timeout: Timeout): http.Agent {
  const connecting = new Set<AbortController>();
  class Agent extends Base {
    override async connect(...[request, options]: Parameters<HttpsProxyAgent<string>['connect']>) {
      const attempt = new AbortController();
      const timer = setTimeout(() => attempt.abort(timeout.error), timeout.ms);
      let status = 200;
      request.once('proxyConnect', ({ statusCode = 200 }) => {
        status = statusCode;
      });
      connecting.add(attempt);
      // The library reads it at once.
      this.connectOpts.signal = attempt.signal;
      try {
        const socket = await super.connect(request, options);
        if (status === 200) return socket;
      } catch (thrown) {
        if (attempt.signal.reason === timeout.error) throw timeout.error;
        const code = systemCode(thrown);
        throw new CommitHorizonError(
          'UPSTREAM_FAILED',
          `The outbound proxy gave no connection${code ? ` (${code})` : ''}`,
        );
      } finally {
        clearTimeout(timer);
        connecting.delete(attempt);
      }
      throw new CommitHorizonError(
        'UPSTREAM_FAILED',
        `The outbound proxy refused the tunnel with HTTP ${status}`,
      );
    }

    override destroy(): void {
      for (const attempt of connecting) attempt.abort();
      super.destroy();
    }
  }
  return new Agent(proxy, KEEP_ALIVE);
}

export const directAgent = ({ protocol }: URL): http.Agent =>
  new (protocol === 'https:' ? https : http).Agent(KEEP_ALIVE);

/** An outbound proxy is asked for a tunnel if the upstream has TLS, or with `tunnels`. */
export function createAgent(
  upstream: URL,
  timeout: Timeout,
  log: (line: string) => void,
  tunnels = false,
): http.Agent {
  const proxy = outboundProxyFor(upstream, log);
  if (proxy === undefined) return directAgent(upstream);
  try {
    decodeURIComponent(`${proxy.username}:${proxy.password}`);
  } catch {
    throw new CommitHorizonError(
      'INVALID_OPTION',
      "A % in the outbound proxy's user or password must be written %25.",
    );
  }
  const Base =
    tunnels || upstream.protocol === 'https:'
      ? require('https-proxy-agent').HttpsProxyAgent
      : require('http-proxy-agent').HttpProxyAgent;
  return proxyAgent(Base, proxy, timeout);
}
