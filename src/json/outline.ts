// What is kept of streamed JSON, so that its values get the labels that they would get in a parsed document.

import { type Labelled, labelOf, MAX_COLUMNS } from './labels.js';
import { BESIDE, type JsonType } from './node.js';

/** Bounds the values that are kept below one object or list. */
const MAX_WEIGHT = 4096;

export class Outline implements Labelled {
  /** In UTF-16 units of the input. */
  end = Number.POSITIVE_INFINITY;
  ahead: Labelled | undefined = undefined;
  private text = '';
  /** The text of the child that has closed last, and of the one before this, if they are strings. */
  private lastString: string | undefined = undefined;
  private readonly previous: string | undefined;
  private weight = 1;
  private readonly children: Outline[] = [];

  constructor(
    readonly type: JsonType,
    readonly parent: Outline | undefined,
    readonly key: string | undefined,
    readonly position: number,
    private readonly keyHasFinding: boolean,
  ) {
    this.previous = parent?.lastString;
    const limit = key === undefined ? MAX_COLUMNS : BESIDE.members;
    if (position < limit && parent?.children.length === position) parent.children.push(this);
  }

  /** By all that has come so far. */
  get label(): string | undefined {
    return this.parent && labelOf(this, this.parent.label, this.keyHasFinding);
  }

  close(end: number, text = ''): void {
    const { parent } = this;
    this.end = end;
    this.text = text;
    if (parent !== undefined) parent.lastString = this.type === 'string' ? text : undefined;
    if (parent?.children.at(-1) !== this) return;
    if (parent.weight + this.weight <= MAX_WEIGHT) parent.weight += this.weight;
    else this.children.length = 0;
  }

  firstChildren(count: number): readonly Outline[] {
    return this.children.slice(0, count);
  }

  reaches({ end }: Outline): boolean {
    return end - this.end <= BESIDE.units;
  }

  readName(): string {
    return this.text;
  }

  readPrevious(): string | undefined {
    return this.previous;
  }
}
