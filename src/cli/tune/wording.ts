// The sentences and table that the terminal and the page share.
import { plural } from '../statistics.js';
import { BYTES_PER_TOKEN } from './replay.js';
import type { Report, SetCost } from './report.js';

export const COLUMNS = [
  'Recognizer',
  'Span',
  'Hold mean',
  'Hold p99',
  'Hold max',
  'Frames delayed',
  'ms mean',
  'ms p99',
  'Findings',
];

export const WHOLE_SET = 'Whole set';

export function cells(report: Report, label: string, cost: SetCost): string[] {
  const { maxSpan, holdBytes, framesDelayed, delayMs, findings } = cost;
  return [
    label,
    String(maxSpan),
    holdBytes.mean.toFixed(2),
    String(holdBytes.p99),
    String(holdBytes.max),
    `${((framesDelayed / (report.textFrames || 1)) * 100).toFixed(1)}%`,
    delayMs.mean.toFixed(1),
    delayMs.p99.toFixed(0),
    String(findings),
  ];
}

export function introduction({ recordings, textFrames, horizon, tokensPerSecond }: Report): string[] {
  return [
    `${plural(recordings.length, 'recording')}, ${plural(textFrames, 'frame')} with text, ${horizon} horizon.`,
    `Span and hold are in bytes. ms is a frame's wait at ${tokensPerSecond} tokens a second, ${BYTES_PER_TOKEN} bytes a token.`,
  ];
}

function budgetAdvice({ budget, recognizers, set, requests }: Report): string[] {
  if (!budget) return [];
  const { bytes, statistic, drop, keep, entities, result } = budget;
  const goal = `a ${statistic} hold of ${plural(bytes, 'byte')}`;
  if (drop.length === 0) return [`The whole set fits ${goal}.`];
  if (keep.length === 0) return [`No recognizer fits ${goal}.`];
  const lostOf = (finders: readonly { entity: string; findings: number }[] = []): string =>
    finders
      .filter(({ entity, findings }) => findings > 0 && drop.includes(entity))
      .map(({ entity, findings }) => `${entity} (${findings})`)
      .join(', ');
  const [lost, unmasked] = [lostOf(recognizers), lostOf(requests?.recognizers)];
  return [
    `To fit ${goal}, drop ${drop.join(', ')}.`,
    `The ${statistic} hold falls from ${set.holdBytes[statistic]} to ${result.holdBytes[statistic]}.`,
    ...(lost ? [`These findings would pass unredacted: ${lost}.`] : []),
    ...(unmasked ? [`These would reach the provider in requests: ${unmasked}.`] : []),
    `Use: --entities ${entities.join(',')}`,
  ];
}

export function requestRemarks({ requests }: Report): string[] {
  if (requests === undefined) return [];
  const { files, findings, maskMs } = requests;
  return [
    `${plural(files.length, 'request')}, with ${plural(findings, 'finding')}. Masking one takes ${maskMs.mean.toFixed(2)} ms on average and ${maskMs.max.toFixed(2)} ms at most.`,
  ];
}

/** Paragraphs, as lists of lines. */
export function remarks(report: Report): string[][] {
  const { toolFrames, set } = report;
  return [
    toolFrames > 0
      ? [
          `Not in the table: ${plural(toolFrames, 'frame')} of tool calls, which wait ${set.toolDelayMs.mean.toFixed(0)} ms on average and ${set.toolDelayMs.max.toFixed(0)} ms at most.`,
        ]
      : [],
    set.overflows > 0 ? [`The hold passed maxHoldBytes ${plural(set.overflows, 'time')}.`] : [],
    budgetAdvice(report),
  ].filter((lines) => lines.length > 0);
}
