import { CommitHorizonError } from '../../core/errors.js';
import { type Codec, type Patch, patchFrame, wholeBody } from '../../formats/codecs/codec.js';
import type { Envelope } from '../../formats/codecs/envelope.js';
import { Framer, INCOMPLETE } from '../../formats/codecs/framer.js';
import {
  canHave,
  detectFormat,
  type Formats,
  generic,
  guessFormat,
  isProviderError,
  mayBeList,
} from '../../formats/index.js';
import { type Item, NO_SLOT } from '../../formats/item.js';
import type { Format, ReadOptions } from '../../formats/table.js';
import type { JsonNode } from '../../json/node.js';
import type { CursorHandle } from '../../native.js';
import { LARGE_BYTES } from '../../stream/media.js';
import type { Reading } from '../options.js';
import { CumulativeGate } from './cumulative.js';
import { Frame, type FrameSink, followsDelta } from './frame.js';
import type { RunRoom } from './native-run.js';
import { type Place, type Plan, readFrame, type Verdict } from './plan.js';
import { type Shapes, shapesFor } from './shapes.js';
import { copyBytes } from './slab.js';

/** A stream may open with this many frames that no format knows. */
const MAX_UNCLAIMED_FRAMES = 32;
const COLON = 0x3a;

const nodeAt = (root: JsonNode, route: readonly number[]): JsonNode =>
  route.reduce((node, position) => node.children[position]!, root);

/** Turns a provider's bytes into frames read by their format's table. It changes nothing. */
export class FrameParser {
  format: Format | undefined;
  readonly settings: Reading['options'];
  private readonly formats: Formats;
  /** Frames that were delivered, but for blank lines. */
  private count = 0;
  /** Set if the detector has terms or placeholders of its own. */
  private readonly vetted: WeakSet<Plan> | undefined;
  private lastVetted: Plan | undefined = undefined;
  private readonly framer: Framer;
  private readonly options: ReadOptions;
  private shapes: Shapes | undefined = undefined;
  private gate: CumulativeGate | undefined = undefined;
  /** A frame of the format has come. Until then, others may be a foreign stream's, and wait. */
  private isConfirmed = false;
  /** A whole response is parsed once, also if it is edited. */
  private body: { bytes: Uint8Array; envelope: Envelope } | undefined = undefined;
  private unclaimed: Uint8Array[] | undefined = undefined;

  constructor(
    { formats, format, codec, options: settings }: Reading,
    private readonly sink: FrameSink,
    whole = false,
  ) {
    this.formats = formats;
    this.format = format;
    this.settings = settings;
    this.framer = new Framer((format ?? generic).codecs, whole ? wholeBody : codec);
    this.vetted = sink.detector.hasOwnSources ? new WeakSet() : undefined;
    const hasVault = sink.detector.placeholders !== undefined;
    this.options = { whole, keepThinking: settings.thinking === 'keep', hasVault };
  }

  /** Known once the first bytes have shown it. */
  get codec(): Codec | undefined {
    return this.framer.codec;
  }

  /** Frames of a known format have come, and not one whole response. */
  get isStream(): boolean {
    return this.isConfirmed && !this.options.whole;
  }

  /** The number of the frame that is being read, from 1. */
  get position(): number {
    return this.count + 1 + (this.unclaimed?.length ?? 0) + (this.sink.run?.unreadFrames ?? 0);
  }

  /** Bytes that have not reached the sink. */
  get bufferedBytes(): number {
    let bytes = this.framer.keptBytes + (this.gate?.heldBytes ?? 0);
    if (this.unclaimed !== undefined) for (const frame of this.unclaimed) bytes += frame.length;
    return bytes;
  }

  /** The next byte starts a frame, which can be matched where it stands. */
  get isAtInlineFrame(): boolean {
    const { keptBytes, codec } = this.framer;
    return keptBytes === 0 && (codec === undefined || codec.isInline);
  }

