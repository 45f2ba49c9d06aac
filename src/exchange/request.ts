// Reads one request: it masks it, and notes what the response needs to know. What cannot be masked is refused.

import { bufferExceeded, CommitHorizonError } from '../core/errors.js';
import type { NameSource } from '../detect/names.js';
import { mcpRequest } from '../formats/mcp.js';
import { isRendered } from '../formats/rendered.js';
import type { History, RequestFormat, RequestTable } from '../formats/request.js';
import { chooseRequestFormat, unknownRequest } from '../formats/requests.js';
import { decodeRequest, type RequestJson } from '../formats/walk-request.js';
import type { JsonNode } from '../json/parser.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import { iterate, keeping, letGo, readUpTo, resume } from './bodies.js';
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
import type { OpenVault } from './mask/vaults.js';
import type { Policy } from './policy.js';
import type { Reporter } from './report/reporter.js';
import { mayBeMcp, type RequestSummary, replyToOf, summaryOf } from './summary.js';

/** What an exchange lends the step. */
export interface RequestContext extends RequestHead {
  policy: Policy;
  scanner: Scanner;
  reporter: Reporter | undefined;
  names: NamesExchange | undefined;
  headers: HeaderMap;
}

const UPLOAD = /^\s*(?:(?:multipart|audio|video|image)\/|application\/vnd\.amazon\.eventstream)/i;

/** A larger request that is not masked goes on, and its response is judged without the user's turn. */
const MAX_SUMMARIZED_BYTES = 16 * 1024 * 1024;

export class RequestStep {
  /** For the refusal. */
  format: RequestFormat = unknownRequest;
  /** Set once the request is masked. */
  opened: OpenVault | undefined = undefined;
  /** What masking changed in its headers and query. */
  head: MaskedHead = { headers: {}, query: undefined };
  /** Set if the provider keeps the response as history, whose name is in the response's first JSON. */
  saveUnderNameIn: ((response: JsonNode) => Promise<void>) | undefined = undefined;
  private known: RequestSummary | undefined = undefined;
  /** The body of a request that is not masked, until its response asks for the summary. */
  private unread: { chunks: Uint8Array[]; format: RequestTable | string } | undefined = undefined;

  constructor(private readonly context: RequestContext) {}

  summary(): RequestSummary {
    const { unread } = this;
    const { scanner, moderator } = this.context.policy;
    this.unread = undefined;
    this.known ??= unread && summaryOf(scanner, Buffer.concat(unread.chunks), unread.format, !!moderator);
    return this.known ?? {};
  }

  /** A request that is not masked is read only if its response needs to know of it. */
  async summarizeHttp(body: RequestBody | undefined): Promise<Forward> {
    const { policy, headers } = this.context;
    const isNeeded = body !== undefined && (policy.moderator !== undefined || mayBeMcp(headers));
    if (!isNeeded || UPLOAD.test(this.contentType(body.type))) return AS_IT_CAME;
    const kept: Uint8Array[] = [];
    this.unread = { chunks: kept, format: this.path };
    if (!body.isReusable) return { ...AS_IT_CAME, body: keeping(body.open(), MAX_SUMMARIZED_BYTES, kept) };
    const chunks = iterate(body.open());
    kept.push(await readUpTo(chunks, MAX_SUMMARIZED_BYTES).catch(() => Buffer.alloc(0)));
    letGo(chunks);
    return AS_IT_CAME;
  }

  summarizeJson(read: () => Buffer, format: RequestTable): void {
    if (this.context.policy.moderator) this.unread = { chunks: [read()], format };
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
      if (!mayPassUnscanned)
        throw new CommitHorizonError(
          thrown.code,
          `${thrown.message}, so it cannot be masked. To pass it, list its route in allowUnscanned`,
        );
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
    { earlier = [], extended = [], nameIn }: Partial<History> = {},
  ): Promise<Buffer | undefined> {
    const { policy, scanner, headers, query } = this.context;
    const opened = await policy.vaults!.open(scanner, headers, earlier);
    const json =
      parsed && (await this.withModel(opened, (names) => this.edit(opened, parsed, format, names)));
    this.head = maskHead({ headers: policy.vaults!.withoutScope(headers) ?? headers, query }, opened.vault);
    for (const history of extended) await opened.save(history);
    if (nameIn) await opened.checkStore();
    this.opened = opened;
    this.saveUnderNameIn =
      nameIn &&
      (async (response) => {
        const history = nameIn(response);
        if (history !== undefined) await opened.save(history);
      });
    return json === parsed?.utf8 ? undefined : json;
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
    format: RequestTable,
    names: NameSource | undefined,
  ): Buffer {
    const { policy, reporter } = this.context;
    const mask = () => vault.maskJson(utf8, root, format, names);
    if (names?.isScout) return mask().utf8;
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
    const { headers, policy } = this.context;
    if (UPLOAD.test(type)) throw new CommitHorizonError('UNSCANNABLE', 'The request is an upload');
    if (Number(headers['content-length']) > policy.maxBufferBytes)
      throw bufferExceeded('The request', policy.maxBufferBytes);
    return readUpTo(chunks, policy.maxBufferBytes, seen);
  }

  private async decompress(received: Buffer): Promise<Buffer> {
    const { headers, policy } = this.context;
    const message = { status: 200, headers, body: iterate([received]), upstream: new AbortController() };
    const plain = decompressed(message, Number.POSITIVE_INFINITY);
    if (plain.headers['content-encoding'])
      throw new CommitHorizonError('UNSCANNABLE', "The request's Content-Encoding is unknown");
    try {
      return await readUpTo(plain.body, policy.maxBufferBytes);
    } catch (thrown) {
      if ((thrown as CommitHorizonError).code === 'LIMIT_EXCEEDED') throw thrown;
      throw new CommitHorizonError('MALFORMED_FRAME', 'The request does not decompress');
    } finally {
      await plain.body.return(undefined);
    }
  }
}
