// Hands the texts of a response's frames to its review, and says what each frame must wait for.

import { Buffer } from 'node:buffer';
import { CommitHorizonError } from '../../core/errors.js';
import { DONE } from '../../formats/table.js';
import type { ChannelEnd } from '../../wire/read/frame.js';
import type { SideText, WireDelta, WireFrame } from '../../wire/redact/released.js';
import { JsonText } from '../review/json-text.js';
import { BYTES_PER_TOKEN, type ModeratedText, type TextMode } from '../review/moderated-text.js';
import type { Review } from '../review/review.js';
import type { Terms } from './held-frames.js';
import { Lookahead } from './lookahead.js';
import { SideTexts } from './side-text.js';

/** Each ends in a request to a scorer. */
const MAX_TEXTS = 4096;

export class ResponseTexts {
  private readonly texts: ModeratedText[] = [];
  /** By kind and choice, the latest channel. */
  private readonly lastParts = new Map<string | undefined, { name: string; index: number }>();
  /** By open channel, the index in `texts`. */
  private readonly indexes = new Map<string, number>();
  private readonly ended = new Set<ModeratedText>();
  private readonly side = new SideTexts();
  private readonly lookahead: Lookahead;
  /** Frames with side text, by their numbers: those that checks were sent for, and those that have passed. */
  private sideSent = 0;
  private sidePassed = 0;
  /** Texts whose end a stream may never mark, with how much their choice has sent since they last grew. */
  private readonly yielding = new Map<ModeratedText, { choice: string | undefined; since: number }>();
  private hasDeltas = false;
  /** In UTF-16 units. */
  private readonly stride: number;
  private calls = 0;
  /** The numbers of the whole calls that have not passed yet, oldest first. */
  private readonly openCalls = new Set<number>();

  constructor(
    private readonly review: Review,
    private readonly isWhole: boolean,
  ) {
    this.stride = review.settings.stride * BYTES_PER_TOKEN;
    this.lookahead = new Lookahead(this.stride);
  }

  add({ deltas, ends, sideTexts, step }: WireFrame): Terms {
    const terms: Terms = { conditions: [], step };
    for (const delta of deltas) {
      if (delta.isComplete) this.addCall(delta.text, terms);
      else this.addDelta(delta, terms);
      this.hasDeltas = true;
    }
    this.addSide(sideTexts, terms);
    if (!this.isWhole) for (const end of ends) this.end(end, terms);
    const isLast = step.notes?.some(([name]) => name === DONE);
    if (isLast) for (const text of this.texts) text.finish();
    // After the end of a part or a call, upstream may be silent for as long as a tool runs.
    if (isLast || terms.call !== undefined || ends.some((end) => end.isFinal)) this.lookahead.end();
    else this.lookahead.advance();
    return terms;
  }

  /** Text that came in no frame. */
  addPlain(text: string): Terms {
    const terms: Terms = { conditions: [], step: {} };
    if (text !== '') this.addDelta({ channel: 'body', kind: 'answer', text }, terms);
    return terms;
  }

  /** Starts the check of side text if nothing else is left to wait for. */
  haveMet({ conditions, call = 0, side = 0, step }: Terms): boolean {
    for (const [index, upto, isEnd] of conditions) {
      const text = this.texts[index]!;
      if (upto > (isEnd ? text.cleared : Math.max(text.limit, text.released))) return false;
    }
    const [oldestCall = Number.POSITIVE_INFINITY] = this.openCalls;
    if (call >= oldestCall) return false;
    const isLast = step.notes?.some(([name]) => name === DONE);
    if (isLast && !this.texts.every((text) => text.isIdle || text.kind === 'signal')) return false;
    if (side > this.sidePassed) this.checkSideText();
    return side <= this.sidePassed;
  }

  /** Called as late as can be, so that one check covers the side text of all frames that have come. */
  checkSideText(): void {
    const { review, lookahead, side } = this;
    if (review.isEnding || this.isWhole) lookahead.end();
    const { ripe } = lookahead;
    if (this.sideSent > this.sidePassed || ripe === this.sideSent) return;
    this.sideSent = ripe;
    const pass = (): void => {
      this.sidePassed = ripe;
    };
    review.keep(-side.length);
    // The check before it may have read all there is.
    if (side.length === 0) pass();
    else review.judgeAlone('tool', side.take(), pass);
  }

