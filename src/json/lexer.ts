// Follows JSON that arrives in pieces, one UTF-16 unit or byte at a time. It keeps no text and checks
// no grammar: it says what each unit is, and how deep it stands.

export const Token = {
  space: 0,
  open: 1,
  close: 2,
  comma: 3,
  colon: 4,
  /** Outside a string and no punctuation: a part of a number or a literal, if this is JSON. */
  scalar: 5,
  openQuote: 6,
  closeQuote: 7,
  /** A unit of a string's content, or the last of its escape. `unit` has it decoded. */
  text: 8,
  inEscape: 9,
  badEscape: 10,
} as const;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const AFTER_BACKSLASH = -1;

const OUTSIDE = new Uint8Array(128).fill(Token.scalar);
for (const [marks, token] of [
  [' \t\r\n', Token.space],
  ['{[', Token.open],
  ['}]', Token.close],
  [',', Token.comma],
  [':', Token.colon],
  ['"', Token.openQuote],
] as const) {
  for (const mark of marks) OUTSIDE[mark.charCodeAt(0)] = token;
}

export class JsonLexer {
  /** Objects and arrays that are open. */
  depth = 0;
  inString = false;
  unit = 0;
  /** Hex digits that the open escape still needs, or AFTER_BACKSLASH. */
  private escapeLeft = 0;

  step(code: number): number {
    if (this.inString) return this.escapeLeft === 0 ? this.stepInString(code) : this.stepInEscape(code);
    const token = code < 128 ? OUTSIDE[code]! : Token.scalar;
    if (token === Token.open) this.depth++;
    else if (token === Token.close) this.depth--;
    else if (token === Token.openQuote) this.inString = true;
    return token;
  }

  private stepInString(code: number): number {
    this.unit = code;
    if (code === QUOTE) {
      this.inString = false;
      return Token.closeQuote;
    }
    if (code !== BACKSLASH) return Token.text;
    this.escapeLeft = AFTER_BACKSLASH;
    return Token.inEscape;
  }

  private stepInEscape(code: number): number {
    const char = String.fromCharCode(code);
    if (this.escapeLeft !== AFTER_BACKSLASH) {
      this.unit = this.unit * 16 + Number.parseInt(char, 16);
      this.escapeLeft = Number.isNaN(this.unit) ? 0 : this.escapeLeft - 1;
    } else if (char === 'u') {
      this.unit = 0;
      this.escapeLeft = 4;
    } else {
      this.unit = '"\\/\b\f\n\r\t'.charCodeAt('"\\/bfnrt'.indexOf(char));
      this.escapeLeft = 0;
    }
    if (Number.isNaN(this.unit)) return Token.badEscape;
    return this.escapeLeft === 0 ? Token.text : Token.inEscape;
  }
}
