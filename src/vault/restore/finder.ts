// Follows one text, reports its placeholders, and says how much may still become one.

import type { Source, Starts } from '../../detect/sources.js';
import type { Entries, Entry } from '../entries.js';
import { CODE_LENGTH } from '../placeholder.js';
import { mayBeNumber } from '../places/json-types.js';
import { depthAt, type Surroundings, urlPartAt } from '../places/surroundings.js';
import { type ContainedCodes, type ForeignNames, looksRandom } from './foreign.js';
import type { Issued, Reading } from './issued.js';
import { isDigit, isLetter, isUpperCase, MORE, wordEnd } from './reading.js';
import { Trail } from './trail.js';

const CODE_HERE = new RegExp(`_[a-zA-Z\\d]{${CODE_LENGTH}}`, 'y');
const MAX_DOMAIN_LENGTH = 255;
const DOMAIN = /^@[a-z\d-]+(?:\.[a-z\d-]+)+/i;
const OPEN_DOMAIN = /^(?:@[a-z\d.-]*)?$/i;
const QUOTE = 0x22;
const ZERO = 0x30;
const UNDERSCORE = 0x5f;
const BACKSLASH = 0x5c;
const OPEN_PARENTHESIS = 0x28;
const CAPITAL = 1 << 27;
const OPENER = 1 << 28;
/** By ASCII code. A letter has the bit that `Issued.firsts` gives it. */
const KINDS = Int32Array.from({ length: 128 }, (_, code) => {
  if (isLetter(code)) return (1 << (code & 31)) | (isUpperCase(code) ? CAPITAL : 0);
  return '{[<('.includes(String.fromCharCode(code)) ? OPENER : 0;
});

/** Most marks are before a space or a short word, which this tells sooner than a call to a pattern would. */
function mayStartCode(text: string, start: number): boolean {
  for (let at = start; at < start + CODE_LENGTH - 1; at++) {
    const code = at < text.length ? text.charCodeAt(at) : 0;
    if (code < ZERO || code === UNDERSCORE) return false;
  }
  return true;
}

/** False if the text has no placeholder in the form in which they are issued. */
export function hasCode(text: string, entries: Entries): boolean {
  for (let at = text.indexOf('_'); at >= 0; at = text.indexOf('_', at + 1)) {
    if (!mayStartCode(text, at + 1)) continue;
    CODE_HERE.lastIndex = at;
    if (!CODE_HERE.test(text)) continue;
    const code = text.slice(at + 1, CODE_HERE.lastIndex);
    const lower = code.toLowerCase();
    const isAfterName = code === lower && /[A-Z\d\\]/.test(text[at - 1] ?? '');
    if (isAfterName || entries.get(lower)) return true;
  }
  return false;
}

/** What a vault can tell in a text. */
export interface Lexicon {
  issued: Issued;
  foreign: ForeignNames;
  contained: ContainedCodes;
}

/** Offsets are UTF-16 units of the text. */
export interface Found {
  start: number;
  end: number;
  name: string;
  /** Undefined if the vault did not issue it. */
  entry: Entry | undefined;
  /** No vault knows it, and the request did not have it. Only set where such ones are held. */
  isInvented: boolean;
  /** It is all of a JSON string that may become a number, and its range has the quotes. */
  isQuoted: boolean;
  isInImageUrl: boolean;
  surroundings: Surroundings;
}

/** Of a request, only the ranges count. In a response, `invented` holds those that no vault knows too. */
export type Looking = 'request' | 'issued' | 'invented';

const NOWHERE: Surroundings = { before: '', after: '', depth: 0 };

export class PlaceholderFinder implements Source {
  horizon = 0;
  private scanned = 0;
  /** What stands before this offset has left, or is a placeholder's. */
  private settled = 0;
  /** The end of the text, from where a placeholder may start. The trail has all before it. */
  #open = '';
  /** The two units before that. */
  private previous = 0;
  private beforePrevious = 0;
  /** In the text that is being read: how much of it the trail has. */
  private trailed = 0;
  private hasOpener = false;
  private readonly trail: Trail | undefined;

  constructor(
    private readonly lexicon: Lexicon,
    private readonly looking: Looking,
    private readonly onFound: (found: Found) => void,
  ) {
    this.trail = looking === 'request' ? undefined : new Trail();
  }

  push(text: string): boolean {
    return !this.read(text, false) && this.horizon === this.scanned;
  }

  get starts(): Starts | undefined {
    return this.#open === '' && this.horizon === this.scanned ? this.lexicon.issued.starts : undefined;
  }

  /** Judges what it holds, and then a last text, as they stand. */
  settle(text = ''): void {
    this.read(text, true);
    this.settled = this.scanned;
  }

