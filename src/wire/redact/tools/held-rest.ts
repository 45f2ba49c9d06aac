// The rest of a streamed call, from a row on whose columns may still be declared. It waits as text, since its
// cells would take far more memory one by one.

import { Buffer } from 'node:buffer';
import { BESIDE, type JsonNode } from '../../../json/node.js';
import type { Outline } from '../../../json/outline.js';
import { locateJson } from '../../../json/parser.js';
import { GrowingText } from '../../../stream/growing-text.js';

export class HeldRest {
  /** In UTF-8. */
  bytes = 0;
  private readonly held = new GrowingText();

  /** `open` are the objects and lists that it starts in, outermost first. */
  constructor(private readonly open: readonly Outline[]) {}

  get text(): string {
    return this.held.slice();
  }

  append(text: string): void {
    this.held.append(text);
    this.bytes += Buffer.byteLength(text);
  }

  /** A node for each of `open`, with all that it gains in the rest. Undefined if that is no JSON. */
  parse(mayBeCut: boolean): JsonNode[] | undefined {
    const { open } = this;
    // Blanks stand for the members that have left, so that the first ones keep their positions.
    const blanks = open
      .slice(1)
      .map(({ key, position }) => (key === undefined ? 0 : Math.min(position, BESIDE.members)));
    const openings = open.map(({ type }, at) =>
      type === 'array' ? '[' : `{${'"":0,'.repeat(blanks[at]!)}"":`,
    );
    const root = locateJson({ text: openings.join('') + this.text, unit: 'text' }, 0, mayBeCut);
    if (root === undefined) return undefined;
    const nodes = [root];
    for (const count of blanks) nodes.push(nodes.at(-1)!.firstChildren(count + 1)[count]!);
    return nodes;
  }
}
