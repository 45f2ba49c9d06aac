// A value of several lines has what stood before each of them: line numbers, a diff's marks, or indentation.

import { lineOf } from './surroundings.js';

/** As `cat -n`, `grep -n` and agents' tools for reading files write it. */
const LINE_NUMBER = /^(?:[^\s:]+?[:-](?=\d+[:-])|L)? *\d+(?:\t|→| ?[|│:] ?|-)/;
const MARKS = /^[\s>#*+/-]*$/;

export const withoutLineNumber = (line: string): string => line.replace(LINE_NUMBER, '');

const eachLater = (text: string, change: (line: string) => string): string =>
  text
    .split('\n')
    .map((line, at) => (at === 0 ? line : change(line)))
    .join('\n');

/** A hyphen after digits may be a part of the value, so one line alone shows nothing. */
function withoutLineNumbers(text: string, lead: string): string {
  const later = text.split('\n').slice(1);
  const isNumbered =
    later.every((line) => LINE_NUMBER.test(line)) && (later.length > 1 || LINE_NUMBER.test(lead));
  return isNumbered ? eachLater(text, withoutLineNumber) : text;
}

export function bareLines(written: string, before: string): string {
  if (!written.includes('\n')) return written;
  const lead = lineOf(before);
  const text = withoutLineNumbers(written, lead);
  // A line of base64 may start with a mark, so a key's last line says what the prefix is.
  const prefix = /\n(.*)-{4}[- ]END .*$/.exec(text)?.[1] ?? /^[\s>#*+/-]*/.exec(withoutLineNumber(lead))![0];
  const bare = eachLater(text, (line) =>
    line.startsWith(prefix) ? line.slice(prefix.length) : line.trim() === prefix.trim() ? '' : line,
  );
  // Source code has each line in quotes.
  return bare.replace(/["'][ ,+]{0,4}(\r?\n)(?:[ \t+]*["'])?/g, '$1').replace(/\n[ \t]+/g, '\n');
}

const prefixed = (text: string, prefix: string): string => text.replaceAll('\n', `\n${prefix}`);

/** The mark of a patch's line. */
const patchMarkAt = (before: string): string => /(?:^|\n)[-+ @*].*\n([-+])(?!-).*$/.exec(before)?.[1] ?? '';

/** The lines as they were written after `lead`, if `before` ends as that did. Marks before it go on each line. */
export function linesAsWritten(written: string, lead: string, before: string): string | undefined {
  const line = lineOf(before);
  if (line === lead) return written;
  const text = withoutLineNumbers(written, lead);
  const bareLead = text === written ? lead : withoutLineNumber(lead);
  if (!line.endsWith(bareLead)) return undefined;
  const added = line.slice(0, line.length - bareLead.length);
  if (bareLead.trim() === '') return added === '' ? text : undefined;
  return prefixed(text, MARKS.test(added) ? added : patchMarkAt(before));
}

/** Bare lines, each with the marks or the indentation of the first. */
export function linesAfter(before: string, bare: string, isInTool: boolean): string {
  const line = lineOf(before);
  const patchMark = isInTool ? patchMarkAt(before) : '';
  if (!MARKS.test(line)) return prefixed(bare, patchMark);
  return prefixed(bare, patchMark === '' ? line.replace(/^( *)[-*] $/, '$1  ') : line);
}