  private addCall(json: string, terms: Terms): void {
    const text = JsonText.decode(json);
    if (text === '') return;
    const call = ++this.calls;
    terms.call = call;
    this.openCalls.add(call);
    this.review.judgeAlone('tool', text, () => this.openCalls.delete(call));
  }

  private addDelta(delta: WireDelta, terms: Terms, mayYield = delta.kind === 'reasoning'): void {
    const mode = this.modeOf(delta);
    // A signal is for the windows of the answer, and a whole response has none.
    if (mode === 'signal' && this.isWhole) return;
    const name = `${mode} ${delta.channel}`;
    const lineage = mode === 'tool' ? undefined : `${mode} ${delta.kind} ${delta.choice}`;
    const before = this.lastParts.get(lineage);
    // A phrase may run on from one part into the next.
    if (!this.indexes.has(name) && before !== undefined && (this.isWhole || !this.indexes.has(before.name)))
      this.indexes.set(name, before.index);
    if (!this.indexes.has(name) && this.texts.length >= MAX_TEXTS) {
      this.review.fail(
        new CommitHorizonError('LIMIT_EXCEEDED', `The response has more than ${MAX_TEXTS} texts to moderate`),
      );
    }
    if (!this.review.keep(Buffer.byteLength(delta.text))) return;
    const index = this.indexes.get(name) ?? this.texts.push(this.review.addText(delta.channel, mode)) - 1;
    this.indexes.set(name, index);
    if (lineage !== undefined && (before?.name !== name || before.index !== index))
      this.lastParts.set(lineage, { name, index });
    const text = this.texts[index]!;
    text.addText(delta.text);
    terms.conditions.push([index, text.extent, false]);
    if (this.isWhole) return;
    this.lookahead.countDelta(delta.text.length);
    this.giveWayTo(delta, text);
    if (mayYield) this.yielding.set(text, { choice: delta.choice, since: 0 });
  }

  /** The tail of a text that has given way would hold every later frame to the end of the response. */
  private giveWayTo({ choice, text: { length } }: WireDelta, own: ModeratedText): void {
    for (const [text, state] of this.yielding) {
      if (text === own || state.choice !== choice) continue;
      state.since += length;
      if (state.since < this.stride) continue;
      this.yielding.delete(text);
      text.finish(false);
    }
  }

  private addSide(texts: readonly SideText[], terms: Terms): void {
    const { side, review } = this;
    const before = side.length;
    const others: SideText[] = [];
    for (const each of texts) {
      if (each.asDelta === undefined || this.hasDeltas) others.push(each);
      else if (each.text !== '') this.addDelta(each.asDelta, terms, true);
    }
    const growing = side.add(others);
    if (side.length > before && review.keep(side.length - before))
      terms.side = this.lookahead.mark(review.rules.mode === 'retract' ? [] : growing);
  }

  private modeOf({ kind }: Pick<WireDelta, 'kind'>): TextMode {
    if (kind === 'tool') return 'tool';
    if (kind === 'reasoning' && this.review.settings.reasoning === 'signal') return 'signal';
    return this.isWhole ? 'whole' : 'answer';
  }

  /** The frame that ends a text waits for its final check, or the client would take a blocked answer for whole. */
  private end(end: ChannelEnd, terms: Terms): void {
    const name = `${this.modeOf(end)} ${end.channel}`;
    const index = this.indexes.get(name);
    if (index === undefined) return;
    if (end.isFinal && end.kind !== 'tool') this.indexes.delete(name);
    const text = this.texts[index]!;
    // Some servers end their text in every frame, and each check is a request.
    if (end.isFinal || !this.ended.has(text)) text.finish(false);
    this.ended.add(text);
    if (text.kind !== 'signal' && text.cleared < text.extent)
      terms.conditions.push([index, text.extent, true]);
  }
}
