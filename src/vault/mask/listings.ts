// A tool may print one column with no header. Its call labels the first lines, and those tell what the rest are.

import { isDue, type Work } from '../../core/work.js';
import { digitsOf } from '../../detect/checksums/algorithms.js';
import type { PendingFinding } from '../../detect/findings.js';
import { isLabelledSecret } from '../../detect/secrets.js';
import { isStatusOrPath, linesOf, SAMPLE_LINES } from './result-lines.js';

const LEAST_FOUND_LINES = 3;
/** In a row. After more, the listing is over. */
const MAX_STRAY_LINES = 2;
const HEADING = /^(?:[a-z]+_)*(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)s?$/i;
const NUMBER = /^[\d ().+-]{7,}$/;

/** A finding that is a whole line, as several of the first lines are one of its entity. */
function sampleOf(findings: readonly PendingFinding[], text: string): PendingFinding | undefined {
  const first = findings.slice(0, SAMPLE_LINES);
  const whole: PendingFinding[] = [];
  let left = 2 * SAMPLE_LINES;
  for (const { span } of linesOf(text)) {
    if (left-- === 0) break;
    const found = first.find(({ start, end }) => start === span[0] && end === span[1]);
    if (found !== undefined && !found.placeholder) whole.push(found);
  }
  return whole.find(
    ({ entity }) => whole.filter((other) => other.entity === entity).length >= LEAST_FOUND_LINES,
  );
}

/** A result's findings, and the other lines of its listing. Secrets have no form, and numbers are about as long. */
export function* addingListed(findings: PendingFinding[], text: string): Work<PendingFinding[]> {
  const sample = findings.length < LEAST_FOUND_LINES ? undefined : sampleOf(findings, text);
  if (sample === undefined) return findings;
  const shown = text.slice(sample.start, sample.end);
  const isOfSecrets = isLabelledSecret(sample.entity);
  if (!isOfSecrets && !NUMBER.test(shown)) return findings;
  const { length } = digitsOf(shown);
  const isAlike = (value: string): boolean =>
    isOfSecrets || (NUMBER.test(value) && Math.abs(digitsOf(value).length - length) <= 2);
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
    if (isFree && !isHeading && !isStatusOrPath(value) && isAlike(value)) all.push({ ...sample, start, end });
    if (isDue(end - start)) yield;
  }
  return all.concat(findings.slice(next));
}
