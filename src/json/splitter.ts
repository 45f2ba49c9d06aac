// Cuts a long JSON document into short ones, at the commas of its lists. Each piece is wrapped in the
// brackets and keys that stand around it, so it reads as it does in its place.

import { Buffer } from 'node:buffer';
import { CommitHorizonError } from '../core/errors.js';
import { JsonLexer, Token } from './lexer.js';
import { MAX_DEPTH } from './parser.js';

const OPEN_BRACKET = 0x5b;
/** A longer key is no context. */
const MAX_KEY_BYTES = 256;

export interface Piece {
  /** A JSON document. */
  bytes: Buffer;
  /** The bytes of it that were added. */
  opening: Buffer;
  closing: Buffer;
  /** The comma that followed it, if any. */
  separator: string;
}

export class JsonSplitter {
  /** Of the piece that is not complete. */
  keptBytes = 0;
  private kept: Uint8Array[] = [];
  private readonly lexer = new JsonLexer();
  /** For each open object its latest key, as Latin-1 with its quotes; undefined for a list. */
  private readonly keys: (string | undefined)[] = [];
  private isAtKey = false;
  private opening: Buffer = Buffer.alloc(0);

  constructor(private readonly pieceBytes: number) {}

  push(chunk: Uint8Array): Piece[] {
    const { lexer, keys } = this;
    const pieces: Piece[] = [];
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const token = lexer.step(chunk[at]!);
      if (this.isAtKey) this.readKey(token, chunk[at]!);
      if (token === Token.open) {
        this.isAtKey = chunk[at] !== OPEN_BRACKET;
        if (keys.push(this.isAtKey ? '' : undefined) > MAX_DEPTH) {
          throw new CommitHorizonError('LIMIT_EXCEEDED', `JSON is nested more than ${MAX_DEPTH} levels deep`);
        }
      } else if (token === Token.close) {
        keys.pop();
      } else if (token === Token.comma && keys.length > 0) {
        this.isAtKey = keys[keys.length - 1] !== undefined;
        if (this.isAtKey) keys[keys.length - 1] = '';
        if (this.isAtKey || this.keptBytes + at - from < this.pieceBytes) continue;
        this.kept.push(chunk.subarray(from, at));
        pieces.push(this.take(','));
        from = at + 1;
      }
    }
    this.kept.push(chunk.subarray(from));
    this.keptBytes += chunk.length - from;
    return pieces;
  }

  /** A document that is cut off gives a piece that does not parse. */
  end(): Piece {
    this.keys.length = 0;
    return this.take('');
  }

  private readKey(token: number, byte: number): void {
    const { keys } = this;
    const last = keys.length - 1;
    this.isAtKey = token !== Token.closeQuote && token !== Token.close;
    if (token !== Token.space && keys[last]!.length <= MAX_KEY_BYTES) keys[last] += String.fromCharCode(byte);
  }

  private take(separator: string): Piece {
    const { keys, opening } = this;
    const closing = Buffer.from(
      keys
        .map((key) => (key === undefined ? ']' : '}'))
        .reverse()
        .join(''),
    );
    const bytes = Buffer.concat([opening, ...this.kept, closing]);
    const reopen = (key: string | undefined): string =>
      key === undefined ? '[' : `{${key.length > MAX_KEY_BYTES ? '""' : key}:`;
    this.opening = Buffer.from(keys.map(reopen).join(''), 'latin1');
    this.kept = [];
    this.keptBytes = 0;
    return { bytes, opening, closing, separator };
  }
}
