// The reference's two readings of a text, by regular expressions that share nothing with the engine.
// It knows no JSON, tables, line prefixes or soft line breaks.
// A character is `{ seen, start, end }`, in UTF-16 units.

const FOLDED = { '\u00a0': ' ', '１': '1' };
const NAMED = { amp: '&', nbsp: '\u00a0', eacute: 'é', shy: '\u00ad', NewLine: '\n' };
const ESCAPE = String.raw`(?:\x1b|\\033|\\e|\\x1b|\\u001b|%(?:25)?1b|\^\[)`;
const isDigit = (character) => /^\p{Nd}$/u.test(character);

function see(character) {
  if (/^\p{DI}$/u.test(character)) return '';
  if (!isDigit(character)) return FOLDED[character] ?? character;
  let zero = character.codePointAt(0);
  while (isDigit(String.fromCodePoint(zero - 1))) zero--;
  return String((character.codePointAt(0) - zero) % 10);
}

const printable = (character) => (/^[\t\n\r\P{Cc}\x7f-\x9f]$/u.test(character) ? character : undefined);

function fromPercent(written) {
  try {
    return printable(decodeURIComponent(written));
  } catch {
    return undefined;
  }
}

const utf8 = (sign) => [0, 1, 2, 3].map((more) => `${sign}[\\dA-Fa-f]{2}(?:${sign}[\\dA-Fa-f]{2}){${more}}`);
const reference = (prefix) => [
  [`${prefix}#(\\d{1,8});`, (_, digits) => printable(String.fromCodePoint(Number(digits)))],
  [`${prefix}#x([\\da-f]{1,8});`, (_, hex) => printable(String.fromCodePoint(Number.parseInt(hex, 16)))],
  [`${prefix}(\\w+);`, (_, name) => NAMED[name]],
];

/** The first that gives a string applies. */
const MARKUP = [
  [`${ESCAPE}(?:\\[[0-?]*[mK]|\\(B)`, () => '\u200b'],
  [`${ESCAPE}(?:\\[[0-?]*[A-Za-z]|\\\\)`, () => ' '],
  ...utf8('%25').map((source) => [source, (written) => fromPercent(written.replaceAll('%25', '%'))]),
  ...utf8('%').map((source) => [source, fromPercent]),
  ...['=3D', '=[CD][\\dA-F]=[89AB][\\dA-F]'].map((source) => [
    `(?<!=)${source}`,
    (written) => fromPercent(written.replaceAll('=', '%')),
  ]),
  ...reference('&amp;'),
  ...reference('&'),
  ['\\\\([!-/:-@[-`{-~])', (_, mark) => mark],
].map(([source, decode]) => ({ form: new RegExp(source, 'y'), decode }));

/** What becomes of a value that starts inside the markup. */
function cutOf(text, start, end, seen) {
  if (text[start] === '=') return 'kept';
  if (text[start] === '\\' && end - start === 2) return 'widened';
  const startsNumber =
    /(?:^|[\s'"`])$/.test(text.slice(0, start).replace('\r', 'x')) && /^[\d１]/.test(text.slice(end));
  return text[start] === '%' && (/^[\dA-Za-z]$/.test(seen) || startsNumber) ? 'kept' : 'dropped';
}

function plainAt(text, start) {
  const written = String.fromCodePoint(text.codePointAt(start));
  return { seen: FOLDED[written] ?? written, start, end: start + written.length };
}

function seenAt(text, start) {
  // Markup is made of folded characters, and each of them is one unit.
  const folded = text.replace(/[\u00a0１]/g, (character) => FOLDED[character]);
  for (const { form, decode } of MARKUP) {
    form.lastIndex = start;
    const match = form.exec(folded);
    const decoded = match ? decode(...match) : undefined;
    if (decoded === undefined) continue;
    const end = start + match[0].length;
    return { seen: see(decoded), start, end, cut: cutOf(folded, start, end, decoded) };
  }
  const plain = plainAt(text, start);
  return { ...plain, seen: see(plain.seen) };
}

function read(text, characterAt) {
  const characters = [];
  for (let at = 0; at < text.length; at = characters.at(-1).end) characters.push(characterAt(text, at));
  return characters;
}

export const asWritten = (text) => read(text, plainAt);
/** Invisible text is a character whose `seen` is empty. */
export function asSeen(text) {
  const characters = read(text, seenAt);
  const escapes = characters.filter(({ start, cut }) => cut && text[start] === '=');
  for (const later of escapes.slice(1)) if (later.seen === '=') later.cut = 'dropped';
  return characters;
}

const isBlank = ({ seen, cut }) => seen === '' || (cut !== undefined && seen <= ' ');

/** The range without half of any markup and without blank markup at its ends, or undefined. */
export function fit(characters, range, keepsBlank) {
  const around = (offset) => characters.find(({ start, end, cut }) => cut && start < offset && offset < end);
  const [first, last] = [around(range.start), around(range.end)];
  if (first?.cut === 'dropped') return undefined;
  const start = first?.cut === 'widened' ? first.start : range.start;
  const end = last && last.cut !== 'kept' ? last.start : range.end;
  if (end <= range.start) return undefined;
  const covered = characters.filter((each) => each.end > start && each.start < end);
  const solid = covered.filter((each) => !isBlank(each));
  if (solid.length === 0 && !keepsBlank) return undefined;
  const kept = [solid, covered.filter(({ seen }) => seen !== ''), covered].find((list) => list.length > 0);
  return { start: Math.max(start, kept[0].start), end: Math.min(end, kept.at(-1).end) };
}
