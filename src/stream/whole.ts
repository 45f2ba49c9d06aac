import type { Detector } from '../recognizers/detector.js';
import { replacementFor, Strength } from '../recognizers/operators.js';
import type { ChannelFinding } from '../recognizers/types.js';
import type { Edit } from './types.js';

/** The edits for a complete text. Throws on a blocking finding. */
export function editValue(
  detector: Detector,
  text: string,
  channel: string,
  report: ((finding: ChannelFinding) => void) | undefined,
): Edit[] {
  const edits: Edit[] = [];
  for (const { entity, start, end, score, action, jsonPlace } of detector.find(text)) {
    const finding = { entity, channel, start, end, score };
    report?.(finding);
    if (action.strength === Strength.keep) continue;
    const replacement = replacementFor(action, text.slice(start, end), finding, jsonPlace);
    edits.push({ channel, start, end, entity, replacement });
  }
  return edits;
}

/** Writes sorted edits into `text`, which starts at `offset` in their channel. */
export function applyEdits(text: string, offset: number, edits: readonly Edit[]): string {
  let result = '';
  let copied = 0;
  for (const { start, end, replacement } of edits) {
    result += text.slice(copied, start - offset) + replacement;
    copied = end - offset;
  }
  return result + text.slice(copied);
}
