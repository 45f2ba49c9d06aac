// One call's input, in each of the modes that keep it whole or leave it alone. Offsets are UTF-16 units of the input.

import { Buffer } from 'node:buffer';
import type { Splice } from '../../../core/edits.js';
import { isDue, isLong, type Work } from '../../../core/work.js';
import { editingDocument, type Origin } from '../../../json/document.js';
import { locateJson } from '../../../json/parser.js';
import { GrowingText } from '../../../stream/growing-text.js';
import type { Session } from '../../../stream/session.js';
import type { ValueScanner } from '../values.js';

export interface CallContext {
  session: Session;
  values: ValueScanner;
  origin: Origin;
  /** Set if the input is one string argument, and not JSON. */
  path: string | undefined;
  /** More edits, in order. None will be added before `judged`. */
  emit(edits: readonly Splice[], judged: number): void;
  /** Runs work that emits: at once or, if the stream can pause for it, before the next frame. */
  inTurn(work: Work, isLong: boolean): void;
}

export interface Call {
  /** UTF-8 bytes of the text that is not judged. */
  readonly heldBytes: number;
  /** The input from its start, if it is kept. */
  readonly text: string;
  push(text: string): void;
  /** Its brackets have closed. False if it is not JSON after all, and so goes on. */
  complete(): boolean;
  /** Judges it as it stands. If it `isCut`, a value that it is well into is redacted too. */
  end(isCut: boolean): void;
  /** Frees what it holds. */
  drop(): void;
}

export class HeldCall implements Call {
  heldBytes = 0;
  private readonly held = new GrowingText();

  constructor(private readonly context: CallContext) {}

  get text(): string {
    return this.held.slice();
  }

  push(text: string): void {
    this.held.append(text);
    this.heldBytes += Buffer.byteLength(text);
  }

  complete(): boolean {
    const { values, origin } = this.context;
    const { text } = this;
    const root = locateJson({ text, unit: 'text' });
    if (root !== undefined) this.judge(text, () => editingDocument(root, values, origin));
    return root !== undefined;
  }

  end(isCut: boolean): void {
    const { values, origin, path } = this.context;
    const { text } = this;
    this.judge(text, () =>
      values.editingArguments(text, isCut ? { ...origin, isCut } : origin, path === undefined, path),
    );
  }

  drop(): void {}

  private judge(text: string, edit: () => Work<Splice[]>): void {
    this.context.inTurn(this.judging(text, edit), isLong(text));
  }

  private *judging({ length }: string, edit: () => Work<Splice[]>): Work {
    const { values, emit } = this.context;
    const edits = yield* values.workingTogether(edit);
    if (isDue(edits.length)) yield;
    emit(edits, length);
  }
}

export class PassedCall implements Call {
  readonly heldBytes = 0;
  readonly text = '';
  private length = 0;

  constructor(private readonly context: CallContext) {}

  push(text: string): void {
    this.length += text.length;
    this.context.emit([], this.length);
  }

  complete(): boolean {
    return true;
  }

  end(): void {}

  drop(): void {}
}
