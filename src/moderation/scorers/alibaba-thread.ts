import { randomUUID } from 'node:crypto';
import type { Meter } from '../../services/service.js';
import { worstOf } from '../scoring/judgement.js';
import { head, tail } from '../scoring/pieces.js';
import type { Judgement } from '../scoring/scorer.js';
import { Refusal, type SendFragment } from './alibaba-client.js';

/** UTF-16 units, which is never more characters than the service counts. */
export const FRAGMENT_LENGTH = 600;

/** How far back the service joins fragments. For one operation its documentation also says 5,000. */
const JOINED_LENGTH = 2000;

/** A part of a growing text. `start` is its UTF-16 offset, as are all offsets in this file. */
export interface Excerpt {
  start: number;
  text: string;
}

/** A growing text as one of the service's sessions has it. */
export class Thread {
  private readonly sessionId = randomUUID();
  /** Everything from `origin` to `sent` has been judged, and the session ends at `sent`. */
  private origin: number;
  private sent: number;
  /** Where the session ended when a caller last got a judgement. */
  private answered: number;
  /** The replies that found something, each with the end of its fragment. */
  private flagged: { end: number; judgement: Judgement }[] = [];
  /** False during a call, and for good after one that may or may not have reached the session. */
  private isCertain = true;

  constructor(private latest: Excerpt) {
    this.origin = this.sent = this.answered = latest.start;
  }

  /** The thread that can judge `excerpt`: this one, if the excerpt carries on from what it has sent. */
  for(excerpt: Excerpt): Thread {
    if (!this.isContinuedBy(excerpt)) return new Thread(excerpt);
    if (this.isCertain) return this;
    // Sending the doubtful fragment again could double it, and going on could skip it. So a new
    // session gets as much of the text before it as the service would have joined.
    const fresh = new Thread(excerpt);
    const again = tail(excerpt.text.slice(0, this.sent - excerpt.start), JOINED_LENGTH);
    fresh.origin = this.origin;
    fresh.sent = this.sent - again.length;
    fresh.answered = this.answered;
    fresh.flagged = [...this.flagged];
    return fresh;
  }

  /** Sends what the session has not had. */
  async judge(excerpt: Excerpt, send: SendFragment, meter: Meter): Promise<Judgement> {
    this.latest = excerpt;
    this.isCertain = false;
    // Trailing blanks alone and half a character wait for the text that follows them.
    const text = excerpt.text.replace(/[\ud800-\udbff]$/, '');
    for (let rest = text.slice(this.sent - excerpt.start); /\S/.test(rest); ) {
      const fragment = head(rest, FRAGMENT_LENGTH);
      await meter(fragment);
      const judgement = await send(fragment, this.sessionId).catch((failure) => {
        this.isCertain = failure instanceof Refusal;
        throw failure;
      });
      this.sent += fragment.length;
      if (Object.keys(judgement.scores).length > 0) this.flagged.push({ end: this.sent, judgement });
      rest = rest.slice(fragment.length);
    }
    this.isCertain = true;
    // The last reply covers a short excerpt. For a longer one, each reply that saw a part of it counts.
    const isCovered = excerpt.start >= this.sent - JOINED_LENGTH;
    const since = Math.max(excerpt.start, isCovered ? Math.min(this.answered, this.sent - 1) : 0);
    this.answered = this.sent;
    return worstOf(this.flagged.filter(({ end }) => end > since).map(({ judgement }) => judgement));
  }

  /** Bounds the memory of a text that never ends, and so never gets a final check. */
  forgetBefore(offset: number): void {
    this.origin = Math.max(this.origin, offset);
    this.flagged = this.flagged.filter(({ end }) => end > offset);
  }

  isContinuedBy({ start, text }: Excerpt): boolean {
    if (start < this.origin || start > this.sent || start + text.length < this.sent) return false;
    const from = Math.max(start, this.latest.start);
    const shared = this.latest.text.slice(from - this.latest.start, this.sent - this.latest.start);
    return text.startsWith(shared, from - start);
  }
}