  /** The sink's run has been offered the bytes at `from`. */
  push(chunk: Uint8Array, from = 0): void {
    for (let at = from; at < chunk.length; ) {
      const { isAtInlineFrame } = this;
      if (isAtInlineFrame && at > from) at = this.sink.run?.take(chunk, at) ?? at;
      if (at === chunk.length) return;
      const plan = isAtInlineFrame ? this.match(chunk, at) : undefined;
      if (plan === undefined) {
        at = this.pushUnmatched(chunk, at);
        continue;
      }
      const { end, values } = this.shapes!;
      const bytes = end - at === chunk.length ? chunk : chunk.subarray(at, end);
      this.deliver(new Frame(bytes, true, plan, values));
      at = end;
    }
  }

  end(): void {
    if (this.framer.keptBytes > 0) {
      const rest = this.framer.takeKept();
      this.framer.codecSoFar.unseal(rest, this.sink.detector);
      this.read(rest, false, true);
    }
    if (this.unclaimed !== undefined) throw this.unknownFormat();
    this.gate?.end();
  }

  /** Reads a whole response as one frame. */
  pushBody(body: Uint8Array): void {
    this.read(body, false, true);
    this.end();
  }

  /**
   * Starts a native run of frames like one that was delivered. Returns a bit for each slot that is a copy of the
   * delta, or undefined if the frames must still be read.
   */
  startRun(
    frame: Frame,
    delta: Item,
    cursor: CursorHandle,
    isJson: boolean,
    room: RunRoom,
  ): number | undefined {
    if (this.shapes === undefined || this.gate?.isWatching(delta.channel)) return undefined;
    let copies = 0;
    for (const item of frame.plan.items) if (followsDelta(frame, item)) copies |= 1 << item.slot;
    const content = this.framer.codecSoFar.contentOf(frame.bytes);
    const hasStarted = this.shapes.startRun(
      cursor,
      content,
      frame.plan,
      { slot: delta.slot, copies, isJson },
      room,
    );
    return hasStarted ? copies : undefined;
  }

  /** Counts frames that a run has taken, and returns the number of the last. */
  skip(frames: number): number {
    this.count += frames;
    return this.count;
  }

  /** Where the values of some of a frame's items stand. Only edited frames need this, so none keeps it. */
  locate(frame: Frame, items: readonly Item[]): Place[] {
    const { bytes, plan } = frame;
    const { shapes } = this;
    const hasPlainSlots = items.every(({ slot, role }) => slot !== NO_SLOT && role.keyIfString === undefined);
    if (hasPlainSlots && shapes?.match(this.framer.codecSoFar.contentOf(bytes), 0) === plan) {
      return items.map(({ hasJsonValue, slot }) => {
        const [start, end] = shapes.rangeOf(slot);
        return hasJsonValue ? { start, end } : { start: start - 1, end: end + 1 };
      });
    }
    const { root, lines } = this.open(bytes);
    return items.map(({ route, role }) => (role.isLine ? lines[route[0]!]! : nodeAt(root!, route)));
  }

  rootOf(frame: Frame): JsonNode {
    return this.open(frame.bytes).root!;
  }

  nodesOf(frame: Frame, items: readonly Item[]): JsonNode[] {
    const root = this.rootOf(frame);
    return items.map(({ route }) => nodeAt(root, route));
  }

  /** A frame that was handled before, from its bytes. By now they may match another shape, or none. */
  restore(bytes: Uint8Array, plan: Plan, values = this.valuesOf(bytes, plan)): Frame {
    const frame = new Frame(bytes, false, plan, values);
    frame.handled = plan.items.length;
    return frame;
  }

  patch(frame: Frame, patches: readonly Patch[]): Uint8Array {
    return patchFrame(this.framer.codecSoFar, frame.bytes, patches);
  }

  discard(): void {
    this.framer.takeKept();
    this.unclaimed = this.gate = this.body = undefined;
  }

  private valuesOf(bytes: Uint8Array, plan: Plan): string[] {
    if (this.shapes?.match(this.framer.codecSoFar.contentOf(bytes), 0) === plan) return this.shapes.values;
    const { root } = this.open(bytes);
    return plan.slots.map(({ route, isJson }) => nodeAt(root!, route)[isJson ? 'raw' : 'text']);
  }

  private open(bytes: Uint8Array): Envelope {
    if (bytes === this.body?.bytes) return this.body.envelope;
    const envelope = this.framer.codecSoFar.open(bytes);
    if (this.options.whole) this.body = { bytes, envelope };
    return envelope;
  }

