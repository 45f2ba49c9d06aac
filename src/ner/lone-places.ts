// Tells a public place that stands alone from one that is a part of an address or of a person's name.

import type { Finding } from '../detect/types.js';
import { isPublicPlace } from './public-places.js';

/** How far the text beside a place is read, in UTF-16 units. */
const REACH = 64;

const STREET = String.raw`(?:Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Place|Pl|Court|Ct|Square|Sq|Terrace|Crescent|Close|Gardens|Highway|Hwy|Parkway)\b\.?`;
const LEADING_STREET = '(?:rue|avenue|boulevard|via|viale|piazza|calle|avenida|plaza|rua)';
const HOUSE = String.raw`\b\d{1,5}[a-z]?`;
const WORD = String.raw`[\p{L}\d'’.-]+`;
/** Four digits are left out, since they are more often a year. */
const POSTCODE = String.raw`\b(?:\d{5,6}|\d{3}-\d{4}|\d{4} ?[A-Z]{2}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b`;
/** Between the parts of an address, on one line or several. */
const BREAK = String.raw`[,\s]{1,4}(?:in )?(?:\d{4,6} )?`;

const BEFORE = [
  new RegExp(`${HOUSE},? (?:${WORD} ){1,4}${STREET}(?: [NSEW]{1,2})?${BREAK}$`, 'iu'),
  new RegExp(`${HOUSE},? ${LEADING_STREET}(?: ${WORD}){0,4}${BREAK}$`, 'iu'),
  new RegExp(
    String.raw`(?:\b${LEADING_STREET}(?: ${WORD}){1,4},?|stra(?:ss|ß)e|str\.|weg|gasse|platz|straat|\b(?:apt|apartment|suite|flat|box)\.?) #?${HOUSE}${BREAK}$`,
    'iu',
  ),
  new RegExp(`${POSTCODE},? $`, 'u'),
  /\b(?:(?:mrs?|ms|miss|dr|prof)\.?|dear|my name is|(?:first|last|given|family|middle|full|sur)[ _-]?name"?:) "?$/i,
];
const AFTER = [
  new RegExp(`^,? (?:[A-Z]{2,3} (?:\\d{4}\\b|${POSTCODE})|${POSTCODE})`, 'u'),
  // In lower case it is a street only after a house number: "a Paris street" is none.
  new RegExp(`^ ${STREET}`, 'u'),
];
const ENDS_IN_HOUSE = new RegExp(`${HOUSE} $`, 'i');
const STARTS_WITH_STREET = new RegExp(`^ ${STREET}`, 'i');
const ADDRESS_GAP = new RegExp(`^(?: \\d{1,5}[a-z]?)?(?:${BREAK})?$`);

function hasPersonalContext({ start, end }: Finding, text: string): boolean {
  const [before, after] = [text.slice(Math.max(0, start - REACH), start), text.slice(end, end + REACH)];
  return (
    BEFORE.some((pattern) => pattern.test(before)) ||
    AFTER.some((pattern) => pattern.test(after)) ||
    (ENDS_IN_HOUSE.test(before) && STARTS_WITH_STREET.test(after))
  );
}

function touches(place: Finding, other: Finding, text: string): boolean {
  const gap = text.slice(Math.min(place.end, other.end), Math.max(place.start, other.start));
  return other.entity === 'PERSON' ? /^[ -]?$/.test(gap) : ADDRESS_GAP.test(gap);
}

export const namesPublicPlace = ({ entity, start, end }: Finding, text: string): boolean =>
  entity === 'LOCATION' && isPublicPlace(text.slice(start, end));

export function withoutLonePlaces(findings: readonly Finding[], text: string): Finding[] {
  const lone = new Set(
    findings.filter((found) => namesPublicPlace(found, text) && !hasPersonalContext(found, text)),
  );
  // A place that stays keeps its neighbour too, as the city of an address keeps its country.
  const staying = findings.filter((found) => !lone.has(found));
  for (const other of staying)
    for (const place of lone) if (touches(place, other, text) && lone.delete(place)) staying.push(place);
  return findings.filter((found) => !lone.has(found));
}