  /** True if it has found one. */
  private read(added: string, isAtEnd: boolean): boolean {
    const text = this.#open === '' ? added : this.#open + added;
    const { issued } = this.lexicon;
    const { firsts } = issued;
    const wanted = firsts | CAPITAL | OPENER;
    const { length } = text;
    this.scanned += added.length;
    this.trailed = 0;
    this.hasOpener = false;
    let held = length;
    let open = length;
    let hasFound = false;
    for (let at = 0; at < length; at++) {
      const code = text.charCodeAt(at);
      const kind = code < 128 ? KINDS[code]! : 0;
      if ((kind & wanted) === 0) continue;
      const before = at === 0 ? this.previous : text.charCodeAt(at - 1);
      if (kind === OPENER) {
        this.hasOpener ||= code !== OPEN_PARENTHESIS || isLetter(before);
        continue;
      }
      const isCapital = isUpperCase(code);
      // In lower case it must start a word, or the end of most words would be held.
      if (!isCapital && isLetter(before) && !this.followsEscape(text, at)) continue;
      const mayBeIssued = (kind & firsts) !== 0;
      const reading = mayBeIssued ? issued.readAt(text, at, isAtEnd) : undefined;
      let end = typeof reading === 'object' ? this.takeIssued(text, at, reading, isAtEnd) : reading;
      if (end === undefined && isCapital && !isUpperCase(before) && !isDigit(before)) {
        end = this.takeForeign(text, at, isAtEnd);
        if (end === MORE && this.looking !== 'invented') {
          open = Math.min(open, at);
          continue;
        }
      }
      if (end === undefined) continue;
      if (end === MORE) {
        held = at;
        break;
      }
      hasFound = true;
      open = length;
      at = end - 1;
    }
    open = Math.min(open, held);
    this.trailTo(text, open);
    if (open > 0) {
      this.beforePrevious = open > 1 ? text.charCodeAt(open - 2) : this.previous;
      this.previous = text.charCodeAt(open - 1);
    }
    this.#open = open === length ? '' : text.slice(open);
    const live = this.scanned - length + held;
    const waitsAtQuote =
      !isAtEnd && this.previous === QUOTE && issued.entries.hasNumbers && this.mayOpenNumber(live);
    this.horizon = waitsAtQuote ? live - 1 : live;
    return hasFound;
  }

  /** The letter of a written-out line break is no part of the word after it. */
  private followsEscape(text: string, at: number): boolean {
    return (at > 1 ? text.charCodeAt(at - 2) : at === 1 ? this.previous : this.beforePrevious) === BACKSLASH;
  }

  private mayOpenNumber(offset: number): boolean {
    return offset > this.settled && offset === this.trail?.json.valueStart;
  }

  private trailTo(text: string, index: number): void {
    if (index <= this.trailed) return;
    this.trail?.append(
      index - this.trailed === text.length ? text : text.slice(this.trailed, index),
      this.hasOpener,
    );
    this.trailed = index;
  }

  /** Reports it, and returns its end. */
  private takeIssued(text: string, start: number, reading: Reading, isAtEnd: boolean): number | typeof MORE {
    const { entry } = reading;
    let { end } = reading;
    const offset = this.scanned - text.length + start;
    if (this.trail === undefined) return this.report(text, start, end, { name: entry.name, entry });
    const code = text.slice(start, end).split(/[_-]/).at(-1)!;
    if (code !== entry.code && this.lexicon.contained.has(code))
      return this.report(text, start, end, { name: entry.name });
    this.trailTo(text, start);
    const mayBeQuoted = mayBeNumber(entry) && this.mayOpenNumber(offset);
    if (end === text.length && !isAtEnd && (mayBeQuoted || entry.writings !== undefined)) return MORE;
    if (this.mayGetDomain(entry, this.trail)) {
      const rest = text.slice(end, end + MAX_DOMAIN_LENGTH);
      if (!isAtEnd && rest.length < MAX_DOMAIN_LENGTH && OPEN_DOMAIN.test(rest)) return MORE;
      end += DOMAIN.exec(rest)?.[0].length ?? 0;
    }
    return this.report(text, start, end, {
      name: entry.name,
      entry,
      isQuoted: mayBeQuoted && text[end] === '"',
    });
  }

  /** A schema's `format: email` makes a model add one. An address that is a login has a host after it by right. */
  private mayGetDomain({ name, writings }: Entry, trail: Trail): boolean {
    if (name !== 'EMAIL_ADDRESS') return false;
    const part = urlPartAt(trail.before);
    const hadOne = writings?.some(({ places }) => places.some(([, after]) => after === '@'));
    return !hadOne && part !== 'user' && part !== 'password';
  }

  private takeForeign(text: string, start: number, isAtEnd: boolean): number | typeof MORE | undefined {
    const reading = this.lexicon.foreign.readAt(text, start);
    if (reading === undefined || reading === MORE) return isAtEnd ? undefined : reading;
    const { end, name, code } = reading;
    const { issued, contained } = this.lexicon;
    const own = issued.entries.get(code)?.name;
    // What stands before an issued one may spell a longer name with it.
    if (own !== undefined && name.endsWith(own)) return undefined;
    if (this.looking === 'request') contained.add(code);
    if (this.looking !== 'invented') return this.report(text, start, end, { name });
    if (!looksRandom(code)) return undefined;
    if (contained.has(code)) return this.report(text, start, end, { name });
    if (end === text.length && !isAtEnd) return MORE;
    return wordEnd(text, end, 1) > end
      ? undefined
      : this.report(text, start, end, { name, isInvented: true });
  }

  private report(
    text: string,
    start: number,
    end: number,
    { name, entry, isInvented = false, isQuoted = false }: Partial<Found> & { name: string },
  ): number {
    const { trail } = this;
    const base = this.scanned - text.length;
    const quote = Number(isQuoted);
    this.trailTo(text, start);
    const surroundings =
      trail === undefined
        ? NOWHERE
        : { before: trail.before, after: text[end] ?? '', depth: depthAt(trail.before, trail.json.depth) };
    const isInImageUrl = trail?.isInImageUrl === true;
    this.settled = base + end;
    this.onFound({
      start: base + start - quote,
      end: base + end + quote,
      name,
      entry,
      isInvented,
      isQuoted,
      isInImageUrl,
      surroundings,
    });
    return end;
  }
}