  private match(bytes: Uint8Array, at: number): Plan | undefined {
    const plan = this.isConfirmed ? this.shapes!.match(bytes, at) : this.matchOpening(bytes, at);
    return plan === undefined || this.vetted === undefined || this.vet(plan, this.vetted) ? plan : undefined;
  }

  /** A shape's fixed text was clean when it was learned, but this stream may deny a term in it. */
  private vet(plan: Plan, vetted: WeakSet<Plan>): boolean {
    if (plan !== this.lastVetted && !vetted.has(plan)) {
      if (!this.sink.detector.isFreeOfTerms(plan.fixedText)) return false;
      vetted.add(plan);
    }
    this.lastVetted = plan;
    return true;
  }

  /** A shape that a named format's stream opens with also tells its framing. */
  private matchOpening(bytes: Uint8Array, at: number): Plan | undefined {
    if (this.format === undefined || this.unclaimed !== undefined) return undefined;
    for (const codec of this.codec === undefined ? this.format.codecs : [this.codec]) {
      // Such a codec's shapes fit only a frame that is cut out and checked, and only parsing picks a variant.
      if (!codec.isInline && (this.codec === undefined || this.format.variantFor)) continue;
      const shapes = shapesFor(this.sink.detector.base, this.format, codec, this.options);
      const plan = shapes.match(bytes, at);
      if (plan === undefined || plan.verdict === 'unclaimed' || plan.verdict === 'alien') continue;
      // A blank line fits every framing.
      if (plan.verdict === 'none' && this.codec === undefined && bytes[at] !== COLON) continue;
      this.framer.adopt(codec);
      if (plan.verdict === 'own') this.confirm(this.format);
      this.shapes = shapes;
      return plan;
    }
    return undefined;
  }

  /** Returns the offset after the frame, or after the chunk if that ends first. */
  private pushUnmatched(chunk: Uint8Array, at: number): number {
    const { framer } = this;
    const end = framer.findEnd(chunk, at);
    const piece =
      end - at === chunk.length ? chunk : chunk.subarray(at, end === INCOMPLETE ? chunk.length : end);
    this.sink.checkFrameLength(Math.max(framer.keptBytes + piece.length, framer.declaredBytes));
    const isInChunk = end !== INCOMPLETE && framer.keptBytes === 0;
    if (!isInChunk) framer.keep(piece);
    if (end === INCOMPLETE) return chunk.length;
    const bytes = isInChunk ? piece : framer.takeKept();
    const codec = framer.codecSoFar;
    if (isInChunk && codec.isInline) this.read(bytes, true, false);
    // A small frame that waits is copied all the same, so as not to keep the framer's spare room.
    else this.take(bytes, codec.unseal(bytes, this.sink.detector), isInChunk || bytes.length <= LARGE_BYTES);
    return end;
  }

  /** A whole frame that no shape has been tried on. */
  private take(bytes: Uint8Array, content: Uint8Array, isBorrowed: boolean): void {
    if (this.sink.run?.takeWrapped(content, bytes)) return;
    const plan = this.match(content, 0);
    if (plan === undefined || this.shapes!.end !== content.length) this.read(bytes, isBorrowed, false);
    else this.deliver(new Frame(bytes, isBorrowed, plan, this.shapes!.values));
  }

  private findShapes(): Shapes | undefined {
    const { format } = this;
    const { codec } = this.framer;
    return format && codec && shapesFor(this.sink.detector.base, format, codec, this.options);
  }

  private read(bytes: Uint8Array, isBorrowed: boolean, isUnterminated: boolean): void {
    const envelope = this.open(bytes);
    const verdict = this.judge(envelope);
    if (!this.isConfirmed && this.mustWait(verdict, envelope)) {
      this.unclaimed ??= [];
      if (this.unclaimed.push(copyBytes(bytes)) > MAX_UNCLAIMED_FRAMES) throw this.unknownFormat();
      return;
    }
    const format =
      this.format ?? (envelope.root && guessFormat(this.formats, envelope.root, this.codec)) ?? generic;
    const full = readFrame(envelope, format, verdict, this.options);
    const frame = new Frame(bytes, isBorrowed, full.plan, full.values);
    frame.isUnterminated = isUnterminated;
    const { detector } = this.sink;
    // A list repeats its keys.
    const texts = [...new Set(full.fixed.map(({ text }) => text))];
    const withFindings = new Set(texts.filter((text) => !detector.isClean(text)));
    if (withFindings.size > 0) frame.fixed = full.fixed.filter(({ text }) => withFindings.has(text));
    // What an overlay allows must not become a part of a shape that others use.
    const isShareable = detector === detector.base || texts.every((text) => detector.base.isClean(text));
    if (!frame.fixed && isShareable && !isUnterminated && !this.options.whole)
      this.findShapes()?.learn(this.framer.codecSoFar.contentOf(bytes), full);
    this.deliver(frame);
  }

