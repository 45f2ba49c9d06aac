// Reads one request: it masks it, and notes what the response needs to know. What cannot be masked is refused.

import { setTimeout as sleep } from 'node:timers/promises';
import { CommitHorizonError } from '../core/errors.js';
import type { NameSource } from '../detect/names.js';
import { mcpRequest } from '../formats/mcp.js';
import { isRendered } from '../formats/rendered.js';
import type { History, RequestFormat, RequestTable } from '../formats/request.js';
import { chooseRequestFormat, unknownRequest } from '../formats/requests.js';
import {
  decodeRequest,
  parseJsonRequest,
  type RequestJson,
  type RequestWalk,
} from '../formats/walk-request.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import { checkSize, checkWhole } from '../stream/media.js';
import { mayHaveSignature } from '../vault/memory/recall.js';
import type { ResponseMemory } from '../vault/memory/response-memory.js';
import type { MaskAids } from '../vault/vault.js';
import { iterate, keeping, letGo, readUpTo, resume } from './bodies.js';
import { isOverload, type Share } from './budget.js';
import { decompressed } from './decompress.js';
import {
  AS_IT_CAME,
  CANNOT_SCAN,
  type Forward,
  type HeaderMap,
  type RequestBody,
  type RequestHead,
} from './http.js';
import { type MaskedHead, maskHead } from './mask/head.js';
import { headersFor, maskMirrors } from './mask/headers.js';
import type { OpenVault } from './mask/open-vault.js';
import { type SignedRequest, SignedTurns } from './mask/signed-turns.js';
import type { Policy } from './policy.js';
import { unmaskable } from './replies.js';
import type { Reporter } from './report/reporter.js';
import { mayBeMcp, type RequestSummary, replyToOf, summaryOf } from './summary.js';

/** What an exchange lends the step. */
export interface RequestContext extends RequestHead {
  policy: Policy;
  scanner: Scanner;
  reporter: Reporter | undefined;
  names: NamesExchange | undefined;
  headers: HeaderMap;
  /** Counts what is read of its body. */
  share: Share;
}

const UPLOAD = /^\s*(?:(?:multipart|audio|video|image)\/|application\/vnd\.amazon\.eventstream)/i;

/** A larger request that is not masked goes on, and its response is judged without the user's turn. */
const MAX_SUMMARIZED_BYTES = 16 * 1024 * 1024;

/** Its response waits this long for a copy of it that is still being read. */
const READ_ON_MS = 50;

export class RequestStep {
  /** For the refusal. */
  format: RequestFormat = unknownRequest;
  /** Set once the request is masked. */
  opened: OpenVault | undefined = undefined;
  /** What masking changed in its headers and query. */
  head: MaskedHead = { headers: {}, query: undefined };
  /** The exchange has had its request, so its next one may come here too. */
  private isForwarded = false;
  private known: RequestSummary | undefined = undefined;
  /** The body of a request that is not masked, until its response asks for the summary. */
  private unread:
    | { chunks: Uint8Array[]; format: RequestTable | string; reading?: Promise<unknown> }
    | undefined = undefined;

  constructor(private readonly context: RequestContext) {}

  async summary(): Promise<RequestSummary> {
    const { unread } = this;
    if (unread?.reading) await Promise.race([unread.reading, sleep(READ_ON_MS, undefined, { ref: false })]);
    const { scanner, moderator } = this.context.policy;
    this.unread = undefined;
    this.known ??= unread && summaryOf(scanner, Buffer.concat(unread.chunks), unread.format, !!moderator);
    return this.known ?? {};
  }

  openResponse(): ResponseMemory | undefined {
    const isRemembered = this.isForwarded && !this.context.policy.isShadow;
    return isRemembered ? SignedTurns.shared.openResponse() : this.opened?.openResponse();
  }

  /** Without `mask`, a request is read only if it may have a turn that we edited, or its response needs to know of it. */
  async passHttp(body: RequestBody | undefined): Promise<Forward> {
    const { policy, headers, share } = this.context;
    const isNeeded = policy.moderator !== undefined || mayBeMcp(headers);
    this.isForwarded = true;
    if (body === undefined || !(isNeeded || this.mayUndo)) return AS_IT_CAME;
    const contentType = this.contentType(body.type);
    if (UPLOAD.test(contentType)) return AS_IT_CAME;
    const kept: Uint8Array[] = [];
    if (isNeeded) this.unread = { chunks: kept, format: this.path };
    if (this.mayUndo && /json|^text\/plain/i.test(contentType)) return this.undoHttp(body, kept);
    if (!isNeeded) return AS_IT_CAME;
    if (!body.isReusable)
      return { ...AS_IT_CAME, body: keeping(body.open(), MAX_SUMMARIZED_BYTES, share, kept) };
    const chunks = iterate(body.open());
    const reading = readUpTo(chunks, MAX_SUMMARIZED_BYTES, share).then(
      (bytes) => kept.push(bytes),
      () => letGo(chunks),
    );
    this.unread!.reading = reading;
    return AS_IT_CAME;
  }

