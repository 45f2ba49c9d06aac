// Scans a complete text in pieces, as work that may pause. It finds exactly what the detector finds in all of it.

import { eachPiece, isDue, isLong, pieceEnd, type Work } from '../core/work.js';
import { addon, type EngineHandle, Register } from '../native.js';
import { FindingQueue } from './finding-queue.js';
import type { PendingFinding, Policy } from './findings.js';
import type { NameSource } from './names.js';
import type { PlaceholderSource, Source } from './sources.js';
import { TermSource, type Terms } from './terms.js';

/** More than a placeholder's code, with the underscore and the letter before it. */
const CODE_REACH = 32;

/** What is needed of a detector. */
interface Sources extends Policy {
  readonly engine: EngineHandle;
  readonly terms: readonly Terms[];
  readonly placeholders: PlaceholderSource | undefined;
  readonly names: NameSource | undefined;
  find(text: string): PendingFinding[];
}

type Reader = Pick<Source, 'settle' | 'close'> & { push(text: string): void };

function openPatterns({ engine }: Sources, queue: FindingQueue): Reader {
  const cursor = addon.open(engine);
  const receive = (): boolean => {
    const hasCandidates = addon.registers[Register.hasCandidates] === 1;
    if (hasCandidates) queue.add(addon.take(cursor));
    return hasCandidates;
  };
  return {
    push(text) {
      addon.pushAndRelease(cursor, text);
      // A cursor that has candidates releases nothing, and so would keep all of a dense text.
      if (receive()) addon.pushAndRelease(cursor, '');
    },
    settle() {
      addon.settle(cursor);
      receive();
    },
    close: () => addon.close(cursor),
  };
}

function* reading(text: string, reader: Reader): Work {
  try {
    yield* eachPiece(text, (from, to) => reader.push(text.slice(from, to)));
    reader.settle();
  } finally {
    reader.close?.();
  }
}

export function* mayHavePlaceholder(placeholders: PlaceholderSource, text: string): Work<boolean> {
  for (let from = 0, to = 0; from < text.length; from = to) {
    to = pieceEnd(text, from);
    if (placeholders.mayBeIn(text.slice(from, to + CODE_REACH))) return true;
    if (isDue(to - from)) yield;
  }
  return false;
}

/** What `detector.find` gives. The sources read in the same order, which decides between equal matches. */
export function* finding(detector: Sources, text: string): Work<PendingFinding[]> {
  if (!isLong(text)) return detector.find(text);
  const { placeholders } = detector;
  const queue = new FindingQueue(detector);
  yield* reading(text, openPatterns(detector, queue));
  for (const terms of detector.terms) yield* reading(text, new TermSource(terms, queue));
  if (placeholders !== undefined && (yield* mayHavePlaceholder(placeholders, text)))
    yield* reading(
      text,
      placeholders.open((match) => queue.addPlaceholder(match)),
    );
  return queue.takeBefore(text.length);
}

/** What `finding` has found in a text, merged with the model's findings. */
export function* addingNames(
  detector: Sources,
  found: PendingFinding[],
  text: string,
  label?: string,
): Work<PendingFinding[]> {
  if (detector.names === undefined) return found;
  const queue = new FindingQueue(detector);
  const source = detector.names.open(detector, (segment) => queue.addSegment(segment), label);
  let added = 0;
  // The two go side by side, since the queue is quick only near its end.
  yield* eachPiece(text, (from, to) => {
    const first = added;
    while (added < found.length && found[added]!.start < to) added++;
    queue.addAgain(found.slice(first, added));
    source.push(text.slice(from, to));
  });
  source.settle();
  return queue.takeBefore(text.length);
}
