// The cells of rows that a tool has printed with no header: between pipes or tabs, or as literals in brackets.

import type { Span } from './result-lines.js';

export interface Cell {
  span: Span;
  /** All items of a plain list are in the first. */
  column: number;
}

/** So many cells at the start show what the rows hold. They stand within so many UTF-16 units. */
const SAMPLE_CELLS = 96;
const REACH = 8192;

const IN_BRACKETS = /^\s*(?:<QuerySet |=> |Out\[\d+\]: )?(?:array\()?[[(]\s*[[('"\d]/;
const LITERAL = /'[^'\n]{0,4096}'|"[^"\n]{0,4096}"|[\w.]+\(?|[[\](),]/g;
const DELIMITED = /^.*[|\t]/;
const BETWEEN_DELIMITERS = /[^|\t\n]*/y;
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
    } else if (inside !== undefined && /^['"\d]/.test(token)) {
      const quote = Number(token[0]! < '0');
      yield { span: [index + quote, index + token.length - quote], column };
    }
  }
}

/** A value may hold a delimiter, so the last of `width` cells has the rest of its line. */
function* delimitedIn(text: string, width: number): Generator<Cell> {
  for (let start = 0, column = 0; start < text.length; ) {
    const hasBorder = column === 0 && text[start] === '|' && text[start + 1] === ' ';
    if (hasBorder) start++;
    const cell = column === width - 1 ? REST_OF_LINE : BETWEEN_DELIMITERS;
    cell.lastIndex = start;
    const padded = cell.exec(text)![0];
    const value = (padded.endsWith(' |') ? padded.slice(0, -1) : padded).trim();
    const from = start + padded.length - padded.trimStart().length;
    const end = start + padded.length;
    const isLast = text[end] !== '|' && text[end] !== '\t';
    if (value !== '' && (column > 0 || !isLast)) yield { span: [from, from + value.length], column };
    column = isLast ? 0 : column + 1;
    start = end + 1;
  }
}

export function cellsOf(text: string, width = Number.POSITIVE_INFINITY): Iterable<Cell> {
  const head = text.slice(0, REACH);
  if (IN_BRACKETS.test(head)) return literalsIn(text);
  return DELIMITED.test(head.trimStart()) ? delimitedIn(text, width) : [];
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
