// Text files in base64 that come at one place. They may be one file in pieces, so they wait for each other.

import { Buffer, isUtf8 } from 'node:buffer';
import { BASE64 } from '../../core/base64.js';
import type { Format } from '../../formats/table.js';
import type { Origin } from '../../json/document.js';
import type { Session } from '../../stream/session.js';
import { Channel, type ChannelInfo } from './channel.js';
import { decodeFile, type ValueScanner } from './values.js';

/** Each piece may have padding of its own, or be cut anywhere from one long text. */
const joinBase64 = (pieces: readonly string[]): string =>
  Buffer.concat(
    pieces
      .join('')
      .split(/(?<==)(?=[^=])/)
      .map((run) => Buffer.from(run, 'base64')),
  ).toString('base64');

/** Its text is the base64 as it came. */
export class FileChannel extends Channel {
  override isSide = true;
  private pieces: string[] = [];

  constructor(
    info: ChannelInfo,
    format: Format,
    private readonly mediaType: string,
    private readonly session: Session,
    private readonly values: ValueScanner,
  ) {
    super(info, format);
  }

  get isInValue(): boolean {
    return this.session.detector.underway(this.decode(joinBase64(this.pieces))).length > 0;
  }

  protected scan(text: string): void {
    this.pieces.push(text);
  }

  settle(isCut: boolean): void {
    const { pieces, values, mediaType } = this;
    const origin: Origin = { channel: this.label, counted: true, isUnknown: true };
    const joined = pieces.length > 1 ? joinBase64(pieces) : undefined;
    if (joined !== undefined && this.areOneFile(joined, isCut)) {
      // The edited file goes in the first piece, and the others are emptied.
      const edits = values.editFile(joined, mediaType, { ...origin, isCut }) ?? [];
      this.record(edits.map((edit) => ({ ...edit, start: this.judged, end: this.received })));
    } else {
      let base = this.judged;
      for (const [at, piece] of pieces.entries()) {
        const edits = values.editFileOrText(piece, mediaType, {
          ...origin,
          isCut: isCut && at === pieces.length - 1,
        });
        this.record(edits.map((edit) => ({ ...edit, start: base + edit.start, end: base + edit.end })));
        base += piece.length;
      }
    }
    this.pieces = [];
    this.advance(this.received);
    this.hasEnded = true;
  }

  cutOff(): void {
    this.pieces = [];
    this.dropHeld();
  }

  /** True if a piece cannot be decoded alone, or if joining them shows a value that no piece has. */
  private areOneFile(joined: string, isCut: boolean): boolean {
    const { pieces } = this;
    if (!pieces.every((piece) => BASE64.test(piece) && this.values.isClean(piece))) return false;
    if (pieces.slice(0, -1).some((piece) => piece.replace(/\s/g, '').length % 4 !== 0)) return true;
    const valuesIn = (text: string, mayBeCut: boolean): string[] =>
      this.session.detector.find(text, mayBeCut).map(({ start, end }) => text.slice(start, end));
    const parts = pieces.map((piece) => Buffer.from(piece, 'base64'));
    if (!parts.every(isUtf8) && isUtf8(Buffer.concat(parts))) return true;
    const own = parts.flatMap((part) => valuesIn(part.toString(), false));
    const known = new Set(own);
    const all = valuesIn(this.decode(joined), isCut);
    return all.length > own.length || all.some((value) => !known.has(value));
  }

  private decode(base64: string): string {
    return decodeFile(base64, this.mediaType).text;
  }
}
