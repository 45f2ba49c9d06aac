// One request on its way from the client to upstream. What cannot be masked is refused.

import { bufferExceeded, CommitHorizonError, type ErrorCode } from '../../core/errors.js';
import type { RequestFormat } from '../../formats/request.js';
import { chooseRequestFormat, unknownRequest } from '../../formats/requests.js';
import { decodeRequest, type RequestJson } from '../../formats/walk-request.js';
import type { JsonNode } from '../../json/parser.js';
import type { NamesExchange } from '../../ner/exchange.js';
import type { Vault } from '../../vault/vault.js';
import { decompressed } from '../decompress.js';
import { CANNOT_SCAN, type Exchange, type HeaderMap, type Reply, resume, wholeReply } from '../http.js';
import type { Audit } from '../report/audit.js';
import { headersFor, maskMirrors } from './headers.js';
import { maskJson } from './json.js';
import type { OpenVault, Vaults } from './vaults.js';

export interface ClientRequest {
  path: string;
  headers: HeaderMap;
  /** Undefined if it has none. */
  body: AsyncIterator<Uint8Array> | undefined;
  /** Its route is allowed by name to pass what cannot be masked. */
  mayPassUnscanned: boolean;
  /** Aborts when the client has left. */
  signal?: AbortSignal | null | undefined;
}

export interface MaskedRequest {
  headers: HeaderMap;
  /** An iterable is a body that passes as it came, and was not read to its end. */
  body: Uint8Array | AsyncIterable<Uint8Array>;
  isChanged: boolean;
  /** The JSON that upstream gets. */
  json: Buffer | undefined;
  vault: Vault;
  onResponse: Exchange['onResponse'];
}

export interface Refusal {
  error: CommitHorizonError;
  reply: Reply;
}

const STATUSES: Partial<Record<ErrorCode, number>> = {
  BLOCKED: 400,
  INVALID_ARGUMENT: 400,
  MALFORMED_FRAME: 400,
  LIMIT_EXCEEDED: 413,
  UNSCANNABLE: 415,
  STORE_FAILED: 503,
  NER_FAILED: 503,
};
const UPLOAD = /^\s*(?:(?:multipart|audio|video|image)\/|application\/vnd\.amazon\.eventstream)/i;

async function readUpTo(
  chunks: AsyncIterator<Uint8Array>,
  limit: number,
  seen: Uint8Array[],
): Promise<Buffer> {
  for (let size = 0; size <= limit; size += seen.at(-1)!.length) {
    const { done, value } = await chunks.next();
    if (done) return Buffer.concat(seen);
    seen.push(value);
  }
  throw bufferExceeded('The request', limit);
}

class RequestPassage {
  format: RequestFormat;
  private readonly headers: HeaderMap;
  private readonly seen: Uint8Array[] = [];
  /** All of the body as it came, once it has. */
  private received: Buffer | undefined = undefined;

  constructor(
    private readonly vaults: Vaults,
    private readonly request: ClientRequest,
    private readonly limit: number,
    private readonly audit: Audit | undefined,
    private readonly names: NamesExchange | undefined,
  ) {
    this.format = chooseRequestFormat(vaults.scanner.formats.requests, undefined, request.path);
    this.headers = vaults.withoutScope(request.headers);
  }

  async mask(): Promise<MaskedRequest> {
    try {
      return await this.maskBody(await this.read());
    } catch (thrown) {
      if (!(thrown instanceof CommitHorizonError && CANNOT_SCAN.includes(thrown.code))) throw thrown;
      if (!this.request.mayPassUnscanned)
        throw new CommitHorizonError(
          thrown.code,
          `${thrown.message}, so it cannot be masked. To pass it, list its route in allowUnscanned`,
        );
      const { vault } = await this.open([]);
      this.audit?.count('unscannedBodies');
      const body = this.received ?? resume(this.seen, this.request.body!);
      return { headers: this.headers, body, isChanged: false, json: undefined, vault, onResponse: undefined };
    }
  }

  private async read(): Promise<RequestJson | undefined> {
    const { headers, body } = this.request;
    const contentType = String(headers['content-type'] ?? '');
    if (body !== undefined && UPLOAD.test(contentType))
      throw new CommitHorizonError('UNSCANNABLE', 'The request is an upload');
    if (body !== undefined && Number(headers['content-length']) > this.limit)
      throw bufferExceeded('The request', this.limit);
    this.received = body === undefined ? Buffer.alloc(0) : await readUpTo(body, this.limit, this.seen);
    if (this.received.length === 0) return undefined;
    return decodeRequest(headers['content-encoding'] ? await this.decompress() : this.received, contentType);
  }

  private async decompress(): Promise<Buffer> {
    const upstream = new AbortController();
    const body = resume([this.received!], { next: async () => ({ done: true, value: undefined }) });
    const plain = decompressed(
      { status: 200, headers: this.headers, body, upstream },
      Number.POSITIVE_INFINITY,
    );
    if (plain.headers['content-encoding'])
      throw new CommitHorizonError('UNSCANNABLE', "The request's Content-Encoding is unknown");
    const chunks = plain.body![Symbol.asyncIterator]();
    try {
      return await readUpTo(chunks, this.limit, []);
    } catch (thrown) {
      if ((thrown as CommitHorizonError).code === 'LIMIT_EXCEEDED') throw thrown;
      throw new CommitHorizonError('MALFORMED_FRAME', 'The request does not decompress');
    } finally {
      await chunks.return?.();
    }
  }

  private async maskBody(parsed: RequestJson | undefined): Promise<MaskedRequest> {
    const { path, signal } = this.request;
    const { audit, names } = this;
    this.format = chooseRequestFormat(this.vaults.scanner.formats.requests, parsed?.root, path);
    const { earlier = [], extended = [], nameIn } = this.format.history?.(parsed?.root, path) ?? {};
    const opened = await this.open(earlier);
    const { vault, save, checkStore } = opened;
    if (this.audit && parsed && this.format !== unknownRequest) this.audit.format = this.format.name;
    const json = parsed && (await maskJson(opened, parsed, this.format, { audit, names, signal }));
    const mirrored = maskMirrors(this.headers, this.format.mirrors, vault);
    for (const history of extended) await save(history);
    if (nameIn) await checkStore();
    const onResponse = async (response: JsonNode): Promise<void> => {
      const history = nameIn!(response);
      if (history !== undefined) await save(history);
    };
    const isSame = json === parsed?.utf8;
    const body = isSame ? this.received! : parsed!.encode(json!);
    const headers = isSame ? mirrored : headersFor(mirrored, body);
    return { headers, body, isChanged: !isSame, json, vault, onResponse: nameIn && onResponse };
  }

  private open(earlier: readonly string[]): Promise<OpenVault> {
    return this.vaults.open(this.request.headers, earlier, this.audit);
  }
}

/** `limit` is in bytes, also after decompression. Rejects only if the body cannot be read, or the client has left. */
export async function maskRequest(
  vaults: Vaults,
  request: ClientRequest,
  limit: number,
  audit: Audit | undefined,
  names: NamesExchange | undefined,
): Promise<MaskedRequest | Refusal> {
  const passage = new RequestPassage(vaults, request, limit, audit, names);
  try {
    return await passage.mask();
  } catch (error) {
    if (!(error instanceof CommitHorizonError)) throw error;
    const status = STATUSES[error.code] ?? 500;
    const body = Buffer.from(JSON.stringify(passage.format.refusal(error, status)));
    return {
      error,
      reply: wholeReply(status, { 'content-type': 'application/json', 'cache-control': 'no-store' }, body),
    };
  }
}
