// How a tool may echo a value: in a URL, in HTML, in JSON from Python or Go, or as bare digits.

const GROUPED_NUMBER = /^\+?(?:[ ().-]*\d){9,}$/;
const HTML_ESCAPES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
};

export const unicodeEscape = (unit: string): string =>
  `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

const componentOf = (value: string): string => encodeURIComponent(value.replace(/\p{Surrogate}/gu, '\ufffd'));

/** Also the marks that would end a Markdown link or a quoted string. */
export const percentEncoded = (value: string): string =>
  componentOf(value).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** The value itself is the first. Each spells a character alone, and is new only for a value with one of its `marks`. */
const ECHOES: readonly { marks?: RegExp; spell(value: string): string }[] = [
  { spell: (value) => value },
  { marks: /[^\w.!~*'()-]/, spell: componentOf },
  { marks: /[!'()*]/, spell: percentEncoded },
  { marks: /[&<>"]/, spell: (value) => value.replace(/[&<>"]/g, (mark) => HTML_ESCAPES[mark]!) },
  { marks: /[\x80-\uffff]/, spell: (value) => value.replace(/[\x80-\uffff]/g, unicodeEscape) },
  { marks: /[&<>]/, spell: (value) => value.replace(/[&<>]/g, unicodeEscape) },
  { marks: /[ ().+-]/, spell: (value) => value.replace(/\D/g, '') },
];
const BARE_DIGITS = 1 << 6;
const NOT_ASCII = 128;
/** In UTF-16 units: the most that one ASCII character becomes. */
const MAX_SPELLING_LENGTH = 6;

export const echoOf = (value: string, echo: number): string => ECHOES[echo]!.spell(value);

let echoesByUnit: Uint8Array | undefined;

/** The echoes that a value has, as a bit for each. */
export function echoesOf(value: string): number {
  echoesByUnit ??= Uint8Array.from({ length: NOT_ASCII + 1 }, (_, unit) =>
    ECHOES.reduce(
      (bits, { marks }, echo) => (marks?.test(String.fromCharCode(unit)) ? bits | (1 << echo) : bits),
      0,
    ),
  );
  let echoes = 1;
  for (let at = 0; at < value.length; at++)
    echoes |= echoesByUnit[Math.min(value.charCodeAt(at), NOT_ASCII)]!;
  return echoes & BARE_DIGITS && !GROUPED_NUMBER.test(value) ? echoes & ~BARE_DIGITS : echoes;
}

/** By echo, in rows of eight: how many units an ASCII character becomes, and those. */
const spellings: Uint8Array[] = [];

function spellingsFor(echo: number): Uint8Array {
  const rows = new Uint8Array(NOT_ASCII * 8);
  for (let unit = 0; unit < NOT_ASCII; unit++) {
    const spelled = Buffer.from(echoOf(String.fromCharCode(unit), echo));
    rows.set([spelled.length, ...spelled], unit * 8);
  }
  return rows;
}

const shortUnits = new Uint16Array(4096);

/** An echo's UTF-16 units, with no string made for a short one in ASCII. They last until any echo is spelled next. */
export class SpelledEcho {
  units = shortUnits;
  length = 0;

  constructor(value: string, echo: number) {
    if (value.length * MAX_SPELLING_LENGTH <= shortUnits.length && this.spellAscii(value, echo)) return;
    const text = echoOf(value, echo);
    this.length = text.length;
    if (text.length > shortUnits.length) this.units = new Uint16Array(text.length);
    for (let at = 0; at < text.length; at++) this.units[at] = text.charCodeAt(at);
  }

  private spellAscii(value: string, echo: number): boolean {
    spellings[echo] ??= spellingsFor(echo);
    const rows = spellings[echo];
    let length = 0;
    for (let at = 0; at < value.length; at++) {
      const unit = value.charCodeAt(at);
      if (unit >= NOT_ASCII) return false;
      const row = unit * 8;
      for (let from = row + 1, to = row + rows[row]!; from <= to; from++) shortUnits[length++] = rows[from]!;
    }
    this.length = length;
    return true;
  }
}
