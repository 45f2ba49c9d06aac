// Runs a model's parts through a wire stream, so that they follow the same rules as a provider's frames.

import { Buffer } from 'node:buffer';
import type { CommitHorizonError } from '../../core/errors.js';
import type { Stage as Gate } from '../../core/pump.js';
import type { Stage } from '../../core/stage.js';
import { aiSdkModel } from '../../formats/ai-sdk.js';
import { BUILT_IN_FORMATS } from '../../formats/index.js';
import type { GateOutput } from '../../moderation/wire/gate.js';
import type { Session } from '../../stream/session.js';
import type { WireOptions } from '../../wire/options.js';
import { createWireStream, type WireStream } from '../../wire/stream.js';
import { toPlain, withChanges } from './plain.js';

/** A part of the AI SDK's language model stream, or of a generated result's content. */
export interface Part {
  type: string;
  [field: string]: unknown;
}

/** Marks the line of a part that its JSON does not give back. A list there keeps the line from being split. */
const IS_KEPT = '\u0000kept';

const decoder = new TextDecoder();
const NO_BYTES = new Uint8Array(0);

export class PartRedactor implements Stage<Part> {
  readonly hasToldClient = true;
  readonly wire: WireStream;
  /** Parts that wait and are more than strings, oldest first. */
  private readonly kept = new Set<[part: Part, plain: unknown]>();
  /** Tells a gate that the wire stream may have given it frames. */
  private onPush: (() => void) | undefined = undefined;

  constructor(
    session: Session,
    options: WireOptions,
    private readonly onStop: ((error: CommitHorizonError) => void) | undefined,
  ) {
    this.wire = createWireStream(session, { formats: BUILT_IN_FORMATS, format: aiSdkModel, options });
  }

  get error(): CommitHorizonError | undefined {
    return this.wire.error;
  }

  push(part: Part): Part[] {
    // The provider's own chunk, in a shape that is not known here.
    if (part.type === 'raw') return [];
    let line: object = part;
    if (
      Object.values(part).some(
        (value) => value !== undefined && (typeof value !== 'string' || part.mediaType),
      )
    ) {
      const plain = toPlain(part) as object;
      this.kept.add([part, plain]);
      line = { ...plain, [IS_KEPT]: [true] };
    }
    return this.send(this.wire.push(Buffer.from(`${JSON.stringify(line)}\n`)));
  }

  end(): Part[] {
    return this.send(this.wire.end());
  }

  abort(): void {
    this.wire.abort();
  }

  /** From now on parts leave through the gate that `open` puts behind the wire stream. */
  gated(open: (lines: GateOutput<Uint8Array>) => Gate<Uint8Array>, output: GateOutput<Part>): Gate<Part> {
    let error: CommitHorizonError | undefined;
    const gate = open({
      put: (lines) => {
        for (const part of this.toParts([lines], error ?? this.error)) output.put(part);
      },
      stop(cause) {
        error = cause;
        output.stop?.(cause);
      },
      close: (failure) => output.close(failure),
    });
    this.onPush = () => gate.push(NO_BYTES);
    return { push() {}, ready: () => gate.ready(), end: () => gate.end(), abort: () => gate.abort() };
  }

  private send(lines: Uint8Array[]): Part[] {
    const { error } = this;
    if (error !== undefined) this.onStop?.(error);
    this.onPush?.();
    return this.toParts(lines, error);
  }

  /** A gate joins the lines that it releases together. */
  private toParts(chunks: Uint8Array[], error: CommitHorizonError | undefined): Part[] {
    const { kept } = this;
    const lines = chunks.flatMap((chunk) => decoder.decode(chunk).split('\n').filter(Boolean));
    return lines.map((line) => {
      const part = JSON.parse(line) as Part;
      if (!part[IS_KEPT]) return part.type === 'error' && !('error' in part) ? { ...part, error } : part;
      const [oldest] = kept;
      kept.delete(oldest!);
      delete part[IS_KEPT];
      return withChanges(oldest![0], oldest![1], part) as Part;
    });
  }
}
