// A model's parts as lines of JSON, so that they follow the same rules as a provider's frames.

import { Buffer } from 'node:buffer';
import { Passing, type Stage, type Stop } from '../../core/stage.js';
import { toPlain, withChanges } from './plain.js';

/** A part of the AI SDK's language model stream, or of a generated result's content. */
export interface Part {
  type: string;
  [field: string]: unknown;
}

/** Marks the line of a part that its JSON does not give back. A list there keeps the line from being split. */
const IS_KEPT = '\u0000kept';

/** Our own error part, with which a failure ends the stream. A provider's is kept. */
const FAILURE: Part = { type: 'error' };

const decoder = new TextDecoder();

const isOnlyStrings = (part: Part): boolean =>
  !part.mediaType && Object.values(part).every((value) => value === undefined || typeof value === 'string');

/** Lines must be read in the order in which they were written. */
export class PartLines {
  /** Parts that wait and are more than strings, oldest first. */
  private readonly kept = new Set<[part: Part, plain: unknown]>();

  write(part: Part): Uint8Array {
    // The provider's own chunk, in a shape that is not known here.
    if (part.type === 'raw') return new Uint8Array(0);
    if (part.type !== 'error' && isOnlyStrings(part)) return Buffer.from(`${JSON.stringify(part)}\n`);
    const plain = toPlain(part) as object;
    this.kept.add([part, plain]);
    return Buffer.from(`${JSON.stringify({ ...plain, [IS_KEPT]: [true] })}\n`);
  }

  read(chunk: Uint8Array): Part[] {
    return decoder
      .decode(chunk)
      .split('\n')
      .filter(Boolean)
      .map((line) => {
        const part = JSON.parse(line) as Part;
        if (!part[IS_KEPT]) return part.type === 'error' ? FAILURE : part;
        const [oldest] = this.kept;
        this.kept.delete(oldest!);
        delete part[IS_KEPT];
        return withChanges(oldest![0], oldest![1], part) as Part;
      });
  }

  forgetAll(): void {
    this.kept.clear();
  }
}

/** Turns lines back into parts. */
class ToParts extends Passing<Uint8Array, Part> {
  readonly lines = new PartLines();
  /** The part that was written last. */
  latest: { part: Part; line: Uint8Array } | undefined = undefined;
  /** The parts from a failure's own on. That waits for its error, which the end gives. */
  private ending: Part[] | undefined = undefined;

  override push(chunk: Uint8Array): void {
    if (chunk === this.latest?.line) {
      // The very same array has passed by untouched.
      this.lines.forgetAll();
      this.next.push(this.latest.part);
      return;
    }
    for (const part of this.lines.read(chunk)) {
      if (part === FAILURE) this.ending = [];
      (this.ending ?? this.next).push(part);
    }
  }

  override end(stop?: Stop): void {
    for (const part of this.ending ?? [])
      this.next.push(part === FAILURE ? { ...part, error: stop?.error } : part);
    super.end(stop);
  }
}

/** Gives parts as lines to the stage that `build` makes, and its lines as parts to `sink`. */
export class PartStage extends Passing<Part, Uint8Array> {
  private readonly toParts: ToParts;

  constructor(sink: Stage<Part>, build: (next: Stage<Uint8Array>) => Stage<Uint8Array>) {
    const toParts = new ToParts(sink);
    super(build(toParts));
    this.toParts = toParts;
  }

  override push(part: Part): void {
    const line = this.toParts.lines.write(part);
    this.toParts.latest = { part, line };
    this.next.push(line);
  }
}
