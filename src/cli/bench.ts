import { createScanner, type Scanner } from '../scanner.js';
import type { ScannerOptions } from '../scanner-options.js';
import type { TextStream } from '../stream/text-stream.js';
import { type Command, numberFlag } from './command.js';
import { type Progress, print, table, withProgress } from './output.js';
import { checkReplay, parseRecording, type Recording, readTraffic } from './recording.js';
import { sampleStream } from './sample.js';
import { mask, type SavedRequest } from './saved-request.js';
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

const maskPass =
  (scanner: Scanner, request: SavedRequest): Pass =>
  (watch) => {
    const start = performance.now();
    mask(scanner, request);
    watch.stop(start);
  };

/** What a gateway pays to change a request at all. */
function rewritePass({ bytes }: SavedRequest): Pass {
  const decoder = new TextDecoder();
  return (watch) => {
    const start = performance.now();
    Buffer.from(JSON.stringify(JSON.parse(decoder.decode(bytes))));
    watch.stop(start);
  };
}

/** `cases` has a pass of each case for each input. They take turns, so that a busy machine slows them alike. */
function measure(cases: Pass[][], seconds: number, progress: Progress): Summary[] {
  const passes = cases.map((turn) => [clockPass, ...turn]);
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
  const [clock, ...others] = watches;
  const clockCost = clock!.summary().median;
  return others.map((watch) => watch.summary(clockCost));
}

/** The figures of one kind of input. */
interface Section {
  source: string;
  json: { microseconds: Record<string, Summary> } & Record<string, unknown>;
  text: string[];
}

const row = (label: string, { median, p99, mean }: Summary): string[] => [
  label,
  ...[median, p99, mean].map((figure) => figure.toFixed(2)),
];

function benchStreams(
  scanner: Scanner,
  recordings: Recording[],
  source: string,
  seconds: number,
  progress: Progress,
): Section {
  const cases = recordings.map((each) => [wirePass(scanner, each), textPass(scanner, each), parsePass(each)]);
  const [wirePush, textPush, jsonParse] = measure(cases, seconds, progress) as [Summary, Summary, Summary];
  const frames = recordings.reduce((sum, each) => sum + each.frames.length, 0);
  const ratio = round(wirePush.median / jsonParse.median);
  return {
    source: `${plural(frames, 'frame')} from ${source}`,
    json: {
      recordings: recordings.map(({ name }) => name),
      frames,
      microseconds: { wirePush, textPush, jsonParse },
      wirePushOverJsonParse: ratio,
    },
    text: [
      table([
        ['Microseconds per frame', 'median', 'p99', 'mean'],
        row('wire.push', wirePush),
        row('text.push', textPush),
        row('decode and JSON.parse, to compare', jsonParse),
      ]),
      `By medians, wire.push takes ${ratio.toFixed(2)} times as long as decoding and parsing a frame.`,
    ],
  };
}

function benchRequests(
  scanner: Scanner,
  requests: SavedRequest[],
  seconds: number,
  progress: Progress,
): Section {
  const cases = requests.map((each) => [maskPass(scanner, each), rewritePass(each)]);
  const [vaultRequest, jsonRewrite] = measure(cases, seconds, progress) as [Summary, Summary];
  const ratio = round(vaultRequest.median / jsonRewrite.median);
  return {
    source: plural(requests.length, 'request'),
    json: {
      requests: requests.map(({ name }) => name),
      microseconds: { vaultRequest, jsonRewrite },
      vaultRequestOverJsonRewrite: ratio,
    },
    text: [
      table([
        ['Microseconds per request', 'median', 'p99', 'mean'],
        row('vault.request, with no turn cached', vaultRequest),
        row('parse and stringify, to compare', jsonRewrite),
      ]),
      `By medians, masking takes ${ratio.toFixed(2)} times as long as parsing and stringifying a request.`,
    ],
  };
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
  details:
    'Replays recorded streams, or a built-in sample, and masks saved requests. It times each call.\nA folder stands for the files in it.',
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
    const sections = await withProgress(async (progress) => {
      if (paths.length === 0) {
        const sample = parseRecording('sample', sampleStream(), 'openai-chat');
        return [benchStreams(scanner, [sample], 'the built-in sample', seconds, progress)];
      }
      const { recordings, requests } = await readTraffic(paths, format, scanner, progress);
      const source = plural(recordings.length, 'recording');
      return [
        ...(recordings.length > 0 ? [benchStreams(scanner, recordings, source, seconds, progress)] : []),
        ...(requests.length > 0 ? [benchRequests(scanner, requests, seconds, progress)] : []),
      ];
    });
    const recognizers = scanner.recognizers.length;
    if (flags.json) {
      const parts = sections.map(({ json }) => json);
      const microseconds = Object.assign({}, ...parts.map((json) => json.microseconds));
      return print(
        JSON.stringify(
          Object.assign({ node: process.version, recognizers }, ...parts, { microseconds }),
          null,
          2,
        ),
      );
    }
    const heading = [
      ...sections.map(({ source }) => source),
      plural(recognizers, 'recognizer'),
      `Node ${process.version}`,
    ];
    await print([heading.join(', '), ...sections.flatMap(({ text }) => text)].join('\n\n'));
  },
};
