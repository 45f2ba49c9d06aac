import type { CommitHorizonError } from '../core/errors.js';
import { Passing, type Stage, type Stop } from '../core/stage.js';
import type { TextStream } from './text-stream.js';
import type { RedactionStream } from './types.js';

export interface StreamStageOptions {
  /** Hears at once that the stream is blocked or has failed, while its last output may still wait. */
  onStop?: ((error: CommitHorizonError) => void) | undefined;
  /** Its input has been judged already, so what it holds leaves even if that ends early. */
  isInputSafe?: boolean;
}

/** A stream as a stage. */
export abstract class StreamStage<Chunk, Stream extends RedactionStream> extends Passing<Chunk> {
  private isOver = false;
  /** Its input is over, and the next stage has yet to hear so. */
  private ending: { stop: Stop | undefined } | undefined = undefined;
  private hasToldOfStop = false;

  constructor(
    protected readonly stream: Stream,
    next: Stage<Chunk>,
    private readonly own: StreamStageOptions = {},
  ) {
    super(next);
  }

  override push(chunk: Chunk): void {
    if (this.isOver) return;
    try {
      this.read(chunk);
    } catch (error) {
      this.finish({ error });
    }
    if (this.stream.error !== undefined) this.finish(undefined);
  }

  override end(stop?: Stop): void {
    if (this.isOver) return;
    try {
      this.readEnd(this.own.isInputSafe ? undefined : stop);
    } catch (error) {
      this.finish({ error });
    }
    this.finish(stop);
  }

  override abort(): void {
    this.isOver = true;
    this.ending = undefined;
    this.stream.abort();
    this.next.abort();
  }

  /** Each passes on what the stream gives. */
  protected abstract read(chunk: Chunk): void;
  protected abstract readEnd(stop: Stop | undefined): void;

  /** The stream has stopped, and its output says so. */
  protected get hasToldClient(): boolean {
    return false;
  }

  /** The stream has output left that needs no more input. The next stage is ended after that. */
  get isBehind(): boolean {
    return false;
  }

  /** Runs a step that passes on some of that output. */
  protected catchUp(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.stream.abort();
      if (this.ending !== undefined) this.ending.stop = { error };
      this.finish({ error });
    }
    if (this.stream.error !== undefined) this.finish(undefined);
    this.endNext();
  }

  private finish(stop: Stop | undefined): void {
    if (this.isOver) return;
    this.isOver = true;
    this.ending = { stop };
    this.endNext();
  }

  private endNext(): void {
    const { ending, isBehind } = this;
    if (ending === undefined) return;
    const { stop } = ending;
    const { error } = this.stream;
    if (!isBehind) {
      this.ending = undefined;
      this.stream.abort();
    }
    if (error !== undefined && !this.hasToldOfStop) {
      this.hasToldOfStop = true;
      this.own.onStop?.(error);
    }
    if (isBehind) return;
    this.next.end(error === undefined ? stop : { error, isTold: this.hasToldClient });
  }
}

export class TextStage extends StreamStage<string, TextStream> {
  protected read(text: string): void {
    this.send(this.stream.push(text));
  }

  protected readEnd(stop: Stop | undefined): void {
    if (stop === undefined) this.send(this.stream.end());
  }

  private send(text: string): void {
    if (text !== '') this.next.push(text);
  }
}
