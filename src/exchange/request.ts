// Reads one request: it masks it, and notes what the response needs to know. What cannot be masked is refused.

import { asWork, inSlices, resultOf, type Signal, type Work } from '../core/work.js';
import type { NameSource } from '../detect/names.js';
import { mcpRequest } from '../formats/mcp.js';
import { isRendered } from '../formats/rendered.js';
import type { History, RequestFormat, RequestTable } from '../formats/request.js';
import { choosingRequestFormat, formatOfRoute, unknownRequest } from '../formats/requests.js';
import { decodeRequest, parsingRequest, type RequestWalk } from '../formats/walk-request.js';
import type { JsonNode } from '../json/node.js';
import { checkingWhole, checkWhole, isHuge } from '../stream/media.js';
import type { Conversation } from '../vault/mask/conversation.js';
import type { ResponseMemory } from '../vault/memory/response-memory.js';
import type { MaskAids } from '../vault/vault.js';
import { resume } from './bodies.js';
import { cannotScan, type Forward, type HeaderMap, type RequestBody } from './http.js';
import { type MaskedHead, maskHead } from './mask/head.js';
import { headersFor, maskMirrors } from './mask/headers.js';
import type { OpenVault } from './mask/open-vault.js';
import { SignedTurns } from './mask/signed-turns.js';
import type { ScopedVault } from './mask/vaults.js';
import { unmaskable } from './replies.js';
import { contentTypeOf, pathOf, type RequestContext } from './request-context.js';
import { type RequestSummary, replyToOf } from './summary.js';
import { UnmaskedRequest } from './unmasked.js';
import { decompress, isCompressed, receive } from './upload.js';

/** How a body is read, by what it holds. `root` is undefined if there is none. */
type Choose = (root: JsonNode | undefined) => Work<Choice>;
type Choice = [table: RequestTable, history?: Partial<History> | undefined];

export class RequestStep {
  /** For the refusal. */
  format: RequestFormat = unknownRequest;
  /** Set once the request is masked. */
  opened: OpenVault | undefined = undefined;
  /** What masking changed in its headers and query. */
  head: MaskedHead = { headers: {}, query: undefined };
  /** Set if it went on without `mask`. Its next one may then come here too. */
  private unmasked: UnmaskedRequest | undefined = undefined;
  private known: RequestSummary = {};

  constructor(private readonly context: RequestContext) {}

  /** The vault that its response is read with. */
  get latest(): OpenVault | undefined {
    return this.opened ?? this.context.socket?.opened;
  }

  /** Only the first has the user's text, which is not kept. */
  async takeSummary(): Promise<RequestSummary> {
    const summary = (await this.unmasked?.takeSummary()) ?? this.known;
    this.known = { replyTo: summary.replyTo };
    return summary;
  }

  openResponse(): ResponseMemory | undefined {
    const isRemembered = this.unmasked !== undefined && !this.context.policy.isShadow;
    return isRemembered ? SignedTurns.shared.openResponse() : this.latest?.openResponse();
  }

  passHttp(body: RequestBody | undefined): Promise<Forward> {
    this.unmasked = new UnmaskedRequest(this.context);
    return this.unmasked.passHttp(body);
  }

  /** Undefined if it goes as it came. */
  passJson(read: () => Buffer, format: RequestTable): Promise<Buffer | undefined> {
    this.unmasked = new UnmaskedRequest(this.context);
    return this.unmasked.passJson(read, format);
  }

  /** Throws one of our errors to refuse it, and anything else if the body cannot be read or the client has left. */
  async maskHttp(
    chunks: AsyncIterator<Uint8Array> | undefined,
    impliedType: string | undefined,
    mayPassUnscanned: boolean,
  ): Promise<Forward> {
    const path = pathOf(this.context);
    const { policy, scanner, reporter } = this.context;
    const contentType = contentTypeOf(this.context, impliedType);
    const headers = policy.vaults!.withoutScope(this.context.headers) ?? this.context.headers;
    const seen: Uint8Array[] = [];
    let received: Buffer | undefined;
    this.format = formatOfRoute(scanner.formats.requests, path) ?? unknownRequest;
    try {
      const upload = { headers, limits: policy.limits, share: this.context.share };
      received = chunks ? await receive(upload, chunks, contentType, seen) : Buffer.alloc(0);
      const plain = isCompressed(upload, received) ? await decompress(upload, received) : received;
      if (isHuge(plain)) await inSlices(checkingWhole(policy.limits, 'The request', plain), this.signal);
      else checkWhole(policy.limits, 'The request', plain);
      const decoded = received.length === 0 ? undefined : decodeRequest(plain, contentType);
      const json = await this.mask(decoded?.utf8, (root) => this.choosing(root, path, headers));
      const { query } = this.head;
      const masked = maskMirrors(
        { ...headers, ...this.head.headers },
        this.format.mirrors,
        this.opened!.vault,
      );
      if (json === undefined) return { headers: masked, query, body: received, isChanged: false };
      const body = decoded!.encode(json);
      return { headers: await inSlices(headersFor(masked, body), this.signal), query, body, isChanged: true };
    } catch (thrown) {
      if (!cannotScan(thrown)) throw thrown;
      if (!mayPassUnscanned) throw unmaskable(thrown, contentType, received);
      await this.mask(undefined, () => asWork(() => [unknownRequest]));
      reporter?.count('unscannedBodies');
      return {
        headers: { ...headers, ...this.head.headers },
        query: this.head.query,
        body: received ?? resume(seen, chunks!),
        isChanged: false,
      };
    }
  }

