// One request and its response under one policy. It alone owns the id, the report, the vault, the model and shadow
// mode. An adapter gives it the request, then the response or the failure, in whichever of the forms below it has them.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { asOwnError, CommitHorizonError } from '../core/errors.js';
import { drain, Outlet, through } from '../core/outlet.js';
import type { Stage } from '../core/stage.js';
import { inSlices } from '../core/work.js';
import type { WireFormat } from '../formats/index.js';
import type { History, RequestTable } from '../formats/request.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import type { Vault } from '../vault/vault.js';
import { blaming, iterate, letGo, writerOf } from './bodies.js';
import { decompressed } from './decompress.js';
import {
  AS_IT_CAME,
  brokeOff,
  type Forward,
  forChangedBytes,
  type HeaderMap,
  isAbort,
  type Reply,
  type RequestBody,
  type RequestHead,
  type UpstreamResponse,
  upstreamFailed,
} from './http.js';
import { UNKNOWN_IN_HTTP } from './options.js';
import type { Policy } from './policy.js';
import {
  type RedactedFrames,
  Redaction,
  type RedactionContext,
  type ResponseSettings,
  type WholeFrames,
} from './redaction.js';
import { errorReply, NO_STORE, refusalReply, statusOf } from './replies.js';
import { Reporter } from './report/reporter.js';
import { safeText } from './report/safe-text.js';
import { RequestStep } from './request.js';
import type { RequestContext } from './request-context.js';
import { ResponseStep } from './response.js';
import { readingAheadIfWhole, Shadow, ShadowCopy } from './shadow.js';
import { ExchangeState } from './state.js';
import { inMcpSession, mayBeMcp, userTurnOf } from './summary.js';

export interface Refusal {
  error: CommitHorizonError;
  reply: Reply;
}

/** A request that is no HTTP body, such as the parameters of a call. */
export interface JsonRequest {
  /** Called only if anything needs it. */
  read(): Buffer;
  format: RequestTable;
  history: Partial<History>;
}

export class Exchange {
  protected readonly reporter: Reporter | undefined;
  /** It reports to the reporter, if there is one. */
  protected readonly scanner: Scanner;
  private readonly headers: HeaderMap;
  protected readonly state: ExchangeState;
  private readonly names: NamesExchange | undefined;
  protected readonly shadow: Shadow | undefined;
  protected request: RequestStep;
  protected userTurn: string | undefined;
  protected redaction: Redaction | undefined = undefined;
  private refusal: { error: CommitHorizonError; reply?: Reply } | undefined = undefined;

  /** `earlier` is an attempt at the same request, which is then not given again. */
  constructor(
    protected readonly policy: Policy,
    protected readonly head: RequestHead & Pick<RequestContext, 'socket'> = {},
    earlier?: Exchange,
  ) {
    const headers = head.headers ?? {};
    const reporter = policy.report.onReport && new Reporter(policy.scanner, policy.report, head.path);
    const scanner = reporter?.scanner ?? policy.scanner;
    const names = earlier?.names ?? policy.openNames();
    this.headers = headers;
    this.reporter = reporter;
    this.scanner = scanner;
    this.names = names;
    this.state = new ExchangeState(policy, reporter, headers, head.path);
    this.shadow = earlier?.shadow ?? (policy.isShadow ? new Shadow() : undefined);
    this.request =
      earlier?.request ??
      new RequestStep({ ...head, policy, scanner, reporter, names, headers, share: this.state.requestShare });
    this.userTurn = earlier?.userTurn ?? policy.userTurn;
    if (earlier?.reporter) reporter!.takeRequestOf(earlier.reporter);
    if (earlier?.refusal?.reply) this.refuse(earlier.refusal.error, earlier.refusal.reply);
  }

  /** Its route is allowed by name to pass what cannot be scanned. */
  get mayPassUnscanned(): boolean {
    return [this.head.path, this.head.routePath].some((path) => this.policy.allowsUnscanned(path));
  }

  /** Of a streamed response, once a frame has shown it. */
  get format(): WireFormat | undefined {
    return this.redaction?.format;
  }

  // The request.