  /** The same for JSON. Undefined if it goes as it came. */
  async passJson(read: () => Buffer, format: RequestTable): Promise<Buffer | undefined> {
    const { moderator } = this.context.policy;
    this.isForwarded = true;
    const utf8 = moderator || this.mayUndo ? read() : undefined;
    if (moderator) this.unread = { chunks: [utf8!], format };
    if (!this.mayUndo || !mayHaveSignature(utf8!)) return undefined;
    return SignedTurns.shared.undo(() => ({ utf8: utf8!, root: parseJsonRequest(utf8!), format }));
  }

  /** Throws one of our errors to refuse it, and anything else if the body cannot be read or the client has left. */
  async maskHttp(
    chunks: AsyncIterator<Uint8Array> | undefined,
    impliedType: string | undefined,
    mayPassUnscanned: boolean,
  ): Promise<Forward> {
    const { path } = this;
    const { policy, scanner, reporter, method } = this.context;
    const contentType = this.contentType(impliedType);
    const headers = policy.vaults!.withoutScope(this.context.headers) ?? this.context.headers;
    const seen: Uint8Array[] = [];
    let received: Buffer | undefined;
    this.format = chooseRequestFormat(scanner.formats.requests, undefined, path);
    try {
      received = chunks ? await this.receive(chunks, contentType, seen) : Buffer.alloc(0);
      const plain =
        headers['content-encoding'] && received.length > 0 ? await this.decompress(received) : received;
      checkWhole(policy.limits, 'The request', plain);
      const parsed = received.length === 0 ? undefined : decodeRequest(plain, contentType);
      // With no body, only a header shows MCP on a path of the server's own.
      const isInSession = parsed === undefined && headers['mcp-session-id'] !== undefined;
      const format: RequestFormat = isInSession
        ? mcpRequest
        : chooseRequestFormat(scanner.formats.requests, parsed?.root, path);
      this.format = format;
      if (reporter && parsed && format !== unknownRequest) reporter.format = format.name;
      const table = { ...format, isRendered: parsed && isRendered(parsed.root, path) };
      const json = await this.maskJson(
        parsed,
        table,
        format.history?.(parsed?.root, path, { method, headers }),
      );
      const { query } = this.head;
      const masked = maskMirrors({ ...headers, ...this.head.headers }, format.mirrors, this.opened!.vault);
      if (json === undefined) return { headers: masked, query, body: received, isChanged: false };
      const body = parsed!.encode(json);
      return { headers: headersFor(masked, body), query, body, isChanged: true };
    } catch (thrown) {
      if (!(thrown instanceof CommitHorizonError && CANNOT_SCAN.includes(thrown.code))) throw thrown;
      if (!mayPassUnscanned) throw unmaskable(thrown, contentType, received);
      await this.maskJson(undefined, unknownRequest, undefined);
      reporter?.count('unscannedBodies');
      return {
        headers: { ...headers, ...this.head.headers },
        query: this.head.query,
        body: received ?? resume(seen, chunks!),
        isChanged: false,
      };
    }
  }

  /** Opens the request's vault. Undefined if nothing in the JSON changes. Throws to refuse it. */
  async maskJson(
    parsed: Pick<RequestJson, 'utf8' | 'root'> | undefined,
    format: RequestTable,
    history: Partial<History> = {},
  ): Promise<Buffer | undefined> {
    const { policy, scanner, headers, query } = this.context;
    const opened = await policy.vaults!.open(scanner, headers, history);
    const walk = parsed && opened.vault.walk(parsed.root, format);
    const recall = await opened.recall(walk?.turns ?? [], parsed?.utf8 ?? Buffer.alloc(0));
    const json =
      walk && (await this.withModel(opened, (names) => this.edit(opened, parsed!, walk, { names, recall })));
    const head = { headers: policy.vaults!.withoutScope(headers) ?? headers, query };
    this.head = maskHead(head, opened.vault, recall);
    await opened.masked();
    this.opened = opened;
    return json === parsed?.utf8 ? undefined : json;
  }

