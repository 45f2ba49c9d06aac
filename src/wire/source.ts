import { CommitHorizonError } from '../errors.js';
import { CumulativeGate } from './cumulative.js';
import { type Envelope, openEnvelope } from './envelope.js';
import { acceptsFrame, detectFormat, generic, isProviderError } from './formats/index.js';
import { copyBytes, Frame } from './frame.js';
import { Framer, type Framing, INCOMPLETE } from './framer.js';
import type { WireSettings } from './options.js';
import { type FullReading, readFrame, type Verdict } from './reading.js';
import { type Shapes, shapesFor } from './shapes.js';
import type { Format, ReadOptions } from './table.js';

/** A stream may open with this many frames that no format knows. */
const MAX_UNCLAIMED_FRAMES = 32;

export interface FrameSink {
  /** Sinks with the same owner agree on `isClean`, and so share frame shapes. */
  readonly owner: object;
  readonly maxChannels: number;
  isClean(text: string): boolean;
  checkBuffer(bytes: number, what: string): void;
  accept(frame: Frame): void;
}

/** Turns a provider's bytes into frames read by their format's table. It changes nothing. */
export class FrameSource {
  private readonly framer: Framer;
  private readonly options: ReadOptions;
  private shapes: Shapes | undefined = undefined;
  private gate: CumulativeGate | undefined = undefined;
  /** A frame of the format has come. Until then, others may be a foreign stream's, and wait. */
  private isConfirmed = false;
  private unclaimed: Uint8Array[] | undefined = undefined;

  /** With no `format`, it is detected. */
  constructor(
    public format: Format | undefined,
    private readonly settings: WireSettings,
    private readonly sink: FrameSink,
    whole = false,
  ) {
    this.framer = new Framer((format ?? generic).framings);
    this.options = { whole, keepThinking: settings.thinking === 'keep' };
  }

  get framing(): Framing | undefined {
    return this.framer.framing;
  }

  /** Bytes that have not reached the sink. */
  get bufferedBytes(): number {
    let bytes = this.framer.keptBytes + (this.gate?.heldBytes ?? 0);
    if (this.unclaimed !== undefined) for (const frame of this.unclaimed) bytes += frame.length;
    return bytes;
  }

  push(chunk: Uint8Array): void {
    const framer = this.framer;
    for (let at = 0; at < chunk.length; ) {
      const shapes = framer.keptBytes === 0 ? this.shapes : undefined;
      const reading = shapes?.match(chunk, at);
      const end = reading === undefined ? framer.findEnd(chunk, at) : shapes!.end;
      const stop = end === INCOMPLETE ? chunk.length : end;
      this.sink.checkBuffer(framer.keptBytes + stop - at, 'A frame');
      const bytes = stop - at === chunk.length ? chunk : chunk.subarray(at, stop);
      at = stop;
      if (reading !== undefined) {
        this.deliver(new Frame(bytes, true, reading, shapes!.values));
      } else if (end !== INCOMPLETE && framer.keptBytes === 0) {
        this.take(bytes, true, shapes !== undefined);
      } else {
        framer.keep(bytes);
        if (end !== INCOMPLETE) this.take(framer.takeKept(), false, false);
      }
    }
  }

  end(): void {
    if (this.framer.keptBytes > 0) this.read(this.framer.takeKept(), false, true);
    if (this.unclaimed !== undefined) throw this.unknownFormat();
    this.gate?.end();
  }

  /** Reads a whole response as one frame. */
  pushBody(body: Uint8Array): void {
    this.read(body, false, true);
    this.end();
  }

  /** Reads a frame again, for the places of its values. */
  reread({ bytes, reading }: Frame): FullReading {
    const envelope = this.open(bytes);
    return readFrame(envelope, reading.format, reading.verdict, this.options);
  }

  discard(): void {
    this.framer.takeKept();
    this.unclaimed = this.gate = undefined;
  }

  private open(bytes: Uint8Array): Envelope {
    return openEnvelope(bytes, this.options.whole ? 'body' : (this.framing ?? 'sse'));
  }

