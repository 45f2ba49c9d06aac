// Known turns that stand side by side are left out as one stretch, so a request costs what is new in it and not the
// number of its turns.

import { firstAfter, type Range } from '../../core/offsets.js';
import type { Holder } from '../../formats/request.js';
import { type MemoryBasis, rangeOf, type Stretch, type Turn } from '../../formats/walk-request.js';

const NO_VALUES: Turn['values'] = [];
const ONLY_COMMA = /^\s*,\s*$/;
/** Bytes between two items of an indented list. */
const MAX_GAP = 64;
/** With more sides than this, some round begins and ends among them, and no other turn depends on that. */
const MAX_SIDES = 4;

/** A stretch while turns are added to it. */
type Growing = {
  -readonly [Key in keyof Stretch]: Stretch[Key] extends readonly (infer Item)[] ? Item[] : Stretch[Key];
};

function addSide(sides: Holder[], holder: Holder): void {
  if ((holder !== 'call' && holder !== 'tool') || sides.at(-1) === holder) return;
  if (sides.length === MAX_SIDES) sides.pop();
  else sides.push(holder);
}

/** The stretches of a prefix, from those that the request had and the turns that it has read. In the order of the text. */
export class Stretches {
  readonly list: Stretch[] = [];
  /** The last of the list, if that is not shared with an earlier prefix. */
  private own: Growing | undefined = undefined;

  /** `codes` are in the bytes that were read. */
  constructor(
    private readonly utf8: Buffer,
    private readonly codes: readonly Range[],
  ) {}

  addKnown(stretch: Stretch): void {
    if (!this.adjoins(stretch.start)) {
      this.list.push(stretch);
      this.own = undefined;
      return;
    }
    const own = this.reaching(stretch);
    own.turns = own.turns.concat(stretch.turns);
    own.replays = own.replays.concat(stretch.replays);
    own.codes = own.codes.concat(stretch.codes);
    for (const holder of stretch.sides) addSide(own.sides, holder);
  }

  /** `shift` leads from the bytes that were read to those of all the request. */
  addRead(
    { by, node, values }: Turn,
    shift: number,
    basis: MemoryBasis | undefined,
    line: number | undefined,
  ): void {
    const { codes } = this;
    const start = node!.start + shift;
    const end = node!.end + shift;
    const own = this.reaching({ by, start, end });
    const written = values.map((value) => {
      const range = rangeOf(value);
      addSide(own.sides, value.holder);
      return { start: range[0] + shift, end: range[1] + shift, holder: value.holder };
    });
    own.turns.push({ by, values: NO_VALUES, written, basis });
    if (line !== undefined) own.replays.push({ line, start });
    for (
      let at = firstAfter(codes, node!.start, 'start');
      at < codes.length && codes[at]!.start < node!.end;
      at++
    )
      own.codes.push(codes[at]!.start + shift, codes[at]!.end + shift);
  }

  /** Each is an item of a list, so with a comma alone between them it is the same list. */
  private adjoins(start: number): boolean {
    const end = this.list.at(-1)?.end;
    return (
      end !== undefined && start - end <= MAX_GAP && ONLY_COMMA.test(this.utf8.toString('latin1', end, start))
    );
  }

  /** The stretch that now ends with that turn. */
  private reaching({ by, start, end }: Range & { by: Holder }): Growing {
    const last = this.adjoins(start) ? this.list.pop() : undefined;
    const own =
      last !== undefined && last === this.own
        ? this.own
        : {
            by,
            values: NO_VALUES,
            start: last?.start ?? start,
            end,
            turns: last?.turns.slice() ?? [],
            sides: last?.sides.slice() ?? [],
            replays: last?.replays.slice() ?? [],
            codes: last?.codes.slice() ?? [],
          };
    own.by = by;
    own.end = end;
    this.own = own;
    this.list.push(own);
    return own;
  }
}
