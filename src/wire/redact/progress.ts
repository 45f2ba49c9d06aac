import { Buffer } from 'node:buffer';
import type { Codec } from '../../formats/codecs/codec.js';
import { latin1View } from '../../formats/codecs/envelope.js';
import { formatForErrors } from '../../formats/index.js';
import type { Item } from '../../formats/item.js';
import { mcp } from '../../formats/mcp.js';
import {
  asObject,
  DONE,
  type Failure,
  type Format,
  type JsonObject,
  type Keep,
  type Received,
  type ReplyTo,
} from '../../formats/table.js';
import { GrowingText } from '../../stream/growing-text.js';
import type { Frame } from '../read/frame.js';

/** An ending repeats at most this much, in bytes of frames and UTF-16 units of text. */
const MAX_KEPT = 4 * 1024 * 1024;
const NOTE_COST = 64;

/** The codec in which frames are added to a stream. */
export function codecOf(format: Format, seen: Codec | undefined): Codec {
  return seen !== undefined && (seen.isDelimited || format.codecs.includes(seen)) ? seen : format.codecs[0]!;
}

/** Bytes that a client ignores between frames. Undefined if there are none, or the format or codec is in doubt. */
export function keepAlive(format: Format | undefined, seen: Codec | undefined): Uint8Array | undefined {
  if (format === undefined || (seen === undefined && format.codecs.length > 1)) return undefined;
  const filler = codecOf(format, seen).filler(format.keepAlive);
  return filler === undefined ? undefined : Buffer.from(filler);
}

/** What a frame changes for an ending. */
export interface Step {
  notes?: [name: string, keep: Keep][];
  hasNoJson?: true;
  isUnterminated?: true;
}

/** Follows what a client has received, so that its stream can be ended in the provider's own way. */
export class Progress implements Received {
  frameCount = 0;
  hasHalfSentCall = false;
  /** The first frame that will not leave. */
  firstUnsent: Uint8Array | undefined = undefined;
  /** Of the ending that is being written. */
  private codec: Codec | undefined = undefined;
  /** Frames are kept as Latin-1 strings: a small Buffer would hold on to a whole pool. */
  private readonly notes = new Map<string, string>();
  private texts: Map<string, GrowingText> | undefined = undefined;
  private keptSize = 0;
  private lastNotes: readonly Item[] | undefined = undefined;
  private lastKey: string | undefined = undefined;
  private isUnterminated = false;

  constructor(
    readonly concern: Received['concern'],
    readonly replyTo: ReplyTo | undefined,
  ) {}

  /** `bytes` is the frame as it left. With `isUndone`, its ends were taken out. */
  record(frame: Frame, bytes: Uint8Array, isUndone: boolean): void {
    const { notes, verdict, isLast } = frame.plan;
    if (verdict !== 'none') this.frameCount++;
    this.isUnterminated = frame.isUnterminated;
    if (isLast) this.notes.set(DONE, '');
    if (notes.length === 0 || (notes === this.lastNotes && frame.keyOf(notes[0]!) === this.lastKey)) return;
    for (const item of notes) {
      if (!isUndone || !item.channel.startsWith(DONE)) this.note(frame.nameOf(item), item.role.keep!, bytes);
    }
    this.lastNotes = notes.every(({ role }) => role.keep === 'first') ? notes : undefined;
    this.lastKey = frame.keyOf(notes[0]!);
  }

  /** What `record` is about to do, for another Progress to `follow`. */
  stepOf(frame: Frame, isUndone: boolean): Step {
    const { verdict, isLast } = frame.plan;
    const notes = frame.plan.notes
      .map((item): [string, Keep] => [frame.nameOf(item), item.role.keep!])
      .filter(
        ([name, keep]) => !(keep === 'first' && this.has(name)) && !(isUndone && name.startsWith(DONE)),
      );
    if (isLast) notes.push([DONE, 'name']);
    const step: Step = {};
    if (notes.length > 0) step.notes = notes;
    if (verdict === 'none') step.hasNoJson = true;
    if (frame.isUnterminated) step.isUnterminated = true;
    return step;
  }

  follow({ notes = [], hasNoJson, isUnterminated }: Step, bytes: Uint8Array): void {
    if (!hasNoJson) this.frameCount++;
    this.isUnterminated = isUnterminated === true;
    for (const [name, keep] of notes) this.note(name, keep, bytes);
  }

  /** New text of a channel, in a format whose endings repeat it. */
  addText(channel: string, text: string): void {
    if (this.keptSize + text.length > MAX_KEPT) return;
    this.texts ??= new Map();
    let kept = this.texts.get(channel);
    if (kept === undefined) {
      kept = new GrowingText();
      this.texts.set(channel, kept);
      this.keptSize += NOTE_COST;
    }
    this.keptSize += text.length;
    kept.append(text);
  }

  /** The frames that end the stream as blocked or, with a `failure`, as failed. */
  ending(known: Format | undefined, seen: Codec | undefined, failure?: Failure): Uint8Array[] {
    const format = known ?? this.presumedFormat(seen, failure);
    if (format === undefined || this.has(DONE)) return [];
    const codec = codecOf(format, seen);
    this.codec = codec;
    const frames = failure === undefined ? format.block(this) : format.fail(this, failure);
    if (frames.length === 0) return [];
    const texts = frames.map(({ data, lines = [] }, i) =>
      codec.wrap(typeof data === 'string' ? data : JSON.stringify(data), lines, this.frameCount + i === 0),
    );
    if (codec.closing !== '') texts.push(codec.closing);
    else if (this.isUnterminated) texts.unshift(codec.terminator);
    this.notes.set(DONE, '');
    return texts.map((text) => Buffer.from(text));
  }

  /** The format's last frame has come, or each choice has finished. */
  get isFinished(): boolean {
    if (this.has(DONE)) return true;
    const done = this.names(`${DONE}.`).length;
    return done > 0 && done >= this.names('choice.').length;
  }

  has(name: string): boolean {
    return this.notes.has(name);
  }

  names(prefix: string): string[] {
    const names: string[] = [];
    for (const name of this.notes.keys()) if (name.startsWith(prefix)) names.push(name.slice(prefix.length));
    return names;
  }

  frame(name: string): JsonObject {
    return this.jsonOf(Buffer.from(this.notes.get(name) ?? '', 'latin1'));
  }

  unsent(): JsonObject {
    return this.jsonOf(this.firstUnsent);
  }

  text(channel: string): string {
    return this.texts?.get(channel)?.slice() ?? '';
  }

  /** Before a frame has shown the format. */
  private presumedFormat(seen: Codec | undefined, failure: Failure | undefined): Format | undefined {
    return this.replyTo === undefined ? failure && formatForErrors(seen) : mcp;
  }

  private jsonOf(frame: Uint8Array | undefined): JsonObject {
    const root = frame?.length ? this.codec!.open(frame).root : undefined;
    return asObject(root && JSON.parse(root.raw));
  }

  private note(name: string, keep: Keep, bytes: Uint8Array): void {
    const earlier = this.notes.get(name);
    if (earlier !== undefined && keep === 'first') return;
    const freed = earlier === undefined ? 0 : earlier.length + name.length + NOTE_COST;
    if (keep === 'forget') {
      this.notes.delete(name);
      this.keptSize -= freed;
      return;
    }
    const length = keep === 'name' ? 0 : bytes.length;
    const size = this.keptSize - freed + length + name.length + NOTE_COST;
    if (size > MAX_KEPT && !name.startsWith(DONE)) return;
    this.notes.set(name, length === 0 ? '' : latin1View(bytes));
    this.keptSize = size;
  }
}
