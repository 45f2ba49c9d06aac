// What an exchange is filed under, and how it has ended.

import { randomUUID } from 'node:crypto';
import { CommitHorizonError, describeThrown } from '../core/errors.js';
import { type Stage, type Stop, Watching } from '../core/stage.js';
import { Share } from './budget.js';
import { brokeOff, type HeaderMap, isAbort, type Reply } from './http.js';
import type { Policy } from './policy.js';
import type { Reporter } from './report/reporter.js';

const CLIENT_IDS = ['x-request-id', 'x-client-request-id', 'x-correlation-id'];
const UPSTREAM_IDS = ['x-request-id', 'request-id', 'x-amzn-requestid'];

const idIn = (headers: HeaderMap, names: readonly string[]): string | undefined =>
  names.map((name) => headers[name]?.toString()).find(Boolean);

export const clientIdIn = (headers: HeaderMap): string | undefined => idIn(headers, CLIENT_IDS);

export class ExchangeState {
  /** Why it has stopped. The first stop is the cause of any other. */
  error: CommitHorizonError | undefined = undefined;
  /** A stop aborts it. */
  upstream: AbortController | undefined = undefined;
  /** What it buffers of each. The request's lasts until upstream has answered or, for a copy, until that is masked. */
  readonly requestShare = new Share();
  readonly responseShare = new Share();
  /** An id that the request has in its body. */
  ownId: string | undefined = undefined;
  private status: number | undefined = undefined;
  private upstreamId: string | undefined = undefined;
  private newId: string | undefined = undefined;
  private holds = 0;
  private heldBack: 'ended' | 'aborted' | undefined = undefined;

  constructor(
    private readonly policy: Policy,
    private readonly reporter: Reporter | undefined,
    private readonly requestHeaders: HeaderMap,
    private readonly path = '',
  ) {}

  /** Its report and its incidents are filed under it. */
  get id(): string {
    this.newId ??= randomUUID();
    return this.knownId ?? this.newId;
  }

  answered(headers: HeaderMap, status?: number): void {
    this.upstreamId = idIn(headers, UPSTREAM_IDS);
    this.status = status;
    if (!this.policy.isShadow) this.requestShare.close();
  }

  /** Gives the client an id that it could not know otherwise, and ends an exchange whose reply is whole. */
  replied(reply: Reply): Reply {
    const isLogged = this.error !== undefined && this.policy.logStop !== undefined;
    const isFiled = isLogged || this.reporter !== undefined || this.policy.moderator !== undefined;
    this.status = reply.status;
    if (reply.body === undefined || reply.body instanceof Uint8Array) this.finish('ended');
    if (!isFiled || this.knownId !== undefined) return reply;
    return { ...reply, headers: { ...reply.headers, 'x-request-id': this.id } };
  }

  /** The last stage before an adapter's sink. It ends the exchange. */
  closing<Chunk>(sink: Stage<Chunk>): Stage<Chunk> {
    return new Watching(
      sink,
      (stop) => this.close(stop),
      () => this.finish('aborted'),
    );
  }

  close(stop: Stop | undefined): void {
    const hasClientLeft = stop !== undefined && isAbort(stop.error);
    if (stop?.error instanceof CommitHorizonError) this.stop(stop.error);
    else if (stop !== undefined && !hasClientLeft) this.reporter?.stopped(brokeOff(stop.error));
    this.finish(hasClientLeft ? 'aborted' : 'ended');
  }

  stop(error: CommitHorizonError): void {
    if (this.error !== undefined) return;
    this.error = error;
    this.reporter?.stopped(error);
    this.upstream?.abort();
    this.policy.logStop?.(error, this.path, this.id);
    try {
      this.policy.onStop?.(error);
    } catch (thrown) {
      // The client must still be told, and the caller may be a batch that other streams wait for.
      process.emitWarning(`onStop threw ${describeThrown(thrown)}`, 'CommitHorizonWarning');
    }
  }

  finish(state: 'ended' | 'aborted'): void {
    const { upstreamId, status } = this;
    this.requestShare.close();
    this.responseShare.close();
    this.heldBack ??= state;
    if (this.holds === 0) this.reporter?.finish(this.heldBack, { requestId: this.id, upstreamId, status });
  }

  /** For other work whose findings belong in its report. Returns what ends the hold. */
  holdReport(): () => void {
    let isHeld = true;
    this.holds++;
    return () => {
      // A stage may be aborted after its end.
      if (!isHeld) return;
      isHeld = false;
      if (--this.holds === 0 && this.heldBack !== undefined) this.finish(this.heldBack);
    };
  }

  /** The id that the client knows already, if any. */
  private get knownId(): string | undefined {
    return this.policy.report.requestId || (clientIdIn(this.requestHeaders) ?? this.ownId ?? this.upstreamId);
  }
}
