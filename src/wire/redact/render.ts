import type { Patch } from '../../formats/codecs/codec.js';
import { Item } from '../../formats/item.js';
import type { JsonNode } from '../../json/node.js';
import type { Frame, Pending } from '../read/frame.js';
import type { FrameParser } from '../read/frame-parser.js';
import { PendingAudio } from './audio.js';
import { LOST, PendingLooseTokens, PendingText, PendingTokens } from './pending.js';

/** The JSON that takes the place of each value that changes. */
export type Replacements = Map<Pending['place'], string>;

/**
 * What must also change in a frame that leaves after its stream has stopped: its ends are taken
 * out, and so is text that was never scanned. Undefined if the frame cannot leave at all.
 */
export function salvage(frame: Frame): Replacements | undefined {
  const { items } = frame.plan;
  const handled = new Set<Pending['place']>();
  for (let pending = frame.pending; pending !== undefined; pending = pending.next) {
    handled.add(pending.place);
    // A channel that stopped the stream as it closed is among no others that are cut off.
    if (pending instanceof PendingText && !pending.isReady()) pending.channel.cutOff();
  }
  if (frame.fixed !== undefined && frame.handled === 0) return undefined;
  const replacements: Replacements = new Map();
  for (const [index, item] of items.entries()) {
    if (item.role.final || (item.is === 'end' && item.role.undo === undefined)) return undefined;
    if (item.is === 'end') replacements.set(item, item.role.undo!);
    else if (index < frame.handled || handled.has(item) || /offset$|^lane$|^outcome$/.test(item.is)) continue;
    else if (item.is === 'tokens' || item.is === 'loose tokens') replacements.set(item, item.role.blank!);
    else if (['text', 'piece', 'copy', 'quote', 'token text'].includes(item.is)) replacements.set(item, '""');
    else return undefined;
  }
  return replacements;
}

/** Adds what the frame's pending values change, and tells the stream if that is text. */
export function collectReplacements(
  frame: Frame,
  stream: { hasEditedAnswer: boolean; hasEditedText: boolean; hasEdited: boolean },
  replacements: Replacements | undefined,
): Replacements | undefined {
  let dependents: Pending[] | undefined;
  for (let pending = frame.pending; pending !== undefined; pending = pending.next) {
    // Tokens and audio come last: whether they are emptied depends on the frame's other edits.
    if (
      pending instanceof PendingTokens ||
      pending instanceof PendingLooseTokens ||
      pending instanceof PendingAudio
    ) {
      dependents ??= [];
      dependents.push(pending);
      continue;
    }
    const json = pending.replacement();
    // A later pending for the same value builds on the earlier one.
    if (json === undefined || replacements?.has(pending.place)) continue;
    replacements ??= new Map();
    replacements.set(pending.place, json);
    stream.hasEdited = true;
    if (!(pending.place instanceof Item) || pending.place.is === 'loose') continue;
    stream.hasEditedText = true;
    stream.hasEditedAnswer ||= pending.place.kind === 'answer';
  }
  const isEdited = replacements !== undefined && replacements.size > 0;
  const { spelling } = frame.plan;
  if (spelling !== undefined && stream.hasEditedText)
    replacements = (replacements ?? new Map()).set(spelling, spelling.role.blank!);
  if (dependents === undefined) return replacements;
  for (const pending of dependents) {
    const json = pending instanceof PendingAudio ? pending.replacement(isEdited) : pending.replacement();
    if (json !== undefined) replacements = (replacements ?? new Map()).set(pending.place, json);
  }
  return replacements;
}

/** Proxies copy a delta into fields of their own, where a piece of a value looks clean. */
function editCopiesOfDeltas(frame: Frame, replacements: Replacements): void {
  const { items } = frame.plan;
  const isEditedDelta = (item: Item): boolean =>
    (item.is === 'text' || item.is === 'piece') && replacements.has(item) && frame.values[item.slot] !== '';
  const loose = items.filter((item) => item.is === 'loose' || (item.is === 'piece' && !isEditedDelta(item)));
  const edited = items.filter(isEditedDelta);
  if (loose.length === 0 || edited.length === 0) return;
  const byText = new Map(edited.map((delta) => [frame.values[delta.slot], replacements.get(delta)!]));
  for (const item of loose) {
    const json = byText.get(frame.values[item.slot]);
    if (json !== undefined) replacements.set(item, json);
  }
}

/** Takes out the citations that hold these values. Undefined if one is all that its frame says. */
function removeCitations(frame: Frame, values: readonly JsonNode[]): Patch[] | undefined {
  const patches: Patch[] = [];
  const byList = new Map<JsonNode, Set<JsonNode>>();
  for (const { parent } of values) {
    const element = [parent, parent?.parent].find((node) => node?.parent?.type === 'array');
    if (element !== undefined)
      byList.set(element.parent!, (byList.get(element.parent!) ?? new Set()).add(element));
    else if (frame.plan.deltas.length === 0) return undefined;
    else patches.push({ start: parent!.start, end: parent!.end, text: 'null' });
  }
  for (const [{ children }, lost] of byList) {
    const lastKept = children.findLastIndex((child) => !lost.has(child));
    for (const [at, child] of children.entries()) {
      if (!lost.has(child)) continue;
      // Each takes one comma with it.
      const start = at > lastKept && at > 0 ? children[at - 1]!.end : child.start;
      patches.push({ start, end: at < lastKept ? children[at + 1]!.start : child.end, text: '' });
    }
  }
  return patches;
}

const asLine = (text: string, { codec }: FrameParser): string =>
  codec?.isMultiline ? text : text.replace(/[\r\n]/g, ' ');

/** Writes the replacements into the frame. Every other byte stays. Nothing is left of a frame that must go. */
export function render(frame: Frame, replacements: Replacements, parser: FrameParser): Uint8Array {
  editCopiesOfDeltas(frame, replacements);
  const edited = [...replacements.keys()].filter((place) => place instanceof Item);
  const lost = edited.filter((item) => replacements.get(item) === LOST);
  const items = edited.filter((item) => replacements.get(item) !== LOST);
  const patches = lost.length === 0 ? [] : removeCitations(frame, parser.nodesOf(frame, lost));
  for (const item of lost) replacements.set(item, '""');
  if (patches === undefined) return new Uint8Array(0);
  for (const [index, { start, end, keyStart, keyEnd }] of parser.locate(frame, items).entries()) {
    const item = items[index]!;
    const json = replacements.get(item)!;
    patches.push({ start, end, text: item.role.isLine ? asLine(JSON.parse(json), parser) : json });
    const key = item.role.keyIfString;
    if (key !== undefined) patches.push({ start: keyStart!, end: keyEnd!, text: JSON.stringify(key) });
  }
  for (const [place, json] of replacements) {
    if (!(place instanceof Item)) patches.push({ start: place.start, end: place.end, text: json });
  }
  return parser.patch(
    frame,
    // Reversed, so that of two patches for one value the later comes first and wins: it empties the value.
    patches.reverse().sort((a, b) => a.start - b.start),
  );
}