  /** Detects the format if need be, and throws on a frame of another. */
  private judge({ root, lines }: Envelope): Verdict {
    const frame = root?.type === 'array' ? root.first : root;
    if (frame === undefined) return this.judgeLines(lines);
    const { formats, codec } = this;
    if (codec?.isFiller(frame)) return 'none';
    const named = this.format && canHave(this.format, codec) ? this.format : undefined;
    const detected = named?.detects(frame) ? named : detectFormat(formats, frame, codec);
    if (detected !== undefined && this.format !== undefined && detected !== this.format) {
      // Its own table reads such a frame, as a chat's reads a last choice with `text` and no `delta`.
      if (this.isConfirmed && this.format.accepts?.(frame)) return 'unclaimed';
      throw new CommitHorizonError(
        'UNKNOWN_FORMAT',
        `Expected ${this.format.name}, but a frame is ${detected.name}; name that format, or use auto`,
      );
    }
    const format = detected ?? (named?.accepts?.(frame) ? named : undefined);
    if (format !== undefined && (frame === root || mayBeList(format))) {
      if (!this.isConfirmed) this.confirm(format.variantFor?.(frame) ?? format);
      return 'own';
    }
    if (isProviderError(frame) || codec?.isError(frame)) return 'error';
    return this.format === undefined && frame === root && guessFormat(formats, frame, codec)
      ? 'none'
      : 'unclaimed';
  }

  private judgeLines(lines: Envelope['lines']): Verdict {
    if (lines.some(({ field }) => field === 'other')) return 'alien';
    const event = lines.find(({ field }) => field === 'event')?.text;
    const isOpening = event !== undefined && this.format === undefined && this.unclaimed === undefined;
    const format = isOpening && this.formats.responses.find(({ openingEvent }) => openingEvent === event);
    if (format) this.confirm(format);
    return 'none';
  }

  private mustWait(verdict: Verdict, { lines }: Envelope): boolean {
    const { unknown } = this.settings;
    // Other services' events, and Bedrock's if they were read as text, hold base64 that no rule would look into.
    if (this.codec?.isBinary && verdict === 'unclaimed') throw this.unknownFormat();
    const isMisread = this.format !== undefined && !canHave(this.format, this.codec);
    if (!isMisread && (unknown === 'scan' || (unknown === 'scan-bodies' && this.options.whole))) return false;
    if (verdict === 'alien') throw this.unknownFormat();
    const isPlainData = this.format === undefined && lines.some(({ field }) => field === 'data');
    return verdict === 'unclaimed' || isPlainData || this.unclaimed !== undefined;
  }

  private confirm(format: Format): void {
    const waiting = this.unclaimed ?? [];
    this.isConfirmed = true;
    this.unclaimed = undefined;
    this.format = format;
    this.framer.expect(format.codecs);
    if (this.options.whole) return;
    this.shapes = this.findShapes();
    if (format.mayBeCumulative) this.gate = new CumulativeGate(this.settings.incremental, this.sink);
    for (const bytes of waiting) this.read(bytes, false, false);
  }

  private deliver(frame: Frame): void {
    frame.number = this.count + 1;
    if (this.gate === undefined) this.sink.accept(frame);
    else this.gate.accept(frame);
    if (!frame.plan.isBlank) this.count++;
  }

  private unknownFormat(): CommitHorizonError {
    const what = this.options.whole ? 'body' : 'stream';
    const cause = this.format ? `not in the format ${this.format.name}` : 'in no format that auto knows';
    return new CommitHorizonError('UNKNOWN_FORMAT', `The ${what} is ${cause}`);
  }
}
