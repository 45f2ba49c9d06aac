// A tool's input. A call ends where its JSON closes, and more may follow, since some servers give all calls
// one index. Any other text is one call until the channel ends.

import { asWork, atOnce, type Work } from '../../../core/work.js';
import type { Format } from '../../../formats/table.js';
import { JsonLexer, Token } from '../../../json/lexer.js';
import type { Session } from '../../../stream/session.js';
import type { WindowInfo } from '../../../stream/types.js';
import type { Window } from '../../../stream/window.js';
import { Channel, type ChannelInfo } from '../channel.js';
import type { ValueScanner } from '../values.js';
import { type Call, type CallContext, HeldCall, PassedCall } from './call.js';
import type { ToolPolicy } from './policy.js';
import { StreamedCall } from './streamed-call.js';

/** UTF-16 units that show whether a text stops in a value. */
const RECENT = 256;
const CALLS = { hold: HeldCall, stream: StreamedCall, pass: PassedCall };

export class ToolChannel extends Channel {
  /** Its latest call waits until it is complete. */
  isHeld = true;
  private isPassed = false;
  private call: Call | undefined = undefined;
  /** UTF-16 units that were given to calls or released between them. */
  private taken = 0;
  private tool: string | undefined = undefined;
  private heldBytes = 0;
  private firstJson = '';
  /** The end of an input that is not JSON. */
  private recent = '';
  /** Undefined once the text is known not to be JSON. */
  private lexer: JsonLexer | undefined;

  constructor(
    info: ChannelInfo,
    format: Format,
    private readonly session: Session,
    private readonly values: ValueScanner,
    /** Undefined for a tool's result, which is held. */
    private readonly policy: ToolPolicy | undefined,
    /** Set if the text is one string argument, and not JSON. */
    private readonly path: string | undefined,
  ) {
    super(info, format);
    this.lexer = path === undefined ? new JsonLexer() : undefined;
  }

  /** A held input from its start, while the channel is open. */
  get text(): string {
    return this.firstJson || (this.call?.text ?? '');
  }

  /** The client has a part of a call. */
  get isHalfSent(): boolean {
    return this.call !== undefined && !this.isHeld;
  }

  get isInCall(): boolean {
    return this.call !== undefined;
  }

  override get steadyWindow(): Window | undefined {
    return this.call instanceof StreamedCall ? this.call.steadyWindow(this.isJson) : undefined;
  }

  override get isJson(): boolean {
    return this.lexer !== undefined;
  }

  /** JSON shows by itself whether it was cut off, and one string argument ends only when it is complete. */
  get isInValue(): boolean {
    const isText =
      this.call !== undefined && this.lexer === undefined && this.path === undefined && !this.isPassed;
    return isText && this.session.detector.underway(this.recent).length > 0;
  }

  protected scan(text: string): void {
    let at = 0;
    for (let end = this.findClose(text, 0); end >= 0; end = this.findClose(text, end)) {
      const call = this.give(text.slice(at, end));
      at = end;
      if (!call.complete()) {
        this.lexer = undefined;
        break;
      }
      this.firstJson ||= call.text;
      this.call = undefined;
    }
    if (this.call === undefined && this.taken > 0 && this.lexer?.depth === 0) {
      const { received } = this;
      this.taken = received;
      this.afterJudging(() => this.advance(received));
    } else if (at < text.length) {
      this.give(at === 0 ? text : text.slice(at));
    }
    if (this.lexer === undefined && this.path === undefined)
      this.recent = (this.recent + text).slice(-RECENT);
    this.countHeld();
  }

  /** A call that passes is over when another tool is named, finished or not. */
  rename(tool: string): void {
    if (this.call === undefined || !this.isPassed || tool === this.tool || this.tool === undefined) return;
    this.call.end(false);
    this.call = undefined;
    this.countHeld();
    this.lexer = new JsonLexer();
  }

  settle(isCut: boolean): void {
    try {
      this.call?.end(isCut);
    } finally {
      // It is no open channel any more, so nothing else would drop its text if the call stops the stream.
      this.dropCall();
      this.afterJudging(() => this.dropHeld());
    }
  }

  cutOff(): void {
    this.dropCall();
    this.dropHeld();
  }

  /** After this, `changes` has the edits of every call that is over. */
  catchUp(): void {
    if (this.judged < this.taken) this.session.deferred?.finish();
  }

  describe(): WindowInfo {
    const { label, received, judged, heldBytes } = this;
    return { channel: label, scanned: received, released: judged, heldBytes, pendingEdits: 0 };
  }

  private dropCall(): void {
    this.call?.drop();
    this.call = undefined;
    this.firstJson = '';
    this.countHeld();
  }

  private inTurn(work: Work, isLong: boolean): void {
    const { deferred } = this.session;
    if (deferred?.takes(isLong)) deferred.add(work, () => this.cutOff());
    else atOnce(work);
  }

  private afterJudging(step: () => void): void {
    if (this.session.deferred?.takes(false)) this.inTurn(asWork(step), false);
    else step();
  }

  private give(text: string): Call {
    this.call ??= this.startCall(this.taken);
    this.taken += text.length;
    this.call.push(text);
    return this.call;
  }

  private startCall(base: number): Call {
    this.catchUp();
    const { policy, path, label, counted } = this;
    const tool = policy?.toolOf(this.name, base > 0);
    const mode = policy?.modeOf(tool, !this.isSide) ?? 'hold';
    const origin = {
      channel: label,
      counted,
      tool,
      isInput: policy !== undefined,
      isCut: false,
      path: path === undefined ? undefined : this.values.reportable(path),
    };
    const emit: CallContext['emit'] = (edits, judged) => {
      if (edits.length > 0)
        this.record(edits.map((edit) => ({ ...edit, start: base + edit.start, end: base + edit.end })));
      this.advance(base + judged);
    };
    this.tool = tool;
    this.isHeld = mode === 'hold';
    this.isPassed = mode === 'pass';
    const restorer = this.isPassed ? policy?.restorer : undefined;
    const { session, values } = restorer ?? { session: this.session, values: this.values };
    const inTurn = this.inTurn.bind(this);
    return new CALLS[restorer ? 'stream' : mode]({ session, values, origin, path, emit, inTurn });
  }

  /** The offset after the next outermost closing bracket, or -1. */
  private findClose(text: string, from: number): number {
    const { lexer } = this;
    for (let at = from; lexer !== undefined && at < text.length; at++) {
      const isOutside = lexer.depth === 0;
      const token = lexer.step(text.charCodeAt(at));
      if (isOutside && token !== Token.open && token !== Token.space) {
        this.lexer = undefined;
        break;
      }
      if (token === Token.close && lexer.depth === 0) return at + 1;
    }
    return -1;
  }

  private countHeld(): void {
    const bytes = this.call?.heldBytes ?? 0;
    this.session.heldBytes += bytes - this.heldBytes;
    this.heldBytes = bytes;
  }
}
