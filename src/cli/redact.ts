import { topNerOf } from '../config/proxy.js';
import { bufferExceeded, type CommitHorizonError } from '../core/errors.js';
import { drive, type Stage } from '../core/stage.js';
import { openStage, startNames } from '../exchange/names.js';
import { createScanner, type Scanner } from '../scanner.js';
import type { TextStream } from '../stream/text-stream.js';
import type { WireFormat, WireOptions } from '../wire/index.js';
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

/** Bytes in, redacted bytes out, one array for each chunk. */
interface Filter extends Stage<Uint8Array, Buffer> {
  /** The provider's format, once it is known. */
  readonly format?: WireFormat;
}

class TextFilter implements Filter {
  private readonly decoder = new PlainTextDecoder();

  constructor(private readonly stream: TextStream) {}

  get error(): CommitHorizonError | undefined {
    return this.stream.error;
  }

  push(chunk: Uint8Array): Buffer[] {
    return [Buffer.from(this.stream.push(this.decoder.decode(chunk)))];
  }

  end(): Buffer[] {
    this.decoder.decode();
    return [Buffer.from(this.stream.end())];
  }

  abort(): void {
    this.stream.abort();
  }
}

/** Streams a provider's response, unless it turns out to be one JSON object, which is redacted whole. */
class ResponseFilter implements Filter {
  private readonly wire;
  private readonly sniffer = new Sniffer();
  /** The input so far, until it is known to be a stream. */
  private kept: Uint8Array[] | undefined = [];
  private keptBytes = 0;
  private bodyError: CommitHorizonError | undefined;

  constructor(
    private readonly scanner: Scanner,
    private readonly named: WireFormat | 'auto',
    private readonly options: WireOptions,
  ) {
    this.wire = scanner.wire(named, options);
  }

  get format(): WireFormat | undefined {
    return this.wire.format;
  }

  get error(): CommitHorizonError | undefined {
    return this.wire.error ?? this.bodyError;
  }

  push(chunk: Uint8Array): Buffer[] {
    const { kept, sniffer } = this;
    if (kept === undefined) return [Buffer.concat(this.wire.push(chunk))];
    kept.push(chunk);
    if (sniffer.push(chunk) === 'stream' || /^[^{]/.test(sniffer.head)) {
      this.kept = undefined;
      return this.push(Buffer.concat(kept));
    }
    this.keptBytes += chunk.length;
    if (this.keptBytes > this.scanner.maxBufferBytes)
      throw bufferExceeded('The body', this.scanner.maxBufferBytes);
    return [];
  }

  end(): Buffer[] {
    if (this.kept === undefined) return [Buffer.concat(this.wire.end())];
    const { body, error } = this.scanner.body(Buffer.concat(this.kept), this.named, this.options);
    this.bodyError = error;
    return [Buffer.from(body)];
  }

  abort(): void {
    this.wire.abort();
  }
}

function copyToOutput(input: Input, filter: Stage<Uint8Array, Buffer>): Promise<void> {
  return withProgress(async (progress) => {
    let bytes = 0;
    for await (const output of drive(filter, input.chunks())) {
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
    format: FORMAT_FLAG,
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
  ],

  async run(flags, [path]) {
    const config = configFromFlags(flags);
    if (config.moderation !== undefined && !flags['no-moderation'])
      throw usageError(
        "redact cannot apply the config's moderation. Pass --no-moderation to only redact, or use the proxy.",
      );
    const format = formatFromFlags(flags, config);
    const options = wireOptionsFromFlags(flags, config);
    const scanner = createScanner(config.scanner);
    const described = nerFromFlag(flags) ?? (await topNerOf(config));
    const ner = described && (await (await import('../ner/described.js')).createNer(described));
    let filter!: Filter;
    const stage = openStage(scanner, startNames(ner), (reader, isScout) => {
      const made =
        format === 'text' ? new TextFilter(reader.text()) : new ResponseFilter(reader, format, options);
      if (!isScout) filter = made;
      return made;
    });
    const input = new Input(path);
    try {
      await copyToOutput(input, stage);
    } catch (error) {
      // Text that starts with a bracket, as logs do, fails as a broken JSON array.
      const isForeign = ['UNKNOWN_FORMAT', 'MALFORMED_FRAME'].includes(filter.error?.code ?? '');
      const advice = `${PLAIN_TEXT_ADVICE} For other JSON, use --unknown scan.`;
      throw input.blame(error, isForeign && format === 'auto' && !filter.format ? advice : '');
    }
  },
};
