import { statSync, writeFileSync } from 'node:fs';
import { systemReason } from '../../core/errors.js';
import { type Command, choiceFlag, numberFlag, usageError } from '../command.js';
import { print, table, withProgress } from '../output.js';
import { readTraffic } from '../recording.js';
import { configFromFlags, FORMAT_FLAG, formatFromFlags, SCANNER_FLAGS } from '../scanner-flags.js';
import { WIRE_FLAGS, wireOptionsFromFlags } from '../wire-flags.js';
import { renderPage } from './page.js';
import { buildReport, type Report, STATISTICS, Subsets } from './report.js';
import { buildTimeline } from './timeline.js';
import { COLUMNS, cells, introduction, remarks, requestRemarks, WHOLE_SET } from './wording.js';

const DEFAULT_TOKENS_PER_SECOND = 50;

function renderText(report: Report): string {
  const rows = report.recognizers.map((cost) => cells(report, cost.entity, cost));
  const figures = table([COLUMNS, ...rows, cells(report, WHOLE_SET, report.set)]);
  const masked = report.requests?.recognizers.map(({ entity, findings }) => [entity, String(findings)]) ?? [];
  const paragraphs = [
    ...(report.recordings.length > 0 ? [introduction(report), [figures], ...remarks(report)] : []),
    requestRemarks(report),
    masked.length > 0 ? [table([['Recognizer', 'Findings in requests'], ...masked])] : [],
  ];
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

/** `tune --html *.sse` would otherwise write the page over the first recording. */
function checkPagePath(path: string): void {
  if (/\.html?$/i.test(path) || !statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  throw usageError(`--html would overwrite ${path}. Give it a name that ends in .html.`);
}

function writePage(path: string, page: string): void {
  try {
    writeFileSync(path, page);
  } catch (error) {
    throw new Error(`Cannot write ${path}: ${systemReason(error)}.`);
  }
}

export const command: Command = {
  operands: 'FILE...',
  details:
    'Replays recorded streams, one response a file, with each recognizer alone and with the whole set.\nIn saved requests, it counts what each one masks. A folder stands for the files in it.',
  flags: {
    ...SCANNER_FLAGS,
    format: FORMAT_FLAG,
    ...WIRE_FLAGS,
    rate: {
      value: 'N',
      about: `Tokens a second, to turn delay into time (default ${DEFAULT_TOKENS_PER_SECOND})`,
    },
    budget: { value: 'BYTES', about: 'Say which recognizers to drop to hold no more than this' },
    by: { value: 'NAME', about: 'The hold that the budget limits: max (default), p99 or mean' },
    json: { about: 'Print JSON' },
    html: { value: 'FILE', about: 'Also write a page with a chart and a frame-by-frame view' },
  },
  examples: [
    'commit-horizon tune recordings/*.sse',
    'commit-horizon tune recordings/*.sse --budget 16 --by p99',
    'commit-horizon tune answer.txt --format text --config pii.yaml --html report.html',
  ],

  async run(flags, paths) {
    const tokensPerSecond = numberFlag(flags, 'rate', 0.1) ?? DEFAULT_TOKENS_PER_SECOND;
    const bytes = numberFlag(flags, 'budget', 0);
    const statistic = choiceFlag(flags, 'by', STATISTICS);
    if (statistic && bytes === undefined) throw usageError('--by needs --budget.');
    if (flags.html) checkPagePath(flags.html);
    const budget = bytes === undefined ? undefined : { bytes, statistic: statistic ?? 'max' };
    const config = configFromFlags(flags, ['proxy', 'operators']);
    const format = formatFromFlags(flags, config);
    const options = wireOptionsFromFlags(flags, config);
    const subsets = new Subsets(config.scanner);

    const report = await withProgress(async (progress) => {
      const traffic = await readTraffic(paths, format, subsets.whole, progress, options);
      const { recordings } = traffic;
      if (recordings.length === 0 && (budget || flags.html))
        throw usageError(
          `${budget ? '--budget' : '--html'} needs a recorded stream. Requests hold no text back.`,
        );
      const report = buildReport(subsets, traffic, { tokensPerSecond, budget }, progress);
      if (flags.html) {
        const timelines = recordings.map((recording) => buildTimeline(subsets.whole, recording));
        writePage(flags.html, renderPage(report, timelines));
      }
      return report;
    });
    await print(flags.json ? JSON.stringify(report, null, 2) : renderText(report));
  },
};
