// Finds the parts of a request that the provider signed when the model wrote them.

import { bulkUnits, isDue, type Work } from '../../core/work.js';
import type { Turn } from '../../formats/walk-request.js';
import { historyNameAt } from '../../json/history-names.js';
import type { JsonNode } from '../../json/node.js';

/** Every key of a signature, or type of a sealed item, has one of these in it. */
export const SIGNED = ['ignature', 'ncrypted', 'edacted'];

/** A response may come back as several turns in a row, of which only one has a signature. */
export interface SignedRun {
  turns: Turn[];
  signatures: JsonNode[];
}

export const isModels = ({ by }: Turn): boolean => by === 'assistant' || by === 'call';

export function* includesAny(utf8: Buffer, parts: readonly string[]): Work<boolean> {
  const step = bulkUnits();
  for (let from = 0; from < utf8.length; from += step) {
    if (parts.some((part) => utf8.subarray(from, from + step + part.length).includes(part))) return true;
    if (isDue(step)) yield;
  }
  return false;
}

/** Its role and its text are all that it has. */
const isPlainMessage = ({ node, values }: Turn): boolean =>
  node?.size === 4 && node.get('role') !== undefined && values[0]?.role.is === 'text';

export function* signedRuns(turns: readonly Turn[]): Work<SignedRun[]> {
  const runs: SignedRun[] = [];
  for (const [index, turn] of turns.entries()) {
    if (!isModels(turn)) continue;
    if (index === 0 || !isModels(turns[index - 1]!)) runs.push({ turns: [], signatures: [] });
    const run = runs.at(-1)!;
    run.turns.push(turn);
    if (isPlainMessage(turn)) continue;
    for (let at: JsonNode | undefined = turn.node; at !== undefined; at = at.following(turn.node!)) {
      if (historyNameAt(at)?.kind === 'signature') run.signatures.push(at);
      if (isDue()) yield;
    }
  }
  return runs;
}

/** The objects that have a signature, in the order of the text. */
export function* signedParts(turns: readonly Turn[]): Work<JsonNode[]> {
  const runs = yield* signedRuns(turns);
  return runs
    .flatMap(({ signatures }) => signatures.map(({ parent }) => parent!))
    .sort((a, b) => a.end - b.end);
}
