import { CommitHorizonError } from '../errors.js';
import { createScanner, type Scanner } from '../scanner.js';
import { DEFAULT_SETTINGS } from '../stream/settings.js';
import type { RedactionStream } from '../stream/types.js';
import type { WireFormat, WireOptions } from '../wire/index.js';
import { type Command, choiceFlag } from './command.js';
import { Input, PlainTextDecoder } from './input.js';
import { withProgress, write } from './output.js';
import {
  configFromFlags,
  FORMAT_FLAG,
  FORMAT_LIST,
  formatFromFlags,
  PLAIN_TEXT_ADVICE,
  SCANNER_FLAGS,
} from './scanner-flags.js';

/** Bytes in, redacted bytes out. Output that comes with an `error` is the last, and safe to write. */
interface Filter extends Pick<RedactionStream, 'error'> {
  /** The provider's format, once it is known. */
  readonly format?: WireFormat;
  push(chunk: Buffer): Uint8Array[];
  end(): Uint8Array[];
}

class TextFilter implements Filter {
  private readonly decoder = new PlainTextDecoder();
  private readonly stream;

  constructor(scanner: Scanner) {
    this.stream = scanner.text();
  }

  get error(): CommitHorizonError | undefined {
    return this.stream.error;
  }

  push(chunk: Buffer): Uint8Array[] {
    return [Buffer.from(this.stream.push(this.decoder.decode(chunk)))];
  }

  end(): Uint8Array[] {
    this.decoder.decode();
    return [Buffer.from(this.stream.end())];
  }
}

/** Whether an input's start shows a stream, a whole JSON response, or neither yet. */
function classify(head: string): 'stream' | 'body' | undefined {
  const text = head.trimStart();
  if (!text.startsWith('{')) return text === '' || text === '\ufffd' ? undefined : 'stream';
  const lineEnd = text.indexOf('\n');
  if (lineEnd < 0) return undefined;
  try {
    const isOllamaDelta = JSON.parse(text.slice(0, lineEnd)).done === false;
    return isOllamaDelta || /\S/.test(text.slice(lineEnd)) ? 'stream' : undefined;
  } catch {
    return 'body';
  }
}

/** Streams a provider's response, unless it turns out to be one JSON object, which is redacted whole. */
class ResponseFilter implements Filter {
  error: CommitHorizonError | undefined;
  private readonly wire;
  private kind: 'stream' | 'body' | undefined;
  /** The input so far, until it is known to be a stream. */
  private kept: Buffer[] = [];
  private keptBytes = 0;

  constructor(
    private readonly scanner: Scanner,
    private readonly named: WireFormat | 'auto',
    private readonly options: WireOptions,
    private readonly maxBodyBytes: number,
  ) {
    this.wire = scanner.wire(named, options);
  }

  get format(): WireFormat | undefined {
    return this.wire.format;
  }

  push(chunk: Buffer): Uint8Array[] {
    if (this.kind === 'stream') return this.fromWire(this.wire.push(chunk));
    this.kept.push(chunk);
    this.keptBytes += chunk.length;
    // Within a long first line, only its end can tell more.
    if (this.kind === undefined && (this.keptBytes - chunk.length < 1024 || chunk.includes('\n'))) {
      this.kind = classify(Buffer.concat(this.kept).toString());
    }
    if (this.kind === 'stream') return this.push(Buffer.concat(this.kept.splice(0)));
    if (this.keptBytes <= this.maxBodyBytes) return [];
    throw new CommitHorizonError('LIMIT_EXCEEDED', `The body passed maxBufferBytes (${this.maxBodyBytes})`);
  }

  end(): Uint8Array[] {
    if (this.kind === 'stream') return this.fromWire(this.wire.end());
    const { body, error } = this.scanner.body(Buffer.concat(this.kept), this.named, this.options);
    this.error = error;
    return [body];
  }

  private fromWire(frames: Uint8Array[]): Uint8Array[] {
    this.error = this.wire.error;
    return frames;
  }
}

async function pump(input: Input, filter: Filter): Promise<void> {
  const send = async (output: Uint8Array[]): Promise<void> => {
    await write(input.encodeLikeInput(Buffer.concat(output)));
    if (filter.error) throw filter.error;
  };
  await withProgress(async (progress) => {
    let bytes = 0;
    for await (const chunk of input.chunks()) {
      await send(filter.push(chunk));
      bytes += chunk.length;
      // A status line would overwrite output on the same terminal, and a slow stream is no long work.
      if (!process.stdout.isTTY && bytes >= 1e6) progress.show(`Redacted ${Math.floor(bytes / 1e6)} MB`);
    }
    await send(filter.end());
  });
}

export const command: Command = {
  operands: '[FILE]',
  details: `Reads FILE or standard input, and writes each part to standard output as soon as it is safe.\n${FORMAT_LIST}`,
  flags: {
    format: FORMAT_FLAG,
    ...SCANNER_FLAGS,
    unknown: {
      value: 'MODE',
      about: 'For JSON in no known format: fail (default), or scan each string alone',
    },
  },
  examples: [
    'commit-horizon redact response.sse',
    'curl -sN "$LLM_URL" -d @request.json | commit-horizon redact --config pii.yaml',
    'commit-horizon redact --format text --entities CREDIT_CARD,US_SSN notes.txt',
  ],

  async run(flags, [path]) {
    const format = formatFromFlags(flags);
    const unknown = choiceFlag(flags, 'unknown', ['fail', 'scan']);
    const options = configFromFlags(flags).scanner;
    const scanner = createScanner(options);
    const maxBodyBytes = options.maxBufferBytes ?? DEFAULT_SETTINGS.maxBufferBytes;
    const filter: Filter =
      format === 'text'
        ? new TextFilter(scanner)
        : new ResponseFilter(scanner, format, { unknown }, maxBodyBytes);
    const input = new Input(path);
    try {
      await pump(input, filter);
    } catch (error) {
      // Text that starts with a bracket, as logs do, fails as a broken JSON array.
      const isForeign = ['UNKNOWN_FORMAT', 'MALFORMED_FRAME'].includes(filter.error?.code ?? '');
      const advice = `${PLAIN_TEXT_ADVICE} For other JSON, use --unknown scan.`;
      throw input.blame(error, isForeign && format === 'auto' && !filter.format ? advice : '');
    }
  },
};
