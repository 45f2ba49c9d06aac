// A model knows "José", and neither "Jos\u00e9" nor "Jos&eacute;". All offsets are UTF-16 units.

import { decodeJsonString } from '../detect/operators.js';
import { addon } from '../native.js';

const ESCAPE =
  /\\(?:[nrt"\\]|u[\da-fA-F]{4})|&#?\w{2,16};|%[0-7][\dA-F]|%[C-F][\dA-F](?:%[89AB][\dA-F]){1,3}/g;
const SHORT_ESCAPES: Readonly<Record<string, string>> = { n: '\n', '"': '"' };

function decode(sequence: string): string {
  if (sequence[0] !== '\\') return addon.fold(sequence);
  return sequence[1] === 'u' ? decodeJsonString(sequence) : (SHORT_ESCAPES[sequence[1]!] ?? ' ');
}

export class SeenText {
  readonly text: string;
  /** Where each unit of `text`, and its end, stands as written. Undefined if the two are the same. */
  private offsets: number[] | undefined = undefined;

  constructor(written: string) {
    let copied = 0;
    const copyTo = (end: number): void => {
      this.offsets ??= [];
      while (copied < end) this.offsets.push(copied++);
    };
    this.text = written.replace(ESCAPE, (sequence, at: number) => {
      const seen = decode(sequence);
      if (seen === sequence) return sequence;
      copyTo(at);
      for (let unit = 0; unit < seen.length; unit++) this.offsets!.push(at);
      copied += sequence.length;
      return seen;
    });
    if (this.offsets !== undefined) copyTo(written.length + 1);
  }

  toWritten(offset: number): number {
    return this.offsets?.[offset] ?? offset;
  }

  /** An offset inside an escape goes to its end. */
  fromWritten(offset: number): number {
    return this.offsets?.findIndex((each) => each >= offset) ?? offset;
  }
}
