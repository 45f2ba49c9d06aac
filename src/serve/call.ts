// One request to the service: its body, its model, its report and how it ends.

import { asOwnError, CommitHorizonError } from '../core/errors.js';
import { inSlices, type Work } from '../core/work.js';
import type { Reply } from '../exchange/http.js';
import type { Policy } from '../exchange/policy.js';
import { jsonReply, NO_STORE, statusOf, withRetry } from '../exchange/replies.js';
import { Reporter } from '../exchange/report/reporter.js';
import { ExchangeState } from '../exchange/state.js';
import { decompress, isCompressed, receive } from '../exchange/upload.js';
import { decodeRequest } from '../formats/walk-request.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import type { Routed } from '../server/table.js';
import { chunksOf, discardRest, silentClient, whileUploading } from '../server/upload.js';

/** Not every status follows from a code. */
export class Refusal extends CommitHorizonError {
  constructor(
    readonly status: number,
    { code, message }: Pick<CommitHorizonError, 'code' | 'message'>,
    readonly headers: Record<string, string> = {},
  ) {
    super(code, message);
  }
}

export class Call {
  readonly state: ExchangeState;
  /** It reports to this call's report. */
  readonly scanner: Scanner;
  readonly contentType: string;
  private chunks: AsyncIterator<Uint8Array> | undefined = undefined;

  constructor(
    readonly policy: Policy,
    private readonly routed: Routed,
    private readonly timeoutMs: number,
    readonly signal: AbortSignal,
  ) {
    const { request, path } = routed;
    const reporter = policy.report.onReport && new Reporter(policy.scanner, policy.report, path);
    this.scanner = reporter?.scanner ?? policy.scanner;
    this.state = new ExchangeState(policy, reporter, request.headers, path);
    this.contentType = request.headers['content-type'] ?? '';
  }

  /** The body, whatever its encoding and compression. */
  async text(): Promise<string> {
    const { request } = this.routed;
    const { maxBufferBytes } = this.policy.limits;
    const limits = { maxBufferBytes, maxBytesWithMedia: maxBufferBytes };
    const upload = { headers: request.headers, limits, share: this.state.requestShare };
    this.chunks = chunksOf(request);
    const received = await whileUploading(
      request,
      this.timeoutMs,
      receive(upload, this.chunks, this.contentType),
    );
    if (received === undefined) throw new Refusal(408, silentClient(this.timeoutMs), { connection: 'close' });
    const plain = isCompressed(upload, received) ? await decompress(upload, received) : received;
    const { utf8 } = decodeRequest(plain, this.contentType);
    // It is valid UTF-8, but it means UTF-16 or binary data, in which patterns find nothing.
    if (utf8.includes(0)) throw new CommitHorizonError('UNSCANNABLE', 'The request is not UTF-8 text');
    return utf8.toString();
  }

  /** Runs `work` in slices. With a model it runs more than once, and only its last run reports. */
  async scan<Result>(
    work: (scanner: Scanner) => Work<Result>,
    scanner: Scanner,
    names: NamesExchange | undefined,
  ): Promise<Result> {
    const { signal } = this;
    if (names === undefined) return inSlices(work(scanner), signal);
    signal.throwIfAborted();
    signal.addEventListener('abort', () => names.questions.cancel());
    return names.unordered((source) => work(scanner.withNames(source)), this.scanner.observer, signal);
  }

  /** In the shape of Presidio's errors. */
  refuse(thrown: unknown): Reply {
    const error = asOwnError(thrown);
    discardRest(this.routed.request, this.chunks);
    this.state.stop(error);
    const { status, headers } =
      error instanceof Refusal ? error : { status: statusOf(error, 'request'), headers: {} };
    return jsonReply(status, withRetry({ ...NO_STORE, ...headers }, error), {
      error: error.message,
      code: error.code,
    });
  }
}
