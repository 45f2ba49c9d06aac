import { createScanner, type Scanner } from '../scanner.js';
import type { ScannerOptions } from '../scanner-options.js';
import type { TextStream } from '../stream/text-stream.js';
import { type Command, numberFlag } from './command.js';
import { type Progress, print, table, withProgress } from './output.js';
import { checkReplay, parseRecording, type Recording, readRecordings } from './recording.js';
import { sampleStream } from './sample.js';
import { configFromFlags, FORMAT_FLAG, formatFromFlags, SCANNER_FLAGS } from './scanner-flags.js';
import { plural, round, type Summary, summarize } from './statistics.js';

const DEFAULT_SECONDS = 2;
const WARM_UP_SHARE = 0.25;
const MAX_SAMPLES = 1 << 20;

/** Times calls one by one, and keeps the latest MAX_SAMPLES. */
class Stopwatch {
  private readonly microseconds = new Float64Array(MAX_SAMPLES);
  private count = 0;

  /** `start` is `performance.now()` from before the call. */
  stop(start: number): void {
    this.microseconds[this.count++ % MAX_SAMPLES] = (performance.now() - start) * 1000;
  }

  reset(): void {
    this.count = 0;
  }

  summary(clockCost = 0): Summary {
    return summarize(
      this.microseconds.subarray(0, this.count).map((sample) => Math.max(0, sample - clockCost)),
    );
  }
}

/** One pass over a recording. */
type Pass = (watch: Stopwatch) => void;

function wirePass(scanner: Scanner, recording: Recording): Pass {
  return (watch) => {
    const wire = scanner.wire(recording.format);
    for (const { bytes } of recording.frames) {
      const start = performance.now();
      wire.push(bytes);
      watch.stop(start);
      checkReplay(recording, wire);
    }
    wire.end();
    checkReplay(recording, wire);
  };
}

function textPass(scanner: Scanner, recording: Recording): Pass {
  const deltas = recording.frames.flatMap((frame) => frame.deltas).filter(({ kind }) => kind !== 'tool');
  return (watch) => {
    const streams = new Map<string, TextStream>();
    for (const { channel, text } of deltas) {
      const stream = streams.get(channel) ?? scanner.text();
      streams.set(channel, stream);
      const start = performance.now();
      stream.push(text);
      watch.stop(start);
    }
    for (const stream of streams.values()) stream.end();
  };
}

/** What a gateway pays to look inside each frame at all. */
function parsePass(recording: Recording): Pass {
  const decoder = new TextDecoder();
  const parse = (bytes: Uint8Array): unknown => {
    const text = decoder.decode(bytes);
    return JSON.parse(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));
  };
  const holdsJson = (bytes: Uint8Array): boolean => {
    try {
      return parse(bytes) !== undefined;
    } catch {
      return false;
    }
  };
  const frames = recording.frames.map(({ bytes }) => bytes).filter(holdsJson);
  return (watch) => {
    for (const bytes of frames) {
      const start = performance.now();
      parse(bytes);
      watch.stop(start);
    }
  };
}

function clockPass(watch: Stopwatch): void {
  for (let reading = 0; reading < 100; reading++) watch.stop(performance.now());
}

/** The cases take turns, so that a busy machine slows them alike. */
function measure(scanner: Scanner, recordings: Recording[], seconds: number, progress: Progress): Summary[] {
  const passes = recordings.map((recording) => [
    clockPass,
    wirePass(scanner, recording),
    textPass(scanner, recording),
    parsePass(recording),
  ]);
  const watches = passes[0]!.map(() => new Stopwatch());
  const runFor = (milliseconds: number, label: string): void => {
    for (const watch of watches) watch.reset();
    const start = performance.now();
    do {
      for (const turn of passes) {
        for (const [index, pass] of turn.entries()) pass(watches[index]!);
        progress.show(
          `${label} ${Math.min(100, Math.round(((performance.now() - start) / milliseconds) * 100))}%`,
        );
      }
    } while (performance.now() - start < milliseconds);
  };
  runFor(seconds * 1000 * WARM_UP_SHARE, 'Warming up');
  runFor(seconds * 1000, 'Measuring');
  const [clock, ...cases] = watches;
  const clockCost = clock!.summary().median;
  return cases.map((watch) => watch.summary(clockCost));
}

/** A blocked stream does no more work, which would flatter the figures. */
function withoutBlocking(options: ScannerOptions): ScannerOptions {
  const operators = Object.entries(options.operators ?? {}).map(([entity, operator]) => {
    const type = typeof operator === 'object' ? operator.type : operator;
    return [entity, type === 'block' ? 'replace' : operator];
  });
  return { ...options, operators: Object.fromEntries(operators) };
}

export const command: Command = {
  operands: '[FILE...]',
  details: 'Replays recorded streams, or a built-in sample, and times each call.',
  flags: {
    ...SCANNER_FLAGS,
    format: FORMAT_FLAG,
    seconds: { value: 'N', about: `How long to measure (default ${DEFAULT_SECONDS})` },
    json: { about: 'Print JSON' },
  },
  examples: ['commit-horizon bench', 'commit-horizon bench --config pii.yaml recordings/*.sse'],

  async run(flags, paths) {
    const seconds = numberFlag(flags, 'seconds', 0.01) ?? DEFAULT_SECONDS;
    const config = configFromFlags(flags, ['proxy', 'operators']);
    const format = formatFromFlags(flags, config);
    const scanner = createScanner(withoutBlocking(config.scanner));
    const { recordings, summaries } = await withProgress(async (progress) => {
      const recordings =
        paths.length > 0
          ? await readRecordings(paths, format, scanner.formats, progress)
          : [parseRecording('sample', sampleStream(), 'openai-chat')];
      return { recordings, summaries: measure(scanner, recordings, seconds, progress) };
    });
    const [wirePush, textPush, jsonParse] = summaries as [Summary, Summary, Summary];
    const report = {
      node: process.version,
      recognizers: scanner.recognizers.length,
      recordings: recordings.map(({ name }) => name),
      frames: recordings.reduce((sum, { frames }) => sum + frames.length, 0),
      microseconds: { wirePush, textPush, jsonParse },
      wirePushOverJsonParse: round(wirePush.median / jsonParse.median),
    };
    if (flags.json) return print(JSON.stringify(report, null, 2));

    const source = paths.length > 0 ? plural(paths.length, 'recording') : 'the built-in sample';
    const row = (label: string, { median, p99, mean }: Summary): string[] => [
      label,
      ...[median, p99, mean].map((figure) => figure.toFixed(2)),
    ];
    await print(
      [
        `${plural(report.frames, 'frame')} from ${source}, ${plural(report.recognizers, 'recognizer')}, Node ${report.node}`,
        table([
          ['Microseconds per frame', 'median', 'p99', 'mean'],
          row('wire.push', wirePush),
          row('text.push', textPush),
          row('decode and JSON.parse, to compare', jsonParse),
        ]),
        `By medians, wire.push takes ${report.wirePushOverJsonParse.toFixed(2)} times as long as decoding and parsing a frame.`,
      ].join('\n\n'),
    );
  },
};
