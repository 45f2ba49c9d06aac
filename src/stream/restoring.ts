import type { Splice } from '../core/edits.js';
import type { Placeholder } from '../detect/placeholders.js';
import type { ChannelFinding } from '../detect/types.js';
import type { FindingSink } from './settings.js';
import type { StreamStats } from './types.js';

interface Counter {
  readonly stats: StreamStats;
  report: FindingSink;
}

/** What takes a placeholder's place, or undefined if it stays. A copy has no `counter`. */
export function resolvePlaceholder(
  placeholder: Placeholder,
  finding: ChannelFinding,
  counter: Counter | undefined,
): Omit<Splice, 'start' | 'end'> | undefined {
  const restoreAction = placeholder.restoreActionAt(finding);
  if (restoreAction === 'left') return undefined;
  if (restoreAction === 'withheld') {
    counter?.report(finding, placeholder.operator, placeholder.value);
  } else if (counter !== undefined) {
    const count = restoreAction === 'restored' ? 'restored' : 'unknownPlaceholders';
    counter.stats[count] = (counter.stats[count] ?? 0) + 1;
  }
  if (restoreAction === 'unknown') return undefined;
  const replacement = placeholder.write(restoreAction, finding);
  if (restoreAction !== 'restored') return { replacement };
  return { replacement, isNumber: placeholder.isNumberAt(finding), respell: placeholder.respeller() };
}
