// Where a request had a value, and what takes its placeholder's place in a response: what was written, in the same
// surroundings, and elsewhere the decoded value, encoded for the place.

import { detached } from '../../core/detached.js';
import { escapeJson } from '../../core/offsets.js';
import { decodeJsonString } from '../../detect/operators.js';
import type { FindingPlace } from '../../detect/types.js';
import { encodedFor, percentDecoded } from './encodings.js';
import { linesAfter, linesAsWritten, withoutLineNumber } from './lines.js';
import { insideString, lineOf, type Surroundings, urlPartAt } from './surroundings.js';

/** One way in which a request wrote a value, and where. Both lists have the latest last. */
export interface Writing {
  /** Unless it is the entry's value. */
  text?: string;
  depth: number;
  /** The end of the line before it, and the character after it. */
  places: [lead: string, after: string][];
}

export interface WrittenValue {
  value: string;
  /** Inside a JSON string, with its escapes. */
  spelling?: string | undefined;
  /** Without the encoding of the text that had it first, if there was one. */
  decoded?: string | undefined;
  /** Undefined for a value that is the same in every place. */
  writings?: Writing[] | undefined;
}

const MAX_WRITINGS = 6;
const MAX_PLACES = 32;
/** In UTF-16 units: of a line that is kept, and of two lines' ends that show them to be one place. */
export const MAX_LEAD_LENGTH = 64;
const TELLING_LENGTH = 12;
/** The same in every place. */
export const NEEDS_NO_ENCODING = /^[\w.-]*$/;
/** An argument that quotes a file, though it may have nothing but the placeholder. */
const EDIT_ARGUMENT = /\.(?:old|new)_?(?:str|string|text)$/i;

/** False if the value had the text in that form already. */
export function notePlace(
  writings: Writing[],
  value: string,
  text: string,
  { before, after, depth }: Surroundings,
): boolean {
  let writing = writings.find((each) => each.depth === depth && (each.text ?? value) === text);
  const isNew = writing === undefined;
  if (writing === undefined) {
    writing = { ...(text !== value && { text: detached(text) }), depth, places: [] };
    if (writings.push(writing) > MAX_WRITINGS) writings.shift();
  }
  const lead = detached(lineOf(before.slice(-MAX_LEAD_LENGTH)));
  const { places } = writing;
  if (
    !places.some((place) => place[0] === lead && place[1] === after) &&
    places.push([lead, after]) > MAX_PLACES
  )
    places.shift();
  return isNew;
}

/** Without what a tool or a patch puts before a file's line. */
const contentOf = (lead: string): string => withoutLineNumber(lead).replace(/^[-+]?\s*/, '');

/** Zero if they are not the same place. */
function likeness([lead, after]: [string, string], here: Surroundings, isInTool: boolean): number {
  const line = lineOf(here.before.slice(-MAX_LEAD_LENGTH));
  const endsAlike = after === here.after;
  // A tool's argument that starts with the placeholder is seldom a part of a file.
  if (here.before === '' && isInTool)
    return Number(endsAlike && (contentOf(lead) === '' ? /[^ ]/ : /[^\s.,;"]/).test(after));
  if (here.before === '') return lead === '' && (after === '') === (here.after === '') ? MAX_LEAD_LENGTH : 0;
  if (line === lead) return MAX_LEAD_LENGTH + 1 + Number(endsAlike);
  const [was, is] = [contentOf(lead), contentOf(line)];
  let shared = 0;
  while (shared < was.length && was.at(-1 - shared) === is.at(-1 - shared)) shared++;
  const isCut = shared === is.length && shared > 0 && /\w/.test(is);
  return was === is || isCut || shared >= TELLING_LENGTH ? shared + 1 : 0;
}

/** What the request had in these surroundings, among the writings that `fits` accepts. */
export function writtenAt(
  { writings = [], value }: WrittenValue,
  here: Surroundings,
  isInTool: boolean,
  fits: (depth: number) => boolean,
): string | undefined {
  let best: string | undefined;
  let bestScore = 1;
  for (const { text = value, depth, places } of writings) {
    if (!fits(depth)) continue;
    for (const place of places) {
      const lines = text.includes('\n') ? linesAsWritten(text, place[0], here.before) : text;
      if (lines === undefined) continue;
      const alike = Math.max(likeness(place, here, isInTool), Number(lines !== text));
      const score = alike === 0 ? 0 : 2 * alike + Number(depth === here.depth);
      if (score >= bestScore) [best, bestScore] = [lines, score];
    }
  }
  return best;
}

/** After the quote or tag that it had, a value keeps the escapes without which it would break out of that. */
function writtenInQuotes(
  { writings = [], value, decoded = value }: WrittenValue,
  before: string,
): string | undefined {
  const opener = before.at(-1) ?? '';
  if (!/["'>]/.test(opener) || !(opener === '>' ? /[<&]/ : /[\n"'\\&]/).test(decoded)) return undefined;
  const writing = writings.findLast(
    ({ text = value, places }) => !text.includes('\n') && places.some(([lead]) => lead.endsWith(opener)),
  );
  return writing && (writing.text ?? value);
}

/** With the escapes that the request chose, if it had that text in JSON. */
function escapedAsBefore({ writings = [], value, spelling }: WrittenValue, text: string): string {
  if (text === value && spelling !== undefined) return spelling;
  const spellings = writings.filter(({ depth }) => depth > 0).map((writing) => writing.text ?? value);
  return spellings.findLast((each) => each !== text && decodeJsonString(each) === text) ?? escapeJson(text);
}

export function restoredAt(entry: WrittenValue, here: Surroundings, place: FindingPlace): string {
  const { value, decoded = value, writings } = entry;
  const isInTool = place.tool !== undefined;
  const written = writtenAt(entry, here, isInTool, (depth) => depth >= here.depth);
  if (written !== undefined) return written;
  if (here.depth > 0) return escapedAsBefore(entry, restoredAt(entry, insideString(here), place));
  // It needs no encoding, or was saved by a release that did not note whether it had one.
  if (writings === undefined) return value;
  const part = urlPartAt(here.before);
  if (part !== undefined)
    return value !== decoded && percentDecoded(value) === decoded ? value : encodedFor(part, decoded);
  if (here.before === '' && EDIT_ARGUMENT.test(place.path ?? '')) {
    const text = writings.findLast(({ depth }) => depth < 2)?.text ?? value;
    if (!text.includes('\n')) return text;
  }
  const quoted = isInTool ? writtenInQuotes(entry, here.before) : undefined;
  return quoted ?? (decoded.includes('\n') ? linesAfter(here.before, decoded, isInTool) : decoded);
}
