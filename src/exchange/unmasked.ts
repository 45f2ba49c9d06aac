// A request without `mask`. It is read only if it may have a turn that we edited, or its response needs to know of it.

import { setTimeout as sleep } from 'node:timers/promises';
import { CommitHorizonError } from '../core/errors.js';
import { joiningBytes } from '../core/rewrite.js';
import { inSlices, type Work } from '../core/work.js';
import type { RequestTable } from '../formats/request.js';
import { iterate, keeping, letGo, readUpTo, resume } from './bodies.js';
import { isPastBudget } from './budget.js';
import { AS_IT_CAME, type Forward, type RequestBody } from './http.js';
import { headersFor } from './mask/headers.js';
import { SignedTurns } from './mask/signed-turns.js';
import { contentTypeOf, pathOf, type RequestContext, UPLOAD } from './request-context.js';
import { choosingTable, mayBeMcp, type RequestSummary, summaryOf } from './summary.js';

/** A larger request goes on, and its response is judged without the user's turn. */
const MAX_SUMMARIZED_BYTES = 16 * 1024 * 1024;

/** Its response waits this long for a copy of it that is still being read. */
const READ_ON_MS = 50;

interface Unread {
  chunks: Uint8Array[];
  format: RequestTable | string;
  reading?: Promise<unknown>;
}

export class UnmaskedRequest {
  /** The body, until its response asks for the summary. */
  private unread: Unread | undefined = undefined;

  constructor(private readonly context: RequestContext) {}

  /** Only the first call has one, and lets go of the body. */
  async takeSummary(): Promise<RequestSummary | undefined> {
    const { unread } = this;
    if (unread === undefined) return undefined;
    if (unread.reading) await Promise.race([unread.reading, sleep(READ_ON_MS, undefined, { ref: false })]);
    this.unread = undefined;
    return inSlices(this.summarizing(unread));
  }

  async passHttp(body: RequestBody | undefined): Promise<Forward> {
    const { policy, headers, share } = this.context;
    const isNeeded = policy.moderator !== undefined || mayBeMcp(headers);
    if (body === undefined || !(isNeeded || this.mayUndo)) return AS_IT_CAME;
    const contentType = contentTypeOf(this.context, body.type);
    if (UPLOAD.test(contentType)) return AS_IT_CAME;
    const kept: Uint8Array[] = [];
    if (isNeeded) this.unread = { chunks: kept, format: pathOf(this.context) };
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
    const utf8 = moderator || this.mayUndo ? read() : undefined;
    if (moderator) this.unread = { chunks: [utf8!], format };
    return this.mayUndo ? this.undo(utf8!, format) : undefined;
  }

  private get mayUndo(): boolean {
    return !this.context.policy.isShadow && !SignedTurns.shared.isEmpty;
  }

  private *summarizing({ chunks, format }: Unread): Work<RequestSummary> {
    const { scanner, moderator } = this.context.policy;
    const body = chunks.length === 1 ? chunks.pop()! : yield* joiningBytes(chunks.splice(0));
    return yield* summaryOf(scanner, body, format, moderator !== undefined, this.context.root);
  }

  private undo(utf8: Buffer, format: RequestTable | string): Promise<Buffer | undefined> {
    const { scanner, signal } = this.context;
    return SignedTurns.shared.undo(utf8, (root) => choosingTable(scanner, root, format), signal);
  }

  /** `kept` gets the body. One that is too long, or is no plain JSON, goes as it came. */
  private async undoHttp(body: RequestBody, kept: Uint8Array[]): Promise<Forward> {
    const { headers, share } = this.context;
    const chunks = iterate(body.open());
    const seen: Uint8Array[] = [];
    const received = await readUpTo(chunks, MAX_SUMMARIZED_BYTES, share, seen).catch((thrown) => {
      if (isPastBudget(thrown)) letGo(chunks);
      if (!(thrown instanceof CommitHorizonError) || isPastBudget(thrown)) throw thrown;
    });
    if (received === undefined && body.isReusable) letGo(chunks);
    if (received !== undefined) kept.push(received);
    const undone = received ? await this.undo(received, pathOf(this.context)) : undefined;
    if (undone !== undefined)
      return { headers: await inSlices(headersFor(headers, undone)), body: undone, isChanged: true };
    return body.isReusable
      ? AS_IT_CAME
      : { ...AS_IT_CAME, body: resume(received ? [received] : seen, chunks) };
  }
}
