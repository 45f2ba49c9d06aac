// Turns a model's answers into the findings of one text. All offsets are UTF-16 units.

import type { Policy } from '../recognizers/findings.js';
import type { JudgedSegment, NameReader } from '../recognizers/names.js';
import { Strength } from '../recognizers/operators.js';
import type { Finding } from '../recognizers/types.js';
import type { KnownNames } from './known-names.js';
import { type Segment, Segmenter } from './segments.js';

/** Base64 and the like. */
const BLOB = /^[\w+/=-]{128,}$/;
const ESCAPE = /\\[nrt"\\]/g;
/** No finding has a quote or a line break, so JSON and tables around it stay whole. */
const RUN = /[^"\s](?:[^"\r\n]*[^"\s])?/g;
const REST_OF_ESCAPED_WORD = /(?:\\u[\da-fA-F]{4}[A-Za-z]*)*/y;

/** In JSON text, "\nAna" would be read as a word that starts with an n. Keeps the offsets. */
const withoutEscapes = (text: string): string =>
  text.replace(ESCAPE, (written) => (written === '\\"' ? '" ' : written === '\\n' ? '\n ' : '  '));

function runsOf(found: Finding, text: string): Finding[] {
  const start = /^\\u[\da-fA-F]{4}/.test(text.slice(found.start - 1, found.start + 5))
    ? found.start - 1
    : found.start;
  REST_OF_ESCAPED_WORD.lastIndex = found.end;
  const end = found.end + REST_OF_ESCAPED_WORD.exec(text)![0].length;
  return Array.from(text.slice(start, end).matchAll(RUN), ({ 0: run, index }) => ({
    entity: found.entity,
    start: start + index,
    end: start + index + run.length,
    score: found.score,
  }));
}

const inSegment =
  ({ from, to }: Segment) =>
  ({ start, end }: Finding): boolean =>
    start < to && end > from;

/** Drops what the policy allows, and whatever lies inside that. */
function withoutAllowed(findings: Finding[], text: string, policy: Policy): Finding[] {
  const allowed = findings.filter((found) => policy.allows(text.slice(found.start, found.end), found.entity));
  return findings.filter(({ start, end }) => !allowed.some((each) => each.start <= start && each.end >= end));
}

function judge(segment: Segment, answer: readonly Finding[], policy: Policy, known: KnownNames): Finding[] {
  const { text, from, to, start } = segment;
  const isSure = ({ score }: Finding): boolean => score >= policy.minScore;
  const own = answer
    .filter(isSure)
    .flatMap((found) => runsOf(found, text))
    .filter(inSegment(segment));
  for (const { entity, start, end } of withoutAllowed(own, text, policy))
    if (policy.actionFor(entity).strength !== Strength.keep) known.add(text.slice(start, end), entity);
  const again = known
    .findIn(text)
    .filter(inSegment(segment))
    .filter(
      (found) =>
        !own.some(
          (each) => each.entity === found.entity && each.start === found.start && each.end === found.end,
        ),
    );
  return withoutAllowed([...own, ...again], text, policy)
    .flatMap((found) =>
      runsOf(
        { ...found, start: Math.max(from, found.start), end: Math.min(to, found.end) },
        text.slice(0, to),
      ),
    )
    .filter((found) => found.start >= from)
    .map((found) => ({ ...found, start: found.start + start - from, end: found.end + start - from }))
    .sort((a, b) => a.start - b.start);
}

/** `ask` gives the model's findings in a text. A scout's gives none, and has no `known`. */
export function openReader(
  ask: (text: string) => readonly Finding[],
  known: KnownNames | undefined,
  policy: Policy,
  report: (segment: JudgedSegment) => void,
): NameReader {
  return new Segmenter((written) => {
    const segment = { ...written, text: withoutEscapes(written.text) };
    const { text, from, to, start } = segment;
    const own = text.slice(from, to);
    const answer = /\p{L}/u.test(own) && !BLOB.test(own) ? ask(text) : [];
    const findings = known === undefined ? [] : judge(segment, answer, policy, known);
    report({ start, end: start + own.length, findings });
  });
}