  private get mayUndo(): boolean {
    return !this.context.policy.isShadow && !SignedTurns.shared.isEmpty;
  }

  /** `kept` gets the body. One that is too long, or is no plain JSON, goes as it came. */
  private async undoHttp(body: RequestBody, kept: Uint8Array[]): Promise<Forward> {
    const { headers, scanner, share } = this.context;
    const chunks = iterate(body.open());
    const seen: Uint8Array[] = [];
    const received = await readUpTo(chunks, MAX_SUMMARIZED_BYTES, share, seen).catch((thrown) => {
      if (isOverload(thrown)) letGo(chunks);
      if (!(thrown instanceof CommitHorizonError) || isOverload(thrown)) throw thrown;
    });
    if (received === undefined && body.isReusable) letGo(chunks);
    if (received !== undefined) kept.push(received);
    const read = (): SignedRequest => {
      const root = parseJsonRequest(received!);
      return {
        utf8: received!,
        root,
        format: chooseRequestFormat(scanner.formats.requests, root, this.path),
      };
    };
    const undone = received && mayHaveSignature(received) ? await SignedTurns.shared.undo(read) : undefined;
    if (undone !== undefined) return { headers: headersFor(headers, undone), body: undone, isChanged: true };
    return body.isReusable
      ? AS_IT_CAME
      : { ...AS_IT_CAME, body: resume(received ? [received] : seen, chunks) };
  }

  private get path(): string {
    return this.context.upstreamPath ?? this.context.path ?? '';
  }

  private contentType(implied: string | undefined): string {
    return String(this.context.headers['content-type'] ?? implied ?? '');
  }

  private edit(
    { vault }: OpenVault,
    { utf8, root }: Pick<RequestJson, 'utf8' | 'root'>,
    walk: RequestWalk,
    aids: MaskAids,
  ): Buffer {
    const { policy, reporter } = this.context;
    const mask = () => vault.maskJson(utf8, walk, aids);
    if (aids.names?.isScout) return mask().utf8;
    const masked = reporter ? reporter.timed(mask) : mask();
    reporter?.count('unscannedFiles', masked.files);
    this.known = {
      userText: policy.moderator && masked.userText(),
      isMasked: true,
      replyTo: replyToOf(root),
    };
    return masked.utf8;
  }

  private async withModel({ scope }: OpenVault, work: (names?: NameSource) => Buffer): Promise<Buffer> {
    const { names, signal, scanner } = this.context;
    if (names === undefined) return work();
    const cancel = (): void => names.questions.cancel();
    names.questions.scope = scope;
    signal?.throwIfAborted();
    signal?.addEventListener('abort', cancel);
    try {
      return await names.whole(work, scanner.observer);
    } catch (thrown) {
      throw signal?.aborted ? signal.reason : thrown;
    } finally {
      signal?.removeEventListener('abort', cancel);
    }
  }

  private async receive(
    chunks: AsyncIterator<Uint8Array>,
    type: string,
    seen: Uint8Array[],
  ): Promise<Buffer> {
    const { headers, policy, share } = this.context;
    if (UPLOAD.test(type)) throw new CommitHorizonError('UNSCANNABLE', 'The request is an upload');
    const length = Number(headers['content-length']) || 0;
    checkSize(policy.limits, 'The request', length);
    share.expect(length);
    return readUpTo(chunks, policy.limits.maxBytesWithMedia, share, seen);
  }

  private async decompress(received: Buffer): Promise<Buffer> {
    const { headers, policy, share } = this.context;
    const message = { status: 200, headers, body: iterate([received]), upstream: new AbortController() };
    const plain = decompressed(message, Number.POSITIVE_INFINITY);
    if (plain.headers['content-encoding'])
      throw new CommitHorizonError('UNSCANNABLE', "The request's Content-Encoding is unknown");
    try {
      return await readUpTo(plain.body, policy.limits.maxBytesWithMedia, share);
    } catch (thrown) {
      if ((thrown as CommitHorizonError).code === 'LIMIT_EXCEEDED' || isOverload(thrown)) throw thrown;
      throw new CommitHorizonError('MALFORMED_FRAME', 'The request does not decompress');
    } finally {
      await plain.body.return(undefined);
    }
  }
}
