// The values of a streamed call whose label or media type may still come, in a later member of their object.

import type { Splice } from '../../../core/edits.js';
import { FILE_KEY, MEDIA_TYPE_KEYS } from '../../../json/fields.js';
import { mayBeNamedLater } from '../../../json/labels.js';
import { BESIDE } from '../../../json/node.js';
import type { Outline } from '../../../json/outline.js';

export type EditValue = (label: string | undefined, mediaType?: string) => readonly Splice[];

interface Waiting {
  object: Outline;
  start: number;
  end: number;
  edit(): readonly Splice[];
}

/** The outermost object in which a later member may still name a value. `start` is what has come of it. */
export function namingObject(value: Outline, start: string): Outline | undefined {
  let object: Outline | undefined;
  for (let at = value; at.parent !== undefined; at = at.parent) {
    if (at.key !== undefined && mayBeNamedLater(at.key, at === value ? start : ' ')) object = at.parent;
  }
  return object;
}

/** Offsets are UTF-16 units of the call's input. */
export class AwaitedLabels {
  private waiting: Waiting[] = [];

  constructor(private readonly onEdits: (edits: readonly Splice[]) => void) {}

  /** Where the first value starts that waits. */
  get start(): number | undefined {
    return this.waiting[0]?.start;
  }

  /** Edits a whole value now or, if a member beside it may be its context, once that has had its chance. */
  judge(start: number, value: Outline, edit: EditValue): void {
    const { end, parent } = value;
    const isFile = value.type === 'string' && FILE_KEY.test(value.key ?? '');
    const object = namingObject(value, value.readName()) ?? (isFile ? parent : undefined);
    const beside = (key: string): string | undefined =>
      parent!
        .firstChildren(BESIDE.members)
        .find((member) => member.key === key && value.reaches(member))
        ?.readName();
    const judged = (): readonly Splice[] =>
      edit(value.label, isFile ? MEDIA_TYPE_KEYS.map(beside).find(Boolean) : undefined);
    if (object === undefined) this.onEdits(judged());
    else this.waiting.push({ object, start, end, edit: judged });
  }

  /** Edits those that nothing from `offset` on can name, and those of an object that has `closed`. */
  reach(offset: number, closed?: Outline): void {
    if (this.waiting.length === 0) return;
    const isDue = ({ object, end }: Waiting): boolean => object === closed || offset - end > BESIDE.units;
    const due = this.waiting.filter(isDue);
    this.waiting = this.waiting.filter((each) => !isDue(each));
    for (const { edit } of due) this.onEdits(edit());
  }

  end(): void {
    this.reach(Number.POSITIVE_INFINITY);
  }
}