  /** What upstream is to get. Rejects only if the body cannot be read, or the client has left. */
  async forward(body: RequestBody | undefined): Promise<Forward | Refusal> {
    const { request, shadow } = this;
    if (this.policy.vaults === undefined) return this.orRefusal(request.passHttp(body));
    const mask = (chunks: AsyncIterator<Uint8Array> | undefined): Promise<Forward | Refusal> =>
      this.orRefusal(request.maskHttp(chunks, body?.type, this.mayPassUnscanned));
    if (shadow) {
      const passing = shadow.maskCopyOf(body, (chunks) =>
        mask(chunks).finally(() => this.state.requestShare.close()),
      );
      return { ...AS_IT_CAME, headers: this.withoutScope(this.headers), body: passing };
    }
    const chunks = body && iterate(body.open());
    const result = await mask(chunks);
    if ('error' in result) letGo(chunks);
    if ('error' in result || result.body instanceof Uint8Array || !body?.isReusable) return result;
    letGo(chunks);
    return { ...result, body: undefined };
  }

  /** The masked JSON, or undefined if that goes as it came. Throws if the request is refused. */
  async forwardJson({ read, format, history }: JsonRequest): Promise<Buffer | undefined> {
    const { request, shadow } = this;
    if (this.policy.vaults === undefined) return request.passJson(read, format);
    const mask = async (): Promise<Buffer | undefined> => {
      try {
        const utf8 = read();
        this.state.requestShare.grow(utf8.length);
        return await request.maskJson(utf8, format, history);
      } catch (error) {
        if (error instanceof CommitHorizonError) {
          this.refusal = { error };
          this.state.close({ error });
        } else if (shadow === undefined) this.fail(error, this.head.signal?.aborted);
        throw error;
      } finally {
        // The caller gets its own objects, so no bytes are kept.
        this.state.requestShare.close();
      }
    };
    return shadow ? void shadow.maskCopy(mask) : mask();
  }

  /** The headers that masking changed, by lower-case name. Call it after `forwardJson`. */
  get maskedHeaders(): HeaderMap {
    return this.shadow ? {} : this.request.head.headers;
  }

  /** The headers less any that is meant for us, or undefined if they have none. Names are in any letter case. */
  withoutScope<Value>(headers: Record<string, Value>): Record<string, Value> | undefined {
    return this.policy.vaults?.withoutScope(headers);
  }

  /** Ends the exchange with a reply of the caller's. In shadow mode the caller may go on, and no more is scanned. */
  refuse(error: CommitHorizonError, reply: Reply): Reply {
    if (!this.shadow?.hasMasking) return this.refuseNow({ error, reply });
    this.shadow.afterMasking(() => this.refuseNow({ error, reply }));
    return reply;
  }

  /** The request was not sent, or got no response. */
  fail(thrown: unknown, hasClientLeft = isAbort(thrown)): void {
    if (this.state.upstream !== undefined) return;
    const finish = (): void => {
      if (!hasClientLeft) this.reporter?.stopped(upstreamFailed('The request failed', thrown));
      this.state.finish('aborted');
    };
    if (this.shadow) this.shadow.requestFailed(finish);
    else finish();
  }

  // The response, as HTTP.

  /** What the client gets. Rejects only if it has left. */
  async respond(response: UpstreamResponse): Promise<Reply> {
    const { status, headers, body, upstream } = response;
    this.state.answered(headers, status);
    if (this.shadow === undefined) return this.enforce(response);
    const copy = new ShadowCopy<Uint8Array>((error) => this.reporter?.stopped(error));
    const own = new AbortController();
    this.state.upstream = own;
    const inspected = this.inspect(async () => {
      const reply = await this.enforce({ ...response, body: body && copy.chunks, upstream: own });
      if (reply.body !== undefined && !(reply.body instanceof Uint8Array))
        await drain(new Outlet(reply.body));
    }, copy.chunks);
    if (body === undefined) {
      await Promise.race([inspected, nextTurn()]);
      return { status, headers, body, isUntouched: true };
    }
    // After the turn in which a body that has failed gives its cause.
    upstream.signal.addEventListener('abort', () => setImmediate(() => copy.chunks.abort()));
    const passing = writerOf(upstream, body, (sink) => copy.before(sink));
    return { status, headers, body: readingAheadIfWhole(response, passing), isUntouched: true };
  }

  // The response, in other forms.

  /** The response has begun. Call it before the methods below, if the exchange had a request. */
  async answered(headers: HeaderMap = {}): Promise<void> {
    this.state.answered(headers);
    if (this.shadow === undefined) await this.readUserTurn();
  }

