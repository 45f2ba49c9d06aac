import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CommitHorizonError } from '../core/errors.js';
import type { Formats } from '../formats/index.js';
import type { Scanner } from '../scanner.js';
import type { RedactionStream } from '../stream/types.js';
import { FrameDecoder, type WireFormat, type WireFrame, type WireOptions } from '../wire/index.js';
import { sniffWhole } from '../wire/sniff.js';
import { Input, PlainTextDecoder } from './input.js';
import type { Progress } from './output.js';
import { asChatStream } from './sample.js';
import { parseRequests, type SavedRequest } from './saved-request.js';
import { type InputFormat, PLAIN_TEXT_ADVICE } from './scanner-flags.js';

/** Recordings are replayed many times, so they stay in memory. */
const MAX_TOTAL_BYTES = 256 * 1024 * 1024;
/** Each byte of plain text becomes about 64 bytes of frames. */
const PLAIN_TEXT_GROWTH = 64;

const RECORDING_NAME = /\.(?:sse|ndjson|jsonl?|bin)$/i;

export type RecordedFrame = Pick<WireFrame, 'bytes' | 'deltas' | 'ends'>;

/** One response, cut into the frames that its provider sent. */
export interface Recording {
  name: string;
  format: WireFormat;
  frames: RecordedFrame[];
  /** For its replays. */
  options: WireOptions;
}

export function parseRecording(
  name: string,
  bytes: Buffer,
  format: WireFormat | 'auto',
  options: WireOptions = {},
  formats?: Formats,
): Recording {
  const { kind, head } = sniffWhole(bytes);
  if (kind === 'whole' && head[0] === '{') {
    throw new CommitHorizonError(
      'UNSCANNABLE',
      'This is a whole response, or a request in no known format. Record a response with streaming on',
    );
  }
  const reader = new FrameDecoder(format, { ...options, tools: 'hold', splitFrames: false }, formats);
  const frames = [...reader.push(bytes), ...reader.end()].map(({ bytes, deltas, ends }) => ({
    bytes,
    deltas,
    ends,
  }));
  if (!reader.format || frames.length === 0) {
    throw new CommitHorizonError('UNSCANNABLE', 'There is no streamed response in it');
  }
  return { name, format: reader.format, frames, options };
}

/** A folder stands for the recordings in it and below it. */
function filesAt(path: string): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const files = (readdirSync(path, { recursive: true }) as string[])
    .filter((name) => RECORDING_NAME.test(name))
    .sort();
  if (files.length > 0) return files.map((name) => join(path, name));
  throw new CommitHorizonError(
    'UNSCANNABLE',
    `${path}: It holds no .sse, .ndjson, .jsonl, .json or .bin file.`,
  );
}

export interface Traffic {
  recordings: Recording[];
  requests: SavedRequest[];
}

/** Plain text is cut into token-sized frames. */
export async function readTraffic(
  given: string[],
  format: InputFormat,
  scanner: Scanner,
  progress: Progress,
  options?: WireOptions,
): Promise<Traffic> {
  const paths = given.flatMap(filesAt);
  const recordings: Recording[] = [];
  let requests: SavedRequest[] = [];
  let totalBytes = 0;
  for (const [index, path] of paths.entries()) {
    const input = new Input(path);
    progress.show(`Reading ${index + 1} of ${paths.length}`);
    try {
      const chunks: Uint8Array[] = [];
      for await (const chunk of input.chunks()) {
        chunks.push(chunk);
        totalBytes += chunk.length * (format === 'text' ? PLAIN_TEXT_GROWTH : 1);
        if (totalBytes > MAX_TOTAL_BYTES) {
          throw new CommitHorizonError(
            'LIMIT_EXCEEDED',
            'The input passes 256 MiB of streams or 4 MiB of text',
          );
        }
      }
      const bytes = Buffer.concat(chunks);
      const saved = format === 'text' ? undefined : parseRequests(scanner, input.name, bytes);
      if (saved !== undefined) {
        requests = requests.concat(saved);
        continue;
      }
      recordings.push(
        format === 'text'
          ? parseRecording(
              input.name,
              asChatStream(new PlainTextDecoder().decodeWhole(bytes)),
              'openai-chat',
              options,
            )
          : parseRecording(input.name, bytes, format, options, scanner.formats),
      );
    } catch (error) {
      const isForeign = format === 'auto' && (error as CommitHorizonError).code === 'UNKNOWN_FORMAT';
      throw input.blame(error, isForeign ? PLAIN_TEXT_ADVICE : '');
    }
  }
  return { recordings, requests };
}

/** A replay that stopped early would give figures for only part of the recording. */
export function checkReplay(recording: Recording, { error }: RedactionStream): void {
  if (error) throw new CommitHorizonError(error.code, `${recording.name}: ${error.message}`);
}
