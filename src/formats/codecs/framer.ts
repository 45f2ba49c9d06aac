import { Buffer } from 'node:buffer';
import { asBuffer } from '../../core/decode.js';
import { CommitHorizonError } from '../../core/errors.js';
import { JsonLexer, Token } from '../../json/lexer.js';
import { type Codec, eventStream, jsonArray, ndjson, sse } from './codec.js';
import { frameLength, hasPrelude, mayStartMessage, PRELUDE_BYTES } from './event-stream.js';

export const INCOMPLETE = -1;

const LF = 0x0a;
const CR = 0x0d;
const LESS_THAN = 0x3c;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const COMMA = 0x2c;
const LINE_BREAKS = [LF, CR];
/** A quote and a backslash too. */
const STRING_MARKS = [0x22, 0x5c, LF];
const TEXT_START = /[{[<:deir\s\xef]/;

/** Spaces and the bytes of a byte order mark, which say nothing about the kind of frame. */
const isFiller = (byte: number): boolean =>
  byte === 0x20 || byte === 0x09 || byte === 0xef || byte === 0xbb || byte === 0xbf;

/** After each 512 bytes that are read one by one, a search skips what cannot end a frame, as in an image. */
const isSearchDue = (at: number, from: number): boolean => ((at - from) & 511) === 511;
const SEARCH_BYTES = 64 * 1024;

/** The offset before the first of the marks from `at` on, or the last that was searched. */
function lastBefore(marks: readonly number[], chunk: Uint8Array, at: number): number {
  let run = asBuffer(chunk.subarray(at, at + SEARCH_BYTES));
  for (const mark of marks) {
    const found = run.indexOf(mark);
    if (found >= 0) run = run.subarray(0, found);
  }
  return at + run.length - 1;
}

export function htmlPage(): CommitHorizonError {
  return new CommitHorizonError('UNKNOWN_FORMAT', 'The response is HTML or XML, probably an error page');
}

/**
 * Finds where frames end, reading each byte once wherever the chunks end. Frames cover every byte:
 * an array's punctuation belongs to the element after it, and a stray blank line is a frame.
 */
export class Framer {
  /** Bytes of an incomplete frame that earlier chunks left. */
  keptBytes = 0;
  /** The length that the latest binary frame says it has, in bytes. 0 until its prelude has come. */
  declaredBytes = 0;
  private kept: Buffer | undefined = undefined;
  private state: 'start' | 'event' | 'object' | 'line' = 'start';
  private lexer: JsonLexer | undefined = undefined;
  private hasElements = false;
  private lineIsEmpty = false;
  private afterCr = false;
  private usesCrLf = false;
  private usesBareCr = false;
  private awaitsLf = false;

  constructor(
    /** The framings that the format can have. One that it cannot have is read as SSE. */
    private expected: readonly Codec[],
    /** Unless the transport gives it, the stream's first significant byte sets it. */
    public codec: Codec | undefined = undefined,
  ) {}

  /** What frames are read and written with. Blank lines before the first significant byte fit any codec. */
  get codecSoFar(): Codec {
    return this.codec ?? sse;
  }

  /** Takes the codec of a first frame that was read by its shape. */
  adopt(codec: Codec): void {
    this.codec = codec;
    this.hasElements = true;
  }

  /** Narrows the framings once the format is known. */
  expect(codecs: readonly Codec[]): void {
    this.expected = codecs;
    if (this.codec === ndjson && !codecs.includes(ndjson)) this.codec = sse;
  }

  /** The offset after the frame that is open at `at`, or INCOMPLETE. */
  findEnd(chunk: Uint8Array, at: number): number {
    if (this.codec?.isDelimited) return chunk.length;
    if (this.codec === undefined && this.keptBytes === 0 && this.startsBinary(chunk[at]!))
      this.codec = eventStream;
    if (this.codec === eventStream) return this.scanMessage(chunk, at);
    const end = this.state === 'start' ? this.scanStart(chunk, at) : this.scanRest(chunk, at);
    if (end !== INCOMPLETE) this.state = 'start';
    return end;
  }

  keep(bytes: Uint8Array): void {
    const size = this.keptBytes + bytes.length;
    if (this.kept === undefined || size > this.kept.length) {
      const grown = Buffer.allocUnsafe(Math.max(size * 2, 512));
      this.kept?.copy(grown, 0, 0, this.keptBytes);
      this.kept = grown;
    }
    this.kept.set(bytes, this.keptBytes);
    this.keptBytes = size;
  }

  takeKept(): Uint8Array {
    const frame = this.kept?.subarray(0, this.keptBytes) ?? new Uint8Array(0);
    this.kept = undefined;
    this.keptBytes = 0;
    return frame;
  }

  /** A format with binary frames may get another's by mistake, or an error as JSON or a page. */
  private startsBinary(byte: number): boolean {
    return (
      mayStartMessage(byte) ||
      (this.expected[0] === eventStream && !TEXT_START.test(String.fromCharCode(byte)))
    );
  }

  private scanMessage(chunk: Uint8Array, at: number): number {
    const { keptBytes } = this;
    if (keptBytes < PRELUDE_BYTES) {
      this.declaredBytes = 0;
      const preludeEnd = at + PRELUDE_BYTES - keptBytes;
      if (preludeEnd > chunk.length) return INCOMPLETE;
      const joined =
        keptBytes > 0 && Buffer.concat([this.kept!.subarray(0, keptBytes), chunk.subarray(at, preludeEnd)]);
      if (!this.hasElements) this.checkOpening(joined || chunk.subarray(at));
      this.declaredBytes = joined ? frameLength(joined) : frameLength(chunk, at);
    }
    const end = at + this.declaredBytes - keptBytes;
    return end > chunk.length ? INCOMPLETE : end;
  }

  private checkOpening(prelude: Uint8Array): void {
    this.hasElements = true;
    if (this.expected[0] === eventStream || hasPrelude(prelude)) return;
    this.codec = undefined;
    throw new CommitHorizonError('UNKNOWN_FORMAT', 'The stream is not UTF-8 text, and no AWS event stream');
  }

  private scanStart(chunk: Uint8Array, from: number): number {
    for (let at = from; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (isFiller(byte)) continue;
      if (byte === LF || byte === CR) {
        if (this.codec === jsonArray) continue;
        return at + 1;
      }
      if (this.codec === undefined) {
        this.codec = this.choose(byte);
        if (this.codec === jsonArray) continue;
      }
      if (this.codec === jsonArray && byte !== OPEN_BRACE) {
        if (byte === COMMA) continue;
        if (byte === CLOSE_BRACKET) return at + 1;
        if (this.hasElements)
          throw new CommitHorizonError(
            'MALFORMED_FRAME',
            'The JSON array holds something other than objects',
          );
        // The bracket opened a line of text, such as a warning before the first event.
        this.codec = sse;
      }
      this.hasElements = true;
      // A provider's error may be a bare object, on several lines, in a stream of another framing.
      const isLine = this.codec === ndjson && this.expected.length === 1;
      this.state = isLine ? 'line' : byte === OPEN_BRACE ? 'object' : 'event';
      if (this.state === 'event' && this.codec === ndjson) this.state = 'line';
      return this.scanRest(chunk, at);
    }
    return INCOMPLETE;
  }

  private choose(first: number): Codec {
    if (first === LESS_THAN) throw htmlPage();
    if (first === OPEN_BRACKET) return jsonArray;
    return first === OPEN_BRACE && this.expected.includes(ndjson) ? ndjson : sse;
  }

  private scanRest(chunk: Uint8Array, from: number): number {
    if (this.state === 'event') return this.scanEvent(chunk, from);
    if (this.state === 'object') return this.scanObject(chunk, from);
    return this.scanLine(chunk, from);
  }

  private scanLine(chunk: Uint8Array, from: number): number {
    for (let at = from; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (this.awaitsLf) {
        this.awaitsLf = false;
        this.usesBareCr = byte !== LF;
        return this.usesBareCr ? at : at + 1;
      }
      if (byte === LF || (byte === CR && this.usesBareCr)) return at + 1;
      this.awaitsLf = byte === CR;
      if (!this.awaitsLf && isSearchDue(at, from)) at = lastBefore(LINE_BREAKS, chunk, at + 1);
    }
    return INCOMPLETE;
  }

  private scanEvent(chunk: Uint8Array, from: number): number {
    for (let at = from; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (this.awaitsLf) {
        this.awaitsLf = false;
        return byte === LF ? at + 1 : at;
      }
      if (byte === LF && this.afterCr) {
        this.afterCr = false;
        this.usesCrLf = true;
      } else if (byte !== LF && byte !== CR) {
        this.lineIsEmpty = this.afterCr = false;
        if (isSearchDue(at, from)) at = lastBefore(LINE_BREAKS, chunk, at + 1);
      } else if (!this.lineIsEmpty) {
        this.lineIsEmpty = true;
        this.afterCr = byte === CR;
        this.usesCrLf = false;
      } else {
        this.lineIsEmpty = this.afterCr = false;
        // Only a stream that ends its lines with CRLF is made to wait for the LF.
        this.awaitsLf = byte === CR && this.usesCrLf;
        if (!this.awaitsLf) return at + 1;
      }
    }
    return INCOMPLETE;
  }

  private scanObject(chunk: Uint8Array, from: number): number {
    const lexer = this.lexer ?? new JsonLexer();
    this.lexer = lexer;
    for (let at = from; at < chunk.length; at++) {
      // No string holds a line break: the frame is broken, and waiting would only hide that.
      if (lexer.inString && chunk[at] === LF) return at + 1;
      const token = lexer.step(chunk[at]!);
      if (token === Token.text && isSearchDue(at, from)) at = lastBefore(STRING_MARKS, chunk, at + 1);
      if (token !== Token.close || lexer.depth > 0) continue;
      if (this.codec === jsonArray) return at + 1;
      this.state = 'line';
      return this.scanRest(chunk, at);
    }
    return INCOMPLETE;
  }
}