  /** The provider keeps the response as history under this name. Nothing should leave until it resolves. */
  async keptAs(history: string): Promise<void> {
    try {
      await this.request.latest?.save(history);
    } catch (error) {
      if (this.reporter) this.reporter.direction = 'response';
      this.state.close({ error });
      throw error;
    }
  }

  /** For a provider's streamed bytes. */
  stream(sink: Stage<Uint8Array>, settings?: ResponseSettings): Stage<Uint8Array> {
    return this.chain(sink, (next) => this.redactionWith(settings).stream(next));
  }

  text(sink: Stage<string>): Stage<string> {
    return this.chain(sink, (next) => this.redactionWith().text(next));
  }

  /** A whole response of a provider's. Throws what stops it. */
  async body(bytes: Uint8Array): Promise<Uint8Array> {
    const redact = async (redaction: Redaction): Promise<Uint8Array> =>
      redaction.moderateBody((await redaction.redactBody(bytes)).body);
    return (await this.whole(undefined, redact)) ?? bytes;
  }

  /** A whole response as frames. Undefined if it goes as it came. Throws what stops it. */
  frames(whole: WholeFrames, settings: ResponseSettings): Promise<RedactedFrames | undefined> {
    return this.whole(settings, (redaction) => redaction.frames(whole));
  }

  /**
   * The provider has thrown an error with this JSON, which may quote its response. Gives the JSON for the caller,
   * or our own error in its place.
   */
  async threw(
    thrown: unknown,
    json: string | undefined,
    settings: ResponseSettings,
  ): Promise<string | CommitHorizonError | undefined> {
    const redact = async (): Promise<string | CommitHorizonError | undefined> => {
      const isScanned = json !== undefined && !(thrown instanceof CommitHorizonError);
      const redacted = isScanned ? await this.redactionWith(settings).error(json) : json;
      if (!isAbort(thrown) && !this.head.signal?.aborted)
        this.reporter?.stopped(brokeOff(redacted instanceof Error ? redacted : thrown));
      this.state.finish('aborted');
      return redacted;
    };
    if (this.shadow === undefined) return redact();
    // The copy of what has streamed is read first.
    await nextTurn();
    await Promise.race([this.inspect(redact), nextTurn()]);
    return json;
  }

  private get vault(): Vault | undefined {
    return this.request.latest?.vault ?? this.policy.vault;
  }

  private async orRefusal<Result>(masking: Promise<Result>): Promise<Result | Refusal> {
    try {
      return await masking;
    } catch (error) {
      if (!(error instanceof CommitHorizonError)) throw error;
      return { error, reply: this.refuseNow({ error, reply: refusalReply(error, this.request.format) }) };
    }
  }

  private refuseNow(refusal: Refusal): Reply {
    if (this.refusal !== undefined) return refusal.reply;
    this.refusal = refusal;
    this.state.stop(refusal.error);
    return this.state.replied(refusal.reply);
  }

  private async readUserTurn(): Promise<void> {
    this.userTurn ??= await this.userTurnOf(this.request, this.names);
  }

  /** If the model fails, the scorers get no turn. */
  protected async userTurnOf(
    request: RequestStep,
    model: NamesExchange | undefined,
  ): Promise<string | undefined> {
    const { moderator, scanner } = this.policy;
    if (moderator === undefined) return undefined;
    const { userText, isMasked } = await request.takeSummary();
    const names = isMasked || this.vault?.readsNames === false ? undefined : model;
    try {
      return names
        ? await names.whole((source) => userTurnOf(scanner.withNames(source), userText), scanner.observer)
        : await inSlices(userTurnOf(scanner, userText));
    } catch (thrown) {
      if ((thrown as CommitHorizonError).code !== 'NER_FAILED') throw thrown;
      return undefined;
    }
  }

  protected redactionWith(settings?: ResponseSettings): Redaction {
    if (this.reporter) this.reporter.direction = 'response';
    this.redaction ??= new Redaction(this.contextWith(settings));
    return this.redaction;
  }

  protected contextWith(settings: ResponseSettings | undefined): RedactionContext {
    const { policy, scanner, reporter, names, userTurn, state } = this;
    const { moderator } = policy;
    return {
      scanner,
      stream: policy.stream,
      settings: { ...settings, ...policy.wire },
      vault: this.vault,
      memory: this.request.openResponse(),
      names,
      moderation: moderator && { moderator, userTurn, requestId: safeText(policy.scanner, state.id) },
      reporter,
      onStop: (error) => state.stop(error),
    };
  }

