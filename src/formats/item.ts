import type { Role, TextKind } from './table.js';

export const NO_SLOT = -1;
const MAX_REMEMBERED_UNITS = 1024;

/** What the walk makes of a value that has no role. */
interface Unknown {
  /** `loose` is a string that is scanned whole, `piece` one that may stream, and `data` any other JSON. */
  is: 'loose' | 'piece' | 'data';
  /** The nearest key, as context. */
  label: string | undefined;
  /** Tells the place from others. It may hold the model's text, so it is never reported. */
  path: string;
  /** A line of the frame, and not a JSON string. */
  isLine: true;
  /** A number or a list, which is taken as it is written. */
  isRaw: true;
  /** It stands where the provider's values are whole, so it waits for nothing by itself. */
  isWhole: boolean;
  /** It may be the model's text, and so be cut off with that. */
  mayBeCut: boolean;
  /** A number that stands where only text does. */
  isText: boolean;
}

type KeysOf<Union> = Union extends unknown ? keyof Union : never;
type ValueIn<Union, Key> = Union extends unknown ? (Key extends keyof Union ? Union[Key] : never) : never;
export type RoleFields = { [Key in KeysOf<Role | Unknown>]?: ValueIn<Role | Unknown, Key> };

/** A role bound to the place of its value. One class for all roles keeps the per-frame code monomorphic. */
export class Item {
  /** Indexes into the frame's values. */
  slot = NO_SLOT;
  keySlot = NO_SLOT;
  toolSlot = NO_SLOT;
  /** For a delta: its frame may be sent twice, since it holds nothing else that a client must get only once. */
  isSplittable = false;
  /** Its value tells channels or notes apart. */
  isKey = false;
  /** Where its value stands: positions in the JSON or, for a line, among the frame's lines. */
  route: readonly number[] = [];
  rangeSlots: readonly number[] | undefined = undefined;
  /** The latest value here that had no finding, and for which detector. Most with no role never change. */
  private lastClean: string | undefined = undefined;
  private cleanFor = -1;
  readonly channel: string;
  readonly group: string;
  readonly kind: TextKind;
  /** Its value is JSON text, and not the content of a string. */
  readonly hasJsonValue: boolean;
  /** The rest of the role. Its nodes are left out, since a plan outlives the frame that it came from. */
  readonly role: RoleFields;

  constructor(
    readonly is: (Role | Unknown)['is'],
    role: RoleFields,
  ) {
    this.role =
      role.key || role.range || role.tool
        ? { ...role, key: undefined, range: undefined, tool: undefined }
        : role;
    this.channel = role.channel ?? role.name ?? '';
    this.group = role.group ?? '';
    this.kind = role.kind ?? 'tool';
    this.hasJsonValue =
      is === 'json' || is.endsWith('offset') || is === 'data' || is === 'loose tokens' || role.isRaw === true;
  }

  wasClean(value: string, detector: number): boolean {
    return detector === this.cleanFor && value === this.lastClean;
  }

  remember(clean: string, detector: number): void {
    if (clean.length > MAX_REMEMBERED_UNITS) return;
    this.cleanFor = detector;
    // A copy: a slice would keep the rest of its frame alive.
    this.lastClean = ` ${clean}`.slice(1);
  }
}
