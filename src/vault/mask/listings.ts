// A tool may print columns with no header. Its call labels the first lines, and those tell what the rest are.

import { firstAfter } from '../../core/offsets.js';
import { isDue, type Work } from '../../core/work.js';
import { digitsOf } from '../../detect/checksums/algorithms.js';
import type { PendingFinding } from '../../detect/findings.js';
import { isLabelledSecret } from '../../detect/secrets.js';
import { type Cell, cellsOf, firstCells } from './result-cells.js';
import { isStatusOrPath, linesOf, SAMPLE_LINES, type Span } from './result-lines.js';

const LEAST_FOUND_LINES = 3;
/** In a row. After more, the listing is over. */
const MAX_STRAY_LINES = 2;
const HEADING = /^(?:[a-z]+_)*(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)s?$/i;
const NUMBER = /^[\d ().+-]{7,}$/;

const commonAmong = (
  found: readonly PendingFinding[],
  least = LEAST_FOUND_LINES,
): PendingFinding | undefined =>
  found.find(({ entity }) => found.filter((other) => other.entity === entity).length >= least);

/** The finding that is all of a span, unless that is a placeholder. */
function findingAt(findings: readonly PendingFinding[], [start, end]: Span): PendingFinding | undefined {
  const found = findings[firstAfter(findings, start, 'end')];
  return found?.start === start && found.end === end && !found.placeholder ? found : undefined;
}

/** A finding that is a whole line, as several of the first lines are one of its entity. */
function sampleOf(findings: readonly PendingFinding[], text: string): PendingFinding | undefined {
  const first = findings.slice(0, SAMPLE_LINES);
  const whole: PendingFinding[] = [];
  let left = 2 * SAMPLE_LINES;
  for (const { span } of linesOf(text)) {
    if (left-- === 0) break;
    const found = findingAt(first, span);
    if (found !== undefined) whole.push(found);
  }
  return commonAmong(whole);
}

/** Secrets have no form, and numbers are about as long. Undefined if its form alone would show another like it. */
function likenessTo(
  { entity, start, end }: PendingFinding,
  text: string,
): ((value: string) => boolean) | undefined {
  if (isLabelledSecret(entity)) return (value) => !isStatusOrPath(value);
  const shown = text.slice(start, end);
  if (!NUMBER.test(shown)) return undefined;
  const { length } = digitsOf(shown);
  return (value) => NUMBER.test(value) && Math.abs(digitsOf(value).length - length) <= 2;
}

/** A result's findings, and the other values of its listing. */
export function* addingListed(findings: PendingFinding[], text: string): Work<PendingFinding[]> {
  if (findings.length === 0) return findings;
  return yield* addingLines(yield* addingCells(findings, text), text);
}

/** A finding that is a whole cell, as several of the column's first values are. Under a header, each has its label. */
function sampleAmong(
  cells: readonly Cell[],
  findings: readonly PendingFinding[],
  text: string,
): PendingFinding | undefined {
  const values = cells.filter(({ span }) => !isStatusOrPath(text.slice(...span))).slice(0, SAMPLE_LINES);
  if (values.length === 0 || HEADING.test(text.slice(...values[0]!.span))) return undefined;
  const whole = values.flatMap(({ span }) => findingAt(findings, span) ?? []);
  return commonAmong(whole, Math.min(LEAST_FOUND_LINES, values.length));
}

function* addingCells(findings: PendingFinding[], text: string): Work<PendingFinding[]> {
  const { cells, width } = firstCells(text);
  const columns = Array.from({ length: width }, (_, at) => {
    const sample = sampleAmong(
      cells.filter(({ column }) => column === at),
      findings,
      text,
    );
    const isAlike = sample && likenessTo(sample, text);
    return isAlike && { sample, isAlike, strays: 0 };
  });
  if (columns.every((column) => column === undefined)) return findings;
  const all: PendingFinding[] = [];
  let next = 0;
  for (const cell of cellsOf(text, width)) {
    const [start, end] = cell.span;
    const column = columns[cell.column];
    if (isDue(end - start)) yield;
    if (column === undefined || column.strays > MAX_STRAY_LINES) continue;
    const value = text.slice(start, end);
    const isText = /\s/.test(value) && !NUMBER.test(value);
    column.strays = isText ? column.strays + 1 : 0;
    while (next < findings.length && findings[next]!.start < end) all.push(findings[next++]!);
    const isFree = start < end && !isText && (all.at(-1)?.end ?? 0) <= start;
    if (isFree && column.isAlike(value)) all.push({ ...column.sample, start, end });
  }
  return all.concat(findings.slice(next));
}

function* addingLines(findings: PendingFinding[], text: string): Work<PendingFinding[]> {
  const sample = findings.length < LEAST_FOUND_LINES ? undefined : sampleOf(findings, text);
  const isAlike = sample && likenessTo(sample, text);
  if (sample === undefined || isAlike === undefined) return findings;
  const all: PendingFinding[] = [];
  let next = 0;
  let textLines = 0;
  for (const { value, span, isText } of linesOf(text)) {
    const [start, end] = span;
    textLines = isText && start > sample.start ? textLines + 1 : 0;
    if (textLines > MAX_STRAY_LINES) break;
    while (next < findings.length && findings[next]!.start < end) all.push(findings[next++]!);
    const isFree = value !== undefined && (all.at(-1)?.end ?? 0) <= start;
    const isHeading = isFree && start < sample.start && HEADING.test(value);
    if (isFree && !isHeading && isAlike(value)) all.push({ ...sample, start, end });
    if (isDue(end - start)) yield;
  }
  return all.concat(findings.slice(next));
}