  private async enforce(response: UpstreamResponse): Promise<Reply> {
    const { policy, reporter, state } = this;
    const { status, headers, body, upstream, path, refusal } = response;
    state.upstream = upstream;
    if (reporter) reporter.direction = 'response';
    upstream.signal.addEventListener('abort', () => {
      state.responseShare.close();
      if (state.error !== undefined) return;
      // After the stages have heard of it, or they would take the missing answers for a failure.
      queueMicrotask(() => this.names?.questions.cancel());
      // Whatever cancels upstream for a cause gives that cause in the same turn.
      if (reporter) setImmediate(() => state.finish('aborted'));
    });
    if (refusal) return this.refuseNow({ error: refusal, reply: errorReply(502, refusal, NO_STORE) });
    try {
      if (status < 300) await this.request.opened?.accepted();
    } catch (thrown) {
      const error = asOwnError(thrown);
      return this.refuseNow({ error, reply: errorReply(statusOf(error, 'response'), error, NO_STORE) });
    }
    // The answer to HEAD describes bytes that a GET might not get. A 304 needs its validator.
    if (body === undefined)
      return state.replied({ status, headers: status === 304 ? headers : forChangedBytes(headers), body });
    await this.readUserTurn();
    const replyTo = mayBeMcp(this.headers) ? (await this.request.takeSummary()).replyTo : undefined;
    const mcp = replyTo ? { replyTo } : inMcpSession(this.headers) ? {} : undefined;
    const blamed = { ...response, body: body.feed ? body : blaming(body, upstream) };
    const plain = policy.maxDecompressedBytes ? decompressed(blamed, policy.maxDecompressedBytes) : blamed;
    const hasStopped = (): boolean => state.error !== undefined;
    const step = new ResponseStep(plain, {
      redaction: this.redactionWith({ unknown: UNKNOWN_IN_HTTP.default, ...mcp }),
      formats: policy.scanner.formats,
      limits: policy.limits,
      share: state.responseShare,
      mayPassUnscanned: path === undefined ? this.mayPassUnscanned : policy.allowsUnscanned(path),
      mcp,
      onJson: this.request.opened?.saveUnderNameIn,
      onUnscanned: () => reporter?.count('unscannedBodies'),
      onStop: (error) => state.stop(error),
      streamed: (input, build = (next) => next) =>
        writerOf(upstream, input, (sink) => build(state.closing(sink)), hasStopped),
    });
    return state.replied(await step.reply());
  }

  private chain<Chunk extends string | Uint8Array>(
    sink: Stage<Chunk>,
    build: (next: Stage<Chunk>) => Stage<Chunk>,
  ): Stage<Chunk> {
    const enforce = (end: Stage<Chunk>): Stage<Chunk> => build(this.state.closing(end));
    if (this.shadow === undefined) return enforce(sink);
    const copy = new ShadowCopy<Chunk>((error) => this.reporter?.stopped(error));
    void this.inspect(() => drain(through(() => copy.chunks, enforce)), copy.chunks);
    return copy.before(sink);
  }

  /** Undefined in shadow mode, which waits only for what needs no model or scorer. */
  private async whole<Result>(
    settings: ResponseSettings | undefined,
    redact: (redaction: Redaction) => Promise<Result>,
  ): Promise<Result | undefined> {
    const work = async (): Promise<Result> => {
      try {
        const result = await redact(this.redactionWith(settings));
        this.state.close(undefined);
        return result;
      } catch (thrown) {
        this.state.close({ error: asOwnError(thrown) });
        throw thrown;
      }
    };
    if (this.shadow === undefined) return work();
    await Promise.race([this.inspect(work), nextTurn()]);
    return undefined;
  }

  /** Shadow mode: does what enforcing would, unless that would have refused the request, and drops the result. */
  private async inspect(work: () => Promise<unknown>, copy?: AsyncIterator<unknown>): Promise<void> {
    try {
      await this.shadow!.masked();
      if (this.refusal !== undefined) return;
      await this.readUserTurn();
      await work();
    } catch {
      this.state.finish('aborted');
    } finally {
      letGo(copy);
    }
  }
}
