import { createReadStream } from 'node:fs';
import { Transcoder } from '../core/decode.js';
import { CommitHorizonError, systemReason } from '../core/errors.js';

const LINE_FEED = 0x0a;

/** A file, or standard input for `-`, as UTF-8. UTF-16 with a BOM, which PowerShell writes, is converted. */
export class Input {
  readonly name: string;
  private readonly transcoder = new Transcoder('', true);

  constructor(private readonly path = '-') {
    this.name = path === '-' ? 'standard input' : path;
  }

  async *chunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of this.rawChunks()) yield this.transcoder.push(chunk);
    yield this.transcoder.push();
  }

  /** Whole UTF-8 characters, in the encoding that the input came in. */
  encodeLikeInput(utf8: Buffer): Buffer {
    return this.transcoder.encodeBack(utf8);
  }

  /** The same error, saying which input it is about. */
  blame(error: unknown, advice = ''): unknown {
    if (!(error instanceof CommitHorizonError)) return error;
    return new CommitHorizonError(error.code, `${this.name}: ${error.message.replace(/\.?$/, '.')}${advice}`);
  }

  private async *rawChunks(): AsyncGenerator<Buffer> {
    try {
      yield* this.path === '-' ? process.stdin : createReadStream(this.path);
    } catch (error) {
      throw new CommitHorizonError('UNSCANNABLE', `Cannot be read: ${systemReason(error)}.`);
    }
  }
}

/**
 * Decodes plain text, keeping its BOM. Anything else is refused: decoding would damage it, and
 * values in it, such as digits with NULs between them, would leave unseen.
 */
export class PlainTextDecoder {
  private readonly decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
  private line = 1;

  /** Without a chunk, checks that the text did not end inside a character. */
  decode(chunk?: Uint8Array): string {
    let text: string;
    try {
      text = this.decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      // The chunk may begin with the tail of a sound character.
      throw this.notText(
        Buffer.from(chunk ?? [])
          .toString()
          .replace(/^\ufffd+(?=[\s\S]*\ufffd)/, ''),
      );
    }
    if (text.includes('\0')) throw this.notText(text);
    for (let at = chunk?.indexOf(LINE_FEED) ?? -1; at >= 0; at = chunk!.indexOf(LINE_FEED, at + 1))
      this.line++;
    return text;
  }

  decodeWhole(bytes: Buffer): string {
    return this.decode(bytes) + this.decode();
  }

  private notText(damaged: string): CommitHorizonError {
    const line = this.line + damaged.split(/[\0\ufffd]/, 1)[0]!.split('\n').length - 1;
    return new CommitHorizonError(
      'UNSCANNABLE',
      `Line ${line} is not UTF-8 text. Convert the input with iconv.`,
    );
  }
}