  private take(bytes: Uint8Array, isBorrowed: boolean, triedShapes: boolean): void {
    const shapes = triedShapes ? undefined : (this.shapes ?? this.findShapes());
    const reading = shapes?.match(bytes, 0);
    if (
      reading !== undefined &&
      shapes!.end === bytes.length &&
      (this.isConfirmed || reading.verdict === 'own')
    ) {
      const frame = new Frame(bytes, isBorrowed, reading, shapes!.values);
      if (!this.isConfirmed) this.confirm(reading.format);
      this.deliver(frame);
    } else {
      this.read(bytes, isBorrowed, false);
    }
  }

  private findShapes(): Shapes | undefined {
    const { format, framing } = this;
    if (format === undefined || framing === undefined) return undefined;
    return shapesFor(this.sink.owner, `${format.name} ${framing} ${this.settings.thinking}`);
  }

  private read(bytes: Uint8Array, isBorrowed: boolean, isUnterminated: boolean): void {
    const envelope = this.open(bytes);
    const verdict = this.judge(envelope);
    if (!this.isConfirmed && this.mustWait(verdict, envelope)) {
      this.unclaimed ??= [];
      if (this.unclaimed.push(copyBytes(bytes)) > MAX_UNCLAIMED_FRAMES) throw this.unknownFormat();
      return;
    }
    const full = readFrame(envelope, this.format ?? generic, verdict, this.options);
    const frame = new Frame(bytes, isBorrowed, full.reading, full.values);
    frame.isUnterminated = isUnterminated;
    const isClean = (text: string): boolean => this.sink.isClean(text);
    const withFindings = full.fixed.filter(({ text }) => !isClean(text));
    if (withFindings.length > 0) frame.fixed = withFindings;
    else if (!isUnterminated) this.shapes?.learn(bytes, full, isClean);
    this.deliver(frame);
  }

  /** Detects the format if need be, and throws on a frame of another. */
  private judge({ root, lines }: Envelope): Verdict {
    const frame = root?.type === 'array' ? root.children[0] : root;
    if (frame === undefined) return lines.some(({ field }) => field === 'other') ? 'alien' : 'none';
    const detected = this.format?.detects(frame) ? this.format : detectFormat(frame);
    if (detected !== undefined && this.format !== undefined && detected !== this.format) {
      throw new CommitHorizonError(
        'UNKNOWN_FORMAT',
        `Expected ${this.format.name}, but a frame is ${detected.name}; name that format, or use auto`,
      );
    }
    const format = detected ?? (this.format?.accepts?.(frame) ? this.format : undefined);
    if (format !== undefined && (frame === root || format.framings.includes('array'))) {
      if (!this.isConfirmed) this.confirm(format);
      return 'own';
    }
    if (isProviderError(frame)) return 'error';
    return this.format === undefined && frame === root && acceptsFrame(frame) ? 'none' : 'unclaimed';
  }

  private mustWait(verdict: Verdict, { lines }: Envelope): boolean {
    if (this.settings.unknown === 'scan') return false;
    if (verdict === 'alien') throw this.unknownFormat();
    const isPlainData = this.format === undefined && lines.some(({ field }) => field === 'data');
    return verdict === 'unclaimed' || isPlainData || this.unclaimed !== undefined;
  }

  private confirm(format: Format): void {
    const waiting = this.unclaimed ?? [];
    this.isConfirmed = true;
    this.unclaimed = undefined;
    this.format = format;
    this.framer.expect(format.framings);
    if (this.options.whole) return;
    this.shapes = this.findShapes();
    if (format.mayBeCumulative) this.gate = new CumulativeGate(this.settings.incremental, this.sink);
    for (const bytes of waiting) this.read(bytes, false, false);
  }

  private deliver(frame: Frame): void {
    if (this.gate === undefined) this.sink.accept(frame);
    else this.gate.accept(frame);
  }

  private unknownFormat(): CommitHorizonError {
    const what = this.options.whole ? 'body' : 'stream';
    const cause = this.format ? `not in the format ${this.format.name}` : 'in no format that auto knows';
    return new CommitHorizonError('UNKNOWN_FORMAT', `The ${what} is ${cause}`);
  }
}
