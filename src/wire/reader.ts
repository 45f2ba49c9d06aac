// Reading is redacting with no recognizers, so both follow the same channel rules.

import { emptyDetector } from '../detect/detector.js';
import { BUILT_IN_FORMATS, type WireFormat } from '../formats/index.js';
import type { BufferLimits } from '../stream/media.js';
import { Session } from '../stream/session.js';
import { DEFAULT_SETTINGS } from '../stream/settings.js';
import { readingOf, type WireOptions } from './options.js';
import type { WireFrame } from './redact/released.js';
import { createWireStream, type WireStream } from './stream.js';

const MAX_BUFFER_BYTES = 256 * 1024 * 1024;
const LIMITS: BufferLimits = { maxBufferBytes: MAX_BUFFER_BYTES, maxBytesWithMedia: MAX_BUFFER_BYTES };

export function readingSession({ maxBufferBytes, maxBytesWithMedia } = LIMITS): Session {
  return new Session(emptyDetector(), { ...DEFAULT_SETTINGS, maxBufferBytes, maxBytesWithMedia });
}

/** Splits a provider's bytes into frames and their texts. Throws on bad input. Frames own their bytes. */
export class FrameDecoder {
  private readonly stream: WireStream;
  private readonly frames: WireFrame[] = [];

  constructor(format: WireFormat | 'auto', options: WireOptions = {}, formats = BUILT_IN_FORMATS) {
    this.stream = createWireStream(readingSession(), readingOf(formats, format, options));
    this.stream.listen((frame) => this.frames.push({ ...frame, bytes: new Uint8Array(frame.bytes) }));
  }

  get format(): WireFormat | undefined {
    return this.stream.format;
  }

  push(chunk: Uint8Array): WireFrame[] {
    this.stream.push(chunk);
    return this.take();
  }

  end(): WireFrame[] {
    this.stream.end();
    return this.take();
  }

  private take(): WireFrame[] {
    if (this.stream.error !== undefined) throw this.stream.error;
    return this.frames.splice(0);
  }
}
