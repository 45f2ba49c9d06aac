// One request and its response under one policy, as `fetch`, the AWS plugin and the proxy all handle them.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { CommitHorizonError } from '../core/errors.js';
import type { Moderator } from '../moderation/moderator.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import { decompressed } from './decompress.js';
import {
  brokeOff,
  type Exchange,
  errorReply,
  isAbort,
  type Reply,
  upstreamFailed,
  watching,
} from './http.js';
import { type ClientRequest, type MaskedRequest, maskRequest, type Refusal } from './mask/request.js';
import type { Vaults } from './mask/vaults.js';
import { mayBeMcp, mcpRequestOf } from './mcp.js';
import { forResponse, startNames } from './names.js';
import type { AdapterOptions } from './options.js';
import { redactExchange } from './pipeline.js';
import { Audit, type RequestHead } from './report/audit.js';
import { afterHeadStart, ShadowCopy } from './shadow-copy.js';
import { readUserTurn } from './user-turn.js';

export interface Policy {
  scanner: Scanner;
  /** In shadow mode `onStop` is told what would have been stopped. */
  options: AdapterOptions;
  vaults?: Vaults | undefined;
  moderator?: Moderator | undefined;
  /** In place of the one in the request. */
  userTurn?: string | undefined;
  /** Set if responses come still compressed. */
  maxDecompressedBytes?: number;
}

export class Transit {
  readonly isShadow: boolean;
  /** The path that shows the request's format. */
  readonly upstreamPath: string;
  private readonly audit: Audit | undefined;
  private names: NamesExchange | undefined;
  private masked: MaskedRequest | undefined = undefined;
  /** In shadow mode: the masking that goes on beside the real request. */
  private rehearsal: Promise<void> | undefined = undefined;
  private refusal: [error: CommitHorizonError, reply: Reply] | undefined = undefined;
  private onAnswer: (() => void) | undefined = undefined;
  private hasResponse = false;

  constructor(
    private readonly policy: Policy,
    private readonly head: RequestHead & { upstreamPath?: string },
  ) {
    this.upstreamPath = head.upstreamPath ?? head.path ?? '';
    this.isShadow = policy.options.shadow ?? false;
    this.audit = Audit.start(policy.scanner, policy.options, head);
    this.names = startNames(policy.options.ner);
    if (this.audit) this.audit.direction = 'request';
  }

  /** `respond` needs the text of the request's body, which masking would have read. */
  get needsBody(): boolean {
    const { vaults, moderator } = this.policy;
    return vaults === undefined && (moderator !== undefined || mayBeMcp(this.head.headers ?? {}));
  }

  /** For a policy with vaults. Rejects only if the body cannot be read. */
  async mask(request: ClientRequest): Promise<MaskedRequest | Refusal> {
    const { vaults, options, scanner } = this.policy;
    const limit = options.maxBufferBytes ?? scanner.maxBufferBytes;
    const masked = await maskRequest(vaults!, request, limit, this.audit, this.names);
    if ('error' in masked) return { ...masked, reply: this.refuseNow(masked.error, masked.reply) };
    this.masked = masked;
    return masked;
  }

  /** Shadow mode's `mask`. It takes a copy of the request, and no one waits for it. */
  rehearse(copy: ClientRequest): void {
    const answered = new Promise<void>((resolve) => {
      this.onAnswer = resolve;
    });
    this.rehearsal = afterHeadStart(answered)
      .then(() => this.mask(copy))
      // The real request fails too if its body cannot be read.
      .catch(() => {})
      .then(() => void copy.body?.return?.().catch(() => {}));
  }

  /** Ends the exchange with a reply of our own. Shadow mode goes on, and scans no more. */
  refuse(error: CommitHorizonError, reply: Reply): Reply {
    if (this.rehearsal === undefined) return this.refuseNow(error, reply);
    this.afterRehearsal(() => this.refuseNow(error, reply));
    return reply;
  }

  /** The request was not sent, or got no response. */
  fail(thrown: unknown, hasClientLeft = isAbort(thrown)): void {
    if (this.hasResponse) return;
    this.afterRehearsal(() => {
      if (!hasClientLeft) this.audit?.stopped(upstreamFailed('The request failed', thrown));
      this.audit?.finish('aborted');
    });
  }

  /** For another attempt at the same request. */
  again(): Transit {
    const next = new Transit(this.policy, this.head);
    next.masked = this.masked;
    next.names = this.names;
    next.rehearsal = this.rehearsal;
    if (this.audit) next.audit!.takeRequestOf(this.audit);
    if (this.refusal) next.refuse(...this.refusal);
    return next;
  }

