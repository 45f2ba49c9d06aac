// Where a growing text stands in the JSON that it may hold. Masking and restoring both follow the masked
// text, so they agree on where a value is escaped.

import { JsonLexer, Token } from '../../json/lexer.js';
import { MAX_DEPTH } from '../../json/parser.js';

const OPEN_BRACE = 0x7b;
const LINE_FEED = 0x0a;
const SCALAR = /[\d+\-.Etruefalsn]/;
/** JSON inside strings is followed this many times over. */
const MAX_LAYERS = 8;
/** A shorter text is quicker read than searched. */
const SHORT_UNITS = 64;

/** Gives the first opening bracket from an offset, or else the last unit. The offsets must not go back. */
function bracketsOf(text: string): (from: number) => number {
  const last = text.length - 1;
  let [brace, square] = [-1, -1];
  return (from) => {
    if (brace < from) brace = Math.min(text.indexOf('{', from) >>> 0, last);
    if (square < from) square = Math.min(text.indexOf('[', from) >>> 0, last);
    return Math.min(brace, square);
  };
}

export class JsonPosition {
  /** The UTF-16 offset after the opening quote of the string that is open, if that is a value. Otherwise -1. */
  valueStart = -1;
  /** UTF-16 units that it has followed. */
  offset = 0;
  /** Undefined outside JSON. */
  private lexer: JsonLexer | undefined = undefined;
  /** For each open bracket, whether it is an object's. */
  private levels: boolean[] = [];
  private expectsValue = false;
  /** Follows the decoded text of the open string, from its first bracket. */
  private inner: JsonPosition | undefined = undefined;

  constructor(private readonly layer = 1) {}

  get inString(): boolean {
    return this.lexer?.inString === true;
  }

  /** How many strings are open, one inside the other. */
  get depth(): number {
    return this.inString ? 1 + (this.inner?.depth ?? 0) : 0;
  }

  /** A value may start here. */
  get isAtValue(): boolean {
    return this.lexer !== undefined && this.expectsValue;
  }

  get isIdle(): boolean {
    return this.lexer === undefined;
  }

  follow(text: string, from = 0, to = text.length): void {
    const base = this.offset - from;
    this.offset += to - from;
    const nextBracket = to - from > SHORT_UNITS ? bracketsOf(text.slice(0, to)) : undefined;
    for (let at = from; at < to; at++) {
      if (this.lexer === undefined && nextBracket !== undefined) at = nextBracket(at);
      const code = text.charCodeAt(at);
      if (this.lexer !== undefined || (code | 0x20) === OPEN_BRACE) this.take(code, base + at);
    }
  }

  private take(code: number, offset: number): void {
    if (this.lexer === undefined) {
      if ((code | 0x20) !== OPEN_BRACE) return;
      this.lexer = new JsonLexer();
      this.levels = [];
    }
    if (this.step(this.lexer, code, offset)) return;
    this.lexer = this.inner = undefined;
    this.valueStart = -1;
  }

  /** False if the JSON ends here, or turns out to be none. */
  private step(lexer: JsonLexer, code: number, offset: number): boolean {
    const { inString } = lexer;
    const token = lexer.step(code);
    if (token === Token.closeQuote) {
      this.valueStart = -1;
      this.inner = undefined;
    } else if (token === Token.text) {
      if ((lexer.unit | 0x20) === OPEN_BRACE && this.layer < MAX_LAYERS)
        this.inner ??= new JsonPosition(this.layer + 1);
      this.inner?.take(lexer.unit, offset);
    }
    if (inString) return code !== LINE_FEED;
    if (token === Token.space) return true;
    const { levels } = this;
    if (token === Token.openQuote && this.expectsValue) this.valueStart = offset + 1;
    else if (token === Token.open) levels.push(code === OPEN_BRACE);
    else if (token === Token.close) levels.pop();
    this.expectsValue =
      token === Token.colon || ((token === Token.open || token === Token.comma) && !levels.at(-1));
    if (token === Token.scalar) return SCALAR.test(String.fromCharCode(code));
    return levels.length > 0 && levels.length <= MAX_DEPTH;
  }
}
