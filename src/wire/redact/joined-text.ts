// A response may cut its text into parts, each a channel of its own. Where two meet, a value may run on
// from one into the other, or start right after a word. Joining them would hide the second, and keeping
// them apart the first. So a JoinedText looks at each seam, and goes on in the same window only if a
// finding crosses it.

import type { Splice } from '../../core/edits.js';
import type { Counted, Session } from '../../stream/session.js';
import { Window } from '../../stream/window.js';

/** UTF-16 units before the held text that are kept, for guards and context words. */
const CONTEXT = 64;
const CUT_VALUE = 16;
/** Parts are joined if this much text after their seam has not settled it. */
const MAX_UNDECIDED = 256;

export interface TextPart {
  readonly label: string;
  /** It must go back to the provider as it came. */
  readonly isSigned: boolean;
  /** Edits, and how far the part is judged, in its own UTF-16 units. */
  receive(edits: readonly Splice[] | undefined, judged: number): void;
  /** Drops its text that is not judged. */
  dropHeld(): void;
}

/** A part's text stands from `base` to `end` in the window. The latest part has no end yet. */
interface PlacedPart {
  part: TextPart;
  base: number;
  end: number;
}

export class JoinedText {
  /** The end of the text in the window. */
  recent = '';
  private window: Window | undefined = undefined;
  private latest: PlacedPart | undefined = undefined;
  /** Earlier parts that are not judged to their end, oldest first. */
  private earlier: PlacedPart[] | undefined = undefined;
  /** Text after a seam that is not decided yet. */
  private waiting: [part: TextPart, text: string][] | undefined = undefined;

  /** Unless `counted` is true, it is a copy of another text, and its hold is not reported. */
  constructor(
    private readonly session: Session,
    private readonly counted: Counted,
  ) {}

  /** The text that is not judged. A model holds a whole sentence, of which only the end may be a cut value. */
  get held(): string {
    const { window, recent, waiting = [] } = this;
    const most = this.session.detector.names === undefined ? recent.length : CUT_VALUE;
    const units = window === undefined ? 0 : Math.min(most, window.scanned - window.released);
    return recent.slice(recent.length - units) + waiting.map(([, text]) => text).join('');
  }

  push(part: TextPart, text: string): void {
    if (this.waiting === undefined && part === this.latest?.part) {
      this.scan(text);
      return;
    }
    this.waiting ??= [];
    this.waiting.push([part, text]);
    this.crossSeams(false);
  }

  /** Undefined while a seam matters. */
  windowOf(part: TextPart): Window | undefined {
    const isAlone = this.waiting === undefined && part === this.latest?.part && !this.earlier?.length;
    return isAlone ? this.window : undefined;
  }

  /** The end of all that it was given, across any seam. */
  get latestText(): string {
    return this.recent + (this.waiting ?? []).map(([, text]) => text).join('');
  }

  /** The text that is not judged is well into a value, on either side of a seam or across it. */
  get isInValue(): boolean {
    const { waiting, window } = this;
    if (waiting === undefined) return window?.isInValue === true;
    const all = this.latestText;
    return [all, all.slice(this.recent.length)].some(
      (text) => this.session.detector.underway(text).length > 0,
    );
  }

  /** Judges held text as it stands. If it `isCut`, a value that it is well into is redacted too. */
  settle(isCut: boolean): void {
    if (this.waiting !== undefined) this.crossSeams(true, isCut);
    this.window?.settle(isCut);
    this.collect();
  }

  close(isCut: boolean): void {
    this.settle(isCut);
    if (this.window !== undefined) this.session.closeWindow(this.window);
    this.window = this.latest = undefined;
  }

  /** Drops what is held, after the stream has stopped. */
  cutOff(): void {
    if (this.counted !== true) this.window?.cutOff();
    this.collect();
    if (this.counted !== true) this.window?.close();
    for (const { part } of this.earlier ?? []) part.dropHeld();
    this.latest?.part.dropHeld();
    for (const [part] of this.waiting ?? []) part.dropHeld();
    this.window = this.latest = this.earlier = this.waiting = undefined;
  }