  /** What the client gets. `sent` is the request's body, if `needsBody`. Rejects only if the client has left. */
  async respond(exchange: Exchange, sent?: string): Promise<Reply> {
    this.hasResponse = true;
    this.onAnswer?.();
    if (this.isShadow) return this.passOn(exchange, sent);
    const { audit } = this;
    const { body, upstream } = exchange;
    // Whatever cancels upstream for a cause gives that cause in the same turn.
    if (audit) upstream.signal.addEventListener('abort', () => setImmediate(() => audit.finish('aborted')));
    const failed = (thrown: unknown): never => {
      throw blamed(thrown, upstream);
    };
    const reply = await this.redact({ ...exchange, body: body && watching(body, { failed }) }, sent);
    if (audit === undefined) return reply;
    if (reply.body !== undefined && !(reply.body instanceof Uint8Array))
      return { ...reply, body: this.finishing(reply.body) };
    audit.finish('ended');
    return reply;
  }

  private async redact(exchange: Exchange, sent: string | undefined): Promise<Reply> {
    const { audit, masked, head } = this;
    const { scanner, options, moderator, userTurn, maxDecompressedBytes } = this.policy;
    const json = masked?.json ?? sent;
    if (audit) audit.direction = 'response';
    if (exchange.refusal) {
      exchange.upstream.abort();
      this.stop(exchange.refusal);
      return this.named(errorReply(502, exchange.refusal, { 'cache-control': 'no-store' }));
    }
    const names = forResponse(this.names, masked?.vault ?? options.vault);
    if (names) exchange.upstream.signal.addEventListener('abort', () => names.questions.cancel());
    // A masked request has no names left.
    const unmasked = masked?.json === undefined ? names : undefined;
    const turn = moderator && (userTurn ?? (await readUserTurn(scanner, unmasked, json, this.upstreamPath)));
    const reply = await redactExchange(
      audit?.scanner ?? scanner,
      {
        ...(maxDecompressedBytes === undefined ? exchange : decompressed(exchange, maxDecompressedBytes)),
        onResponse: masked?.onResponse,
        mcp: head.headers && mcpRequestOf(head.headers, json),
        audit,
        names,
      },
      { ...options, ...(masked && { vault: masked.vault }), onStop: (error) => this.stop(error) },
      moderator,
      turn,
    );
    return this.named(reply);
  }

  private async passOn(exchange: Exchange, sent: string | undefined): Promise<Reply> {
    const { status, headers, body, upstream } = exchange;
    const copy = new ShadowCopy((error) => this.audit?.stopped(error));
    void this.inspect({ ...exchange, body: body && copy, upstream: new AbortController() }, sent, copy);
    // A turn at the end lets the report be there when the reader is done, unless it waits for a scorer.
    if (body === undefined) return nextTurn({ status, headers, body });
    upstream.signal.addEventListener('abort', () => copy.fail(new DOMException('Cancelled', 'AbortError')));
    const passing = watching(body, {
      read: (chunk) => copy.push(chunk),
      ended() {
        copy.end();
        return nextTurn();
      },
      async failed(thrown) {
        copy.fail(blamed(thrown, upstream));
        upstream.abort();
        await nextTurn();
        throw thrown;
      },
    });
    return { status, headers, body: passing };
  }

  /** Treats the copy as a real response, and drops the result. */
  private async inspect(exchange: Exchange, sent: string | undefined, copy: ShadowCopy): Promise<void> {
    exchange.upstream.signal.addEventListener('abort', () => void copy.return());
    try {
      await this.rehearsal;
      if (!this.refusal) this.audit?.replied(exchange.status, exchange.headers);
      const { body } = this.refusal ? { body: undefined } : await this.redact(exchange, sent);
      if (body !== undefined && !(body instanceof Uint8Array)) for await (const _ of this.finishing(body));
      this.audit?.finish('ended');
    } catch {
      this.audit?.finish('aborted');
    } finally {
      exchange.upstream.abort();
    }
  }

  private finishing(body: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    const { audit } = this;
    return watching(body, {
      ended: () => audit?.finish('ended'),
      failed(thrown) {
        if (thrown instanceof CommitHorizonError) audit?.stopped(thrown);
        audit?.finish('aborted');
        throw thrown;
      },
    });
  }

  private refuseNow(error: CommitHorizonError, reply: Reply): Reply {
    if (this.refusal) return reply;
    this.refusal = [error, reply];
    this.stop(error);
    const named = this.named(reply);
    this.audit?.finish('ended');
    return named;
  }

  /** Enforcing masks first, so what the rehearsal finds comes first in the report too. */
  private afterRehearsal(step: () => void): void {
    this.onAnswer?.();
    if (this.rehearsal === undefined) step();
    else this.rehearsal = this.rehearsal.then(step);
  }

  private stop(error: CommitHorizonError): void {
    this.audit?.stopped(error);
    this.policy.options.onStop?.(error);
  }

  private named(reply: Reply): Reply {
    const id = this.audit?.replied(reply.status, reply.headers);
    return id ? { ...reply, headers: { ...reply.headers, ...id } } : reply;
  }
}

/** The client's own abort is no fault of upstream's, so its reason passes as it is. */
function blamed(thrown: unknown, upstream: AbortController): unknown {
  return upstream.signal.aborted || isAbort(thrown) ? thrown : brokeOff(thrown);
}
