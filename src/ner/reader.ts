// Turns a model's answers into the findings of one text. All offsets are UTF-16 units.

import type { JudgedSegment, Policy } from '../detect/findings.js';
import { Strength } from '../detect/operators.js';
import type { Source } from '../detect/sources.js';
import type { Finding } from '../detect/types.js';
import type { KnownNames } from './known-names.js';
import { namesPublicPlace, withoutLonePlaces } from './lone-places.js';
import { seenText } from './seen-text.js';
import { type Segment, Segmenter } from './segments.js';

/** Base64 and the like. */
const BLOB = /^[\w+/=-]{128,}$/;
/** No finding has a quote or a line break, so JSON and tables around it stay whole. */
const RUN = /[^"\s](?:[^"\r\n]*[^"\s])?/g;
/** A key such as `first_name` tells what a short value is. */
const WORDS_AS_KEY = /^[A-Za-z][\w -]{0,39}$/;

function runsOf({ entity, start, end, score }: Finding, text: string): Finding[] {
  return Array.from(text.slice(start, end).matchAll(RUN), ({ 0: run, index }) => ({
    entity,
    start: start + index,
    end: start + index + run.length,
    score,
  }));
}

/** A segment as the model reads it. */
type Seen = Omit<Segment, 'start'>;

const inSegment =
  ({ from, to }: Seen) =>
  ({ start, end }: Finding): boolean =>
    start < to && end > from;

/** Drops what the policy allows, and whatever lies inside that. */
function withoutAllowed(findings: Finding[], text: string, policy: Policy): Finding[] {
  const allowed = findings.filter((found) => policy.allows(text.slice(found.start, found.end), found.entity));
  return findings.filter(({ start, end }) => !allowed.some((each) => each.start <= start && each.end >= end));
}

function judge(
  segment: Seen,
  answer: readonly Finding[],
  policy: Policy,
  known: KnownNames,
  hasAllPlaces = false,
): Finding[] {
  const { text, from, to } = segment;
  const isSure = ({ score }: Finding): boolean => score >= policy.minScore;
  const runs = answer.filter(isSure).flatMap((found) => runsOf(found, text));
  const own = (hasAllPlaces ? runs : withoutLonePlaces(runs, text)).filter(inSegment(segment));
  for (const found of withoutAllowed(own, text, policy)) {
    // The city of an address is still no finding where it stands alone.
    if (policy.actionFor(found.entity).strength !== Strength.keep && !namesPublicPlace(found, text))
      known.add(text.slice(found.start, found.end), found.entity);
  }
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
      runsOf({ ...found, start: Math.max(from, found.start), end: Math.min(to, found.end) }, text),
    )
    .sort((a, b) => a.start - b.start);
}

interface Reading {
  /** The model's findings in a text. A scout's gives none, and has no `known`. */
  ask(text: string): readonly Finding[];
  known?: KnownNames;
  hasAllPlaces?: boolean;
}

export function openReader(
  { ask, known, hasAllPlaces }: Reading,
  policy: Policy,
  report: (segment: JudgedSegment) => void,
  label = '',
): Source {
  const take = (written: Segment): void => {
    const { text, offsets } = seenText(written.text);
    // An escape that the segment's edge cuts belongs to the text before that edge.
    const [from, to] = [offsets.toEdited(written.from, 'end'), offsets.toEdited(written.to, 'end')];
    const own = text.slice(from, to);
    const answer = /\p{L}/u.test(own) && !BLOB.test(own) ? ask(text) : [];
    const inWhole = (offset: number): number => Math.min(offset, written.to) - written.from + written.start;
    const findings = (
      known === undefined ? [] : judge({ text, from, to }, answer, policy, known, hasAllPlaces)
    ).map((found) => ({
      ...found,
      start: inWhole(offsets.toOriginal(found.start, 'start')),
      end: inWhole(offsets.toOriginal(found.end, 'start')),
    }));
    report({ start: written.start, end: inWhole(written.to), findings });
  };
  return new Segmenter(take, WORDS_AS_KEY.test(label) ? `${label}: ` : '');
}