  private scan(text: string): void {
    const window = this.window!;
    window.isSigned = this.latest!.part.isSigned;
    this.recent += text;
    window.push(text);
    const needed = CONTEXT + window.scanned - window.released;
    // Slicing the joined strings would copy all of a long text first.
    if (this.recent.length > 2 * needed)
      this.recent = (text.length >= needed ? text : this.recent).slice(-needed);
    this.collect();
  }

  private crossSeams(isAtEnd: boolean, isCut = false): void {
    const waiting = this.waiting!;
    while (waiting.length > 0) {
      const [part, text] = waiting[0]!;
      if (part !== this.latest?.part) {
        const joins = this.runsOn(waiting.map(([, each]) => each).join(''), isAtEnd, isCut);
        if (joins === undefined) return;
        if (joins) this.join(part);
        else this.restart(part);
      }
      waiting.shift();
      this.scan(text);
    }
    this.waiting = undefined;
  }

  /** Whether a finding needs the text before the seam. Undefined if only more text can tell. */
  private runsOn(after: string, isAtEnd: boolean, isCut: boolean): boolean | undefined {
    const { recent, window } = this;
    // A value that has left redacted is over, and would only swallow the next word.
    if (window === undefined || window.endsInValue) return false;
    const { detector } = this.session;
    const head = after.slice(0, MAX_UNDECIDED);
    const seam = recent.length;
    const crossing = detector
      .find(recent + head, isCut)
      .find(({ start, end }) => start <= seam && end > seam);
    // A sentence has ended in a whole value, and the next would only seem to go on with it.
    const endsSentence = /[.!?:]$/.test(recent) && /^\p{Lu}\p{Ll}/u.test(head);
    if (endsSentence && detector.find(recent).some(({ start }) => start === crossing?.start)) return false;
    if (crossing !== undefined && (crossing.start < seam || detector.find(head)[0]?.start !== 0)) return true;
    if (isAtEnd || detector.settledLength(recent + head) > seam) return this.sentenceRunsOn(head, isAtEnd);
    return head.length === MAX_UNDECIDED ? true : undefined;
  }

  /** A model needs its sentence whole, unless joining would hide a name or a value at the start of `head`. */
  private sentenceRunsOn(head: string, isAtEnd: boolean): boolean | undefined {
    const { detector } = this.session;
    const { released, scanned } = this.window!;
    if (detector.names === undefined || released === scanned) return false;
    if (/\s$/.test(this.recent)) return true;
    if (/^\p{Lu}/u.test(head)) return false;
    if (!isAtEnd && head.length < MAX_UNDECIDED && detector.settledLength(head) === 0) return undefined;
    return detector.find(head)[0]?.start !== 0;
  }

  private join(part: TextPart): void {
    const base = this.window!.scanned;
    this.earlier ??= [];
    this.earlier.push({ ...this.latest!, end: base });
    this.latest = { part, base, end: Number.POSITIVE_INFINITY };
  }

  private restart(part: TextPart): void {
    const { session, window } = this;
    if (window !== undefined) session.closeWindow(window);
    this.collect();
    const { counted } = this;
    this.window =
      counted === true
        ? session.openWindow(part.label)
        : new Window(session.unreported(counted || undefined), part.label);
    this.window.journalWith(this);
    this.latest = { part, base: 0, end: Number.POSITIVE_INFINITY };
    this.recent = '';
  }

  private collect(): void {
    const { window, earlier } = this;
    if (window === undefined) return;
    while (earlier !== undefined && earlier.length > 0) {
      this.deliver(window, earlier[0]!);
      if (window.released < earlier[0]!.end) return;
      earlier.shift();
    }
    this.deliver(window, this.latest!);
  }

  private deliver(window: Window, { part, base, end }: PlacedPart): void {
    const upto = window.released < end ? window.released : end;
    let edits: Splice[] | undefined;
    if (!window.isClean(upto)) {
      edits = window
        .takeEdits(upto)
        .map((edit) => ({ ...edit, start: edit.start - base, end: edit.end - base }));
    }
    part.receive(edits, upto - base);
  }
}
