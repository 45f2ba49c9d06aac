import { topNerOf } from '../config/proxy.js';
import { asBuffer } from '../core/decode.js';
import { bufferExceeded, type CommitHorizonError } from '../core/errors.js';
import { through } from '../core/outlet.js';
import type { Stage } from '../core/stage.js';
import { atOnce, type Work } from '../core/work.js';
import type { NameSource } from '../detect/names.js';
import { resume } from '../exchange/bodies.js';
import { Exchange } from '../exchange/exchange.js';
import { Policy } from '../exchange/policy.js';
import { errorObject } from '../formats/request.js';
import { createScanner } from '../scanner.js';
import { type RecordKind, redactingRecord } from '../wire/record.js';
import { Sniffer } from '../wire/sniff.js';
import { type Command, usageError } from './command.js';
import { Input, PlainTextDecoder } from './input.js';
import { NER_FLAG, nerFromFlag } from './ner-flag.js';
import { withProgress, write } from './output.js';
import {
  configFromFlags,
  FORMAT_FLAG,
  FORMAT_LIST,
  formatFromFlags,
  PLAIN_TEXT_ADVICE,
  SCANNER_FLAGS,
} from './scanner-flags.js';
import { WIRE_FLAGS, wireOptionsFromFlags } from './wire-flags.js';

const RECORD_KINDS = ['json', 'jsonl'] as const;

async function* redactText(exchange: Exchange, input: Input): AsyncGenerator<Buffer> {
  async function* texts(): AsyncGenerator<string> {
    const decoder = new PlainTextDecoder();
    for await (const chunk of input.chunks()) yield decoder.decode(chunk);
    decoder.decode();
  }
  for await (const text of through(texts, (sink: Stage<string>) => exchange.text(sink)))
    yield Buffer.from(text);
}

/** Whole lines as they come or, for `json`, all of the input. */
async function* recordsOf(input: Input, kind: RecordKind, limit: number): AsyncGenerator<string> {
  const decoder = new PlainTextDecoder();
  let rest = '';
  for await (const chunk of input.chunks()) {
    const text = decoder.decode(chunk);
    const end = kind === 'json' ? 0 : text.lastIndexOf('\n') + 1;
    if (end > 0) yield* (rest + text.slice(0, end)).split(/(?<=\n)/);
    rest = end > 0 ? text.slice(end) : rest + text;
    if (rest.length > limit) throw bufferExceeded(kind === 'json' ? 'The document' : 'A line', limit);
  }
  yield rest + decoder.decode();
}

/** Each line is a record of its own: no context, and no name that a model has found, reaches the next. */
async function* redactRecords(policy: Policy, input: Input, kind: RecordKind): AsyncGenerator<Buffer> {
  const { scanner, limits } = policy;
  let line = 0;
  for await (const record of recordsOf(input, kind, limits.maxBufferBytes)) {
    const place = kind === 'json' ? {} : { line: ++line };
    const work = (names?: NameSource): Work<string> =>
      redactingRecord(scanner.withNames(names).openSession({}), record, kind, place);
    yield Buffer.from(policy.ner ? await policy.openNames()!.unordered(work, undefined) : atOnce(work()));
  }
}

/** Streams a provider's response, unless it turns out to be one JSON object, which is redacted whole. */
async function* redactResponse(exchange: Exchange, input: Input, limit: number): AsyncGenerator<Buffer> {
  const sniffer = new Sniffer();
  const chunks = input.chunks();
  const seen: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    seen.push(chunk);
    if (sniffer.push(chunk) === 'stream' || /^[^{]/.test(sniffer.head)) {
      const build = (sink: Stage<Uint8Array>): Stage<Uint8Array> => exchange.stream(sink);
      for await (const frames of through(() => resume(seen, chunks), build)) yield asBuffer(frames);
      return;
    }
    size += chunk.length;
    if (size > limit) throw bufferExceeded('The body', limit);
  }
  const body = await exchange
    .body(Buffer.concat(seen))
    .catch((error) => Buffer.from(JSON.stringify({ error: errorObject(error, 502) })));
  yield asBuffer(body);
}

function copyToOutput(input: Input, outputs: AsyncIterable<Buffer>): Promise<void> {
  return withProgress(async (progress) => {
    let bytes = 0;
    for await (const output of outputs) {
      await write(input.encodeLikeInput(output));
      bytes += output.length;
      // A status line would overwrite output on the same terminal, and a slow stream is no long work.
      if (!process.stdout.isTTY && bytes >= 1e6) progress.show(`Redacted ${Math.floor(bytes / 1e6)} MB`);
    }
  });
}

export const command: Command = {
  operands: '[FILE]',
  details: `Reads FILE or standard input, and writes each part to standard output as soon as it is safe.\n${FORMAT_LIST}`,
  flags: {
    format: {
      ...FORMAT_FLAG,
      about:
        'auto (default), text, json for any document, jsonl for a record on each line, or a provider format',
    },
    ...SCANNER_FLAGS,
    ner: NER_FLAG,
    'no-moderation': { about: 'Only redact, though the config has a moderation section' },
    ...WIRE_FLAGS,
  },
  examples: [
    'commit-horizon redact response.sse',
    'curl -sN "$LLM_URL" -d @request.json | commit-horizon redact --config pii.yaml',
    'commit-horizon redact --format text --entities CREDIT_CARD,US_SSN notes.txt',
    'commit-horizon redact --format text --ner default notes.txt',
    'tail -f app.log | commit-horizon redact --format jsonl',
  ],

  async run(flags, [path]) {
    const config = configFromFlags(flags, ['proxy']);
    if (config.moderation !== undefined && !flags['no-moderation'])
      throw usageError(
        "redact cannot apply the config's moderation. Pass --no-moderation to only redact, or use the proxy.",
      );
    const format = formatFromFlags(flags, config, RECORD_KINDS);
    // A described format may have one of those names.
    const kind = RECORD_KINDS.find(
      (name) => name === format && !config.scanner.formats?.some((own) => own.name === name),
    );
    const options = wireOptionsFromFlags(flags, config);
    const scanner = createScanner(config.scanner);
    const described = nerFromFlag(flags) ?? (await topNerOf(config));
    const ner = described && (await (await import('../ner/described.js')).createNer(described));
    let stop: CommitHorizonError | undefined;
    const onStop = (error: CommitHorizonError): void => {
      stop = error;
    };
    const wire = format === 'text' || kind ? {} : { ...options, format, keepAliveMs: 0 };
    const policy = new Policy(scanner, { ...wire, ner, onStop });
    const exchange = new Exchange(policy);
    const input = new Input(path);
    try {
      if (kind) await copyToOutput(input, redactRecords(policy, input, kind));
      else if (format === 'text') await copyToOutput(input, redactText(exchange, input));
      else await copyToOutput(input, redactResponse(exchange, input, scanner.settings.maxBytesWithMedia));
      if (stop !== undefined) throw stop;
    } catch (error) {
      // Text that starts with a bracket, as logs do, fails as a broken JSON array.
      const isForeign = ['UNKNOWN_FORMAT', 'MALFORMED_FRAME'].includes(stop?.code ?? '');
      const advice = `${PLAIN_TEXT_ADVICE} For logs, use --format jsonl. For a stream of other JSON, use --unknown scan.`;
      throw input.blame(error, isForeign && format === 'auto' && !exchange.format ? advice : '');
    }
  },
};
