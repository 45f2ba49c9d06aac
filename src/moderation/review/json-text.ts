import { JsonLexer, Token } from '../../json/lexer.js';

const NUMBER_START = /^-?\d*\.?\d*(?:(?<=\d)[eE][-+]?\d*)?$/;
const MAX_NUMBER_LENGTH = 64;
const LITERALS = ['true', 'false', 'null'];

const mayBeScalar = (word: string): boolean =>
  word.length <= MAX_NUMBER_LENGTH &&
  (NUMBER_START.test(word) || LITERALS.some((literal) => literal.startsWith(word)));

/**
 * Turns JSON, piece by piece, into what a classifier should read: its decoded keys and values, one a
 * line. Only punctuation is ever dropped, and from the first sign that it is not JSON, nothing is.
 */
export class JsonText {
  private state: 'start' | 'json' | 'prose' = 'start';
  private readonly lexer = new JsonLexer();
  /** An unfinished escape in a string, or the number or literal so far. */
  private partial = '';
  private isLineOpen = false;

  /** The text is JSON if it opens with one of `openers`. */
  constructor(private readonly openers: string) {}

  static decode(json: string): string {
    const decoder = new JsonText('{["');
    return decoder.push(json) + decoder.flush();
  }

  get isJson(): boolean {
    return this.state === 'json';
  }

  push(piece: string): string {
    let text = '';
    let at = 0;
    for (; at < piece.length && this.state !== 'prose'; at++) text += this.read(piece[at]!);
    return at === 0 ? piece : text + piece.slice(at);
  }

  /** An escape that the text ended in, as it stands. */
  flush(): string {
    if (!this.isJson || !this.lexer.inString) return '';
    const rest = this.partial;
    this.partial = '';
    return rest;
  }

  private read(char: string): string {
    if (this.state === 'start' && char.trim() !== '')
      this.state = this.openers.includes(char) ? 'json' : 'prose';
    if (!this.isJson) return char;
    const token = this.lexer.step(char.charCodeAt(0));
    const isKept = token === Token.scalar || token === Token.inEscape || token === Token.badEscape;
    const wasLineOpen = this.isLineOpen;
    this.isLineOpen = isKept || token === Token.text;
    this.partial = isKept ? this.partial + char : '';
    if (token === Token.badEscape || (token === Token.scalar && !mayBeScalar(this.partial)))
      this.state = 'prose';
    if (token === Token.text) return String.fromCharCode(this.lexer.unit);
    if (token === Token.scalar) return char;
    if (token === Token.badEscape) return this.partial;
    return wasLineOpen && !this.isLineOpen ? '\n' : '';
  }
}
