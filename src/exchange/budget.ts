// One budget for all that the exchanges of a process buffer. It counts bytes that have come and never those that are
// announced, so a false Content-Length takes nothing from others.

import { performance } from 'node:perf_hooks';
import { CommitHorizonError } from '../core/errors.js';
import { COUNT, type Fields, type OptionsOf } from '../core/shape.js';
import { checkOptions } from '../options/index.js';

export const BUDGET_FIELDS = {
  maxTotalBufferBytes: {
    ...COUNT,
    default: 268_435_456,
    about: 'The most that all requests and whole responses may buffer together. Past it, large ones get 503.',
  },
} as const satisfies Fields;

export interface ProcessLimits extends OptionsOf<typeof BUDGET_FIELDS> {}

/** A share up to this size is never refused: the buffers of its socket take as much. */
const SMALL_BYTES = 64 * 1024;
/** A share must leave this many times its size free for smaller ones, up to this part of the budget. */
const HEADROOM = { times: 4, part: 1 / 8 };
/** An upload has stalled once it has taken this long to grow by this part of its size. A trickle is a stall too. */
export const STALL = { ms: 5000, part: 1 / 16 };

interface Upload {
  /** The size at which it has made progress again, and when it last did. */
  goal: number;
  since: number;
  giveUp(error: CommitHorizonError): void;
}

let limit: number = BUDGET_FIELDS.maxTotalBufferBytes.default;
let used = 0;
const uploads = new Map<Share, Upload>();

/** A caller may drop a response unread, and then nothing ends its exchange. */
const dropped = new FinalizationRegistry<{ bytes: number }>((taken) => {
  used -= taken.bytes;
});

/** Sets the limits that all adapters of this process share. What is left out gets its default. */
export function setProcessLimits(limits: ProcessLimits): void {
  const checked = checkOptions<ProcessLimits>(BUDGET_FIELDS, limits);
  limit = checked.maxTotalBufferBytes ?? BUDGET_FIELDS.maxTotalBufferBytes.default;
}

export const bufferedBytes = (): number => used;

const refusals = new WeakSet<CommitHorizonError>();

/** For a share that would have this size. One that can never fit must not be tried again. */
function refusal(size: number): CommitHorizonError {
  const error =
    size > limit
      ? new CommitHorizonError(
          'LIMIT_EXCEEDED',
          `The body alone passes maxTotalBufferBytes (${limit}). Raise that limit`,
        )
      : new CommitHorizonError(
          'OVERLOADED',
          `Buffered bodies would pass maxTotalBufferBytes (${limit}). Try again, or raise that limit`,
        );
  refusals.add(error);
  return error;
}

export const isPastBudget = (thrown: unknown): boolean => refusals.has(thrown as CommitHorizonError);

/** What one body or copy has of the budget. */
export class Share {
  private readonly taken = { bytes: 0 };
  private isWatched = false;
  private isClosed = false;

  /** Throws unless `more` bytes would fit now. It takes none. */
  expect(more: number): void {
    if (!this.makeRoom(more)) throw refusal(this.taken.bytes + more);
  }

  /** Throws if there is no room. */
  grow(bytes: number): void {
    const error = this.tryToGrow(bytes);
    if (error !== undefined) throw error;
  }

  tryToGrow(bytes: number): CommitHorizonError | undefined {
    if (this.isClosed || !this.makeRoom(bytes)) return refusal(this.taken.bytes + bytes);
    this.count(bytes);
    const upload = uploads.get(this);
    if (upload !== undefined && this.taken.bytes >= upload.goal) {
      upload.goal = this.taken.bytes * (1 + STALL.part);
      upload.since = performance.now();
    }
    return undefined;
  }

  /** For bytes that are there already or, if negative, are gone. */
  count(bytes: number): void {
    if (this.isClosed) return;
    this.taken.bytes += bytes;
    used += bytes;
    if (this.isWatched || this.taken.bytes <= 0) return;
    this.isWatched = true;
    dropped.register(this, this.taken, this);
  }

  resize(bytes: number): void {
    const more = bytes - this.taken.bytes;
    if (more > 0) this.grow(more);
    else this.count(more);
  }

  /** Until `received`, a client sets its pace. If that stalls while another needs the room, it is closed and told. */
  receiving(giveUp: Upload['giveUp']): void {
    if (!this.isClosed) uploads.set(this, { goal: 0, since: performance.now(), giveUp });
  }

  received(): void {
    uploads.delete(this);
  }

  /** Gives everything back, for good. */
  close(): void {
    this.count(-this.taken.bytes);
    this.isClosed = true;
    this.received();
    if (this.isWatched) dropped.unregister(this);
  }

  private makeRoom(more: number): boolean {
    const size = this.taken.bytes + more;
    if (size <= SMALL_BYTES) return true;
    const room = Math.max(
      Math.min(size, limit),
      limit - Math.min(size * HEADROOM.times, limit * HEADROOM.part),
    );
    if (used + more <= room) return true;
    const stalledAt = performance.now() - STALL.ms;
    for (const [share, { since, giveUp }] of size > limit ? [] : uploads) {
      if (share === this || since > stalledAt || share.taken.bytes <= SMALL_BYTES) continue;
      share.close();
      giveUp(refusal(0));
      if (used + more <= room) return true;
    }
    return false;
  }
}
