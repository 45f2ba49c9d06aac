import type { Splice } from '../../../core/edits.js';

/** Turns offsets in a decoded string into offsets in the input that holds it. They must not go back. */
export class EscapeMap {
  /** Pairs of the decoded offset after an escape, and the units that it took beyond one. */
  private escapes: number[] = [];
  private passed = 0;

  /** `shift` is where the string's content starts. With `isJson`, a replacement is escaped. */
  constructor(
    private shift: number,
    private readonly isJson: boolean,
  ) {}

  add(decodedEnd: number, extraUnits: number): void {
    this.escapes.push(decodedEnd, extraUnits);
  }

  offsetOf(decoded: number): number {
    const { escapes } = this;
    for (; this.passed < escapes.length && escapes[this.passed]! <= decoded; this.passed += 2)
      this.shift += escapes[this.passed + 1]!;
    if (this.passed > 64 && this.passed * 2 > escapes.length) {
      this.escapes = escapes.slice(this.passed);
      this.passed = 0;
    }
    return decoded + this.shift;
  }

  encode({ start, end, replacement }: Splice): Splice {
    return {
      start: this.offsetOf(start),
      end: this.offsetOf(end),
      replacement: this.isJson ? JSON.stringify(replacement).slice(1, -1) : replacement,
    };
  }
}
