// The cells of rows that a tool has printed with no header: between pipes, tabs or commas, or as literals in brackets.

import type { Span } from './result-lines.js';

export interface Cell {
  span: Span;
  /** All items of a plain list are in the first. */
  column: number;
}

/** So many cells at the start show what the rows hold. They stand within so many UTF-16 units. */
const SAMPLE_CELLS = 96;
const REACH = 8192;
const MAX_LEAD = 256;

/** What a tool says before its output. */
const LEAD = /^(?:\s*\n|[A-Za-z][\w ]{0,40}:(?: [\w. ]{1,24})?\r?\n){0,6}/;
const IN_BRACKETS = /^\s*(?:<QuerySet |=> |[A-Za-z][\w [\]]{0,40}: )?(?:array\()?[[(]\s*[[('"\d]/;
const NOTHING = /^(?:nil|None|null|NULL|[Tt]rue|[Ff]alse)$/;
const LITERAL = /'[^'\n]{0,4096}'|"[^"\n]{0,4096}"|[\w.]+\(?|[[\](),]/g;
const DELIMITED = /^.*[|\t]/;
const COMMA_SEPARATED = /^(?:"[^"\n]*"|[^,\n]*),\S/;
const BETWEEN_BARS = /[^|\t\n]*/y;
const BETWEEN_COMMAS = /"[^"\n]{0,4096}"(?=,)|[^,\n]*/y;
const QUOTED = /^"[^"]*"$/;
const REST_OF_LINE = /.*/y;

function* literalsIn(text: string): Generator<Cell> {
  /** For each open bracket: that of a call such as `Decimal(` or `datetime(` is inside one cell. */
  const open: ('list' | 'row' | 'call')[] = [];
  let column = 0;
  for (const { 0: token, index } of text.matchAll(LITERAL)) {
    const inside = open.at(-1);
    if (token === ']' || token === ')') open.pop();
    else if (token === ',') column += Number(inside === 'row');
    else if (token.endsWith('(') && token.length > 1) open.push(inside === undefined ? 'list' : 'call');
    else if (token === '[' || token === '(') {
      open.push(inside === 'call' ? inside : token === '[' && inside === undefined ? 'list' : 'row');
      if (inside !== 'call') column = 0;
    } else if (inside !== undefined && (/^['"\d]/.test(token) || NOTHING.test(token))) {
      const quote = Number(token[0]! < '0');
      yield { span: [index + quote, index + token.length - quote], column };
    }
  }
}

/** A value may hold a delimiter, so the last of `width` cells has the rest of its line. */
function* delimitedIn(text: string, first: number, width: number, between: RegExp): Generator<Cell> {
  const isBordered = text.startsWith('| ', first);
  for (let start = first, column = 0; start < text.length; ) {
    if (column === 0 && isBordered && text[start] === '|') start++;
    const cell = column === width - 1 ? REST_OF_LINE : between;
    cell.lastIndex = start;
    const padded = cell.exec(text)![0];
    const value = (padded.endsWith(' |') ? padded.slice(0, -1) : padded).trim();
    const from = start + padded.length - padded.trimStart().length;
    const end = start + padded.length;
    const isLast = cell === REST_OF_LINE || end === text.length || text[end] === '\n';
    const isBorder = isBordered && isLast && value === '';
    const quote = Number(QUOTED.test(value));
    if (!isBorder && (column > 0 || !isLast))
      yield { span: [from + quote, from + value.length - quote], column };
    column = isLast ? 0 : column + 1;
    start = end + 1;
  }
}

export function cellsOf(text: string, width = Number.POSITIVE_INFINITY): Iterable<Cell> {
  const first = LEAD.exec(text.slice(0, MAX_LEAD))![0].length;
  const head = text.slice(first, REACH);
  if (IN_BRACKETS.test(head)) return literalsIn(text);
  if (DELIMITED.test(head)) return delimitedIn(text, first, width, BETWEEN_BARS);
  return COMMA_SEPARATED.test(head) ? delimitedIn(text, first, width, BETWEEN_COMMAS) : [];
}

/** The first cells, and how many columns they stand in. */
export function firstCells(text: string): { cells: Cell[]; width: number } {
  const cells: Cell[] = [];
  for (const cell of cellsOf(text.slice(0, REACH))) {
    // The reach may have cut it.
    if (cells.length === SAMPLE_CELLS || cell.span[1] >= REACH - 1) break;
    cells.push(cell);
  }
  return { cells, width: Math.max(-1, ...cells.map(({ column }) => column)) + 1 };
}