  /** Undefined if nothing in the JSON changes. Throws to refuse it. */
  async maskJson(utf8: Buffer, format: RequestTable, history: Partial<History>): Promise<Buffer | undefined> {
    return this.mask(utf8, () => asWork(() => [format, history]));
  }

  /** In shadow mode the request has gone out, so it is reported whether or not its client has left. */
  private get signal(): Signal {
    return this.context.policy.isShadow ? undefined : this.context.signal;
  }

  private *choosing(root: JsonNode | undefined, path: string, headers: HeaderMap): Work<Choice> {
    const { scanner, reporter, method } = this.context;
    // With no body, only a header shows MCP on a path of the server's own.
    const isInSession = root === undefined && headers['mcp-session-id'] !== undefined;
    const format = isInSession
      ? mcpRequest
      : yield* choosingRequestFormat(scanner.formats.requests, root, path);
    this.format = format;
    if (reporter && root && format !== unknownRequest) reporter.format = format.name;
    const table = { ...format, isRendered: root && isRendered(root, path) };
    return [table, format.history && (yield* resultOf(format.history(root, path, { method, headers })))];
  }

  /** Opens the request's vault. Undefined if nothing in the body changes. */
  private async mask(utf8: Buffer | undefined, choose: Choose): Promise<Buffer | undefined> {
    const { policy, scanner, headers, query, names, socket, goesOn } = this.context;
    const { signal } = this;
    const vaults = policy.vaults!;
    const openVault = (): ScopedVault => vaults.vaultFor(scanner, headers);
    const scoped = socket?.vaultFor(scanner, openVault) ?? openVault();
    const { vault } = scoped;
    const sent = goesOn ? socket?.earlier : undefined;
    const readsAll = names !== undefined || socket !== undefined;
    let conversation = utf8 && (await inSlices(vault.abridging(utf8, readsAll), signal));
    for (; ; conversation = conversation!.whole) {
      const root =
        conversation &&
        (this.context.root ?? (await inSlices(parsingRequest(conversation.abridged), signal)));
      const [table, history = {}] = await inSlices(choose(root), signal);
      const opened = await vaults.open(scoped, socket?.stillToLoad(history) ?? history);
      const earlier = scoped.history?.takeEarlier(sent) ?? sent;
      const walk = root && (await inSlices(vault.walk(root, table, conversation), signal));
      const recall = await opened.recall(walk?.turns ?? [], utf8 ?? Buffer.alloc(0), signal, goesOn);
      if (walk && !(await inSlices(vault.fitting(conversation!, walk, history, recall), signal))) continue;
      if (opened.hasExpired) vaults.reportExpiry(scanner);
      const json =
        walk &&
        (await this.withModel(opened, (names) =>
          this.edit(opened, conversation!, walk, { names, recall, earlier }),
        ));
      this.head = maskHead({ headers: vaults.withoutScope(headers) ?? headers, query }, vault, recall);
      if (socket) scoped.history?.goOn();
      await opened.masked();
      this.opened = opened;
      if (socket) socket.opened = opened;
      return json === utf8 ? undefined : json;
    }
  }

  private *edit(
    { vault }: OpenVault,
    conversation: Conversation,
    walk: RequestWalk,
    aids: MaskAids,
  ): Work<Buffer> {
    const { policy, reporter, socket } = this.context;
    const masking = vault.maskJson(conversation, walk, aids);
    if (aids.names?.isScout) return (yield* masking).utf8;
    const masked = yield* reporter?.timed(masking) ?? masking;
    reporter?.count('unscannedFiles', masked.files);
    const prose = socket && masked.lastProse();
    if (prose) socket.earlier.noteProse(prose.text, prose.holder);
    this.known = {
      userText: policy.moderator && (yield* masked.userText()),
      isMasked: true,
      replyTo: replyToOf(walk.root),
    };
    return masked.utf8;
  }

  private async withModel({ scope }: OpenVault, work: (names?: NameSource) => Work<Buffer>): Promise<Buffer> {
    const { names, signal, scanner } = this.context;
    if (names === undefined) return inSlices(work(), this.signal);
    const cancel = (): void => names.questions.cancel();
    names.questions.scope = scope;
    signal?.throwIfAborted();
    signal?.addEventListener('abort', cancel);
    try {
      return await names.whole(work, scanner.observer, signal);
    } catch (thrown) {
      throw signal?.aborted ? signal.reason : thrown;
    } finally {
      signal?.removeEventListener('abort', cancel);
    }
  }
}
