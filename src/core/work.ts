// Long work is written as a generator that says `if (isDue(units)) yield` wherever it may pause. The same code then
// runs to its end at once, or in slices between which the event loop turns.

import { AsyncResource } from 'node:async_hooks';
import timers from 'node:timers';
import { now } from './built-ins.js';

/** Taken now: a turn that a user's fake timers swallowed would hold up all work from then on. */
const { setImmediate } = timers;

export type Work<Result = void> = Generator<void, Result, void>;
export type Signal = AbortSignal | null | undefined;

/** No result depends on these, which tests show by making them tiny. */
export const pace = {
  /** What all waiting work together gets of one turn of the event loop. Work that has just come gets as much. */
  sliceMs: 8,
  /** The UTF-16 units of a text that are scanned in one step. */
  pieceUnits: 4096,
};

/** A value or a node counts as this many units of text. */
const ITEM_UNITS = 64;
/** Copying and hashing are this much quicker than scanning. */
const BULK_FACTOR = 64;

let deadline = Number.POSITIVE_INFINITY;
let unitsSinceClock = 0;

/** Counts a step, with the text that it has read. True if the slice is over. */
export function isDue(units = 0): boolean {
  if (deadline === Number.POSITIVE_INFINITY) return false;
  unitsSinceClock += ITEM_UNITS + units;
  if (unitsSinceClock < pace.pieceUnits) return false;
  unitsSinceClock = 0;
  return now() >= deadline;
}

/** Too long for one step. */
export const isLong = (text: string): boolean => text.length > pace.pieceUnits;

/** What is copied or hashed in one step. */
export const bulkUnits = (): number => pace.pieceUnits * BULK_FACTOR;

/** Where the piece ends that starts at `from`. No piece splits a character. */
export function pieceEnd(text: string, from: number, units = pace.pieceUnits): number {
  const end = from + units;
  if (end >= text.length) return text.length;
  return (text.charCodeAt(end) & 0xfc00) === 0xdc00 ? end + 1 : end;
}

export function* eachPiece(text: string, step: (from: number, to: number) => void, units?: number): Work {
  for (let from = 0, to = 0; from < text.length; from = to) {
    to = pieceEnd(text, from, units);
    step(from, to);
    if (isDue(to - from)) yield;
  }
}

export function* each<Item>(items: Iterable<Item>, step: (item: Item) => void): Work {
  for (const item of items) {
    step(item);
    if (isDue()) yield;
  }
}

/**
 * For a list that may be long. `step` returns the units of text that it has read. A hot loop in a larger generator
 * would have V8 compile all of that several times.
 */
export function* eachOf<Item>(list: readonly Item[], step: (item: Item) => number): Work {
  for (let at = 0; at < list.length; at++) if (isDue(step(list[at]!))) yield;
}

/** One step, where work is asked for. */
// biome-ignore lint/correctness/useYield: it has nowhere to pause
export function* asWork<Result>(step: () => Result): Work<Result> {
  return step();
}

/** For what takes work only in some of its implementations. */
export type MayBeWork<Result extends boolean | object> = Result | Work<Result>;

export function* resultOf<Result extends boolean | object>(given: MayBeWork<Result>): Work<Result> {
  return Symbol.iterator in Object(given) ? yield* given as Work<Result> : (given as Result);
}

/** Runs it to its end, also inside a slice of other work. */
export function atOnce<Result>(work: Work<Result>): Result {
  const outer = deadline;
  deadline = Number.POSITIVE_INFINITY;
  try {
    for (;;) {
      const step = work.next();
      if (step.done) return step.value;
    }
  } finally {
    deadline = outer;
  }
}

/** Runs until that time. True if the work is over. */
type Job = (until: number) => boolean;

const waiting: Job[] = [];
/** What new work has taken of this turn. */
let spentMs = 0;
let hasTurn = false;

function awaitTurn(): void {
  if (!hasTurn) setImmediate(takeTurn);
  hasTurn = true;
}

function takeTurn(): void {
  const until = now() + pace.sliceMs;
  hasTurn = false;
  spentMs = 0;
  for (let job = waiting.shift(); job !== undefined; job = waiting.shift()) {
    if (!job(until)) waiting.push(job);
    if (now() >= until) break;
  }
  if (waiting.length > 0) awaitTurn();
}

/** Short work is over before this returns. Once `signal` aborts, paused work is closed, and this rejects. */
export function inSlices<Result>(work: Work<Result>, signal?: Signal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const run: Job = (until) => {
      const outer = deadline;
      deadline = until;
      try {
        const step = work.next();
        if (step.done) resolve(step.value);
        return step.done === true;
      } catch (thrown) {
        reject(thrown);
        return true;
      } finally {
        deadline = outer;
      }
    };
    const resume: Job = (until) => {
      if (!signal?.aborted) return run(until);
      work.return(undefined as Result);
      reject(signal.reason);
      return true;
    };
    const start = now();
    const isOver = spentMs < pace.sliceMs && run(start + pace.sliceMs - spentMs);
    spentMs += now() - start;
    // A user's callback must see the asynchronous context of its own request.
    if (!isOver) waiting.push(AsyncResource.bind(resume));
    awaitTurn();
  });
}

/** Tells `onTime` of the milliseconds that each of its slices takes. */
export function* timed<Result>(work: Work<Result>, onTime: (milliseconds: number) => void): Work<Result> {
  try {
    for (;;) {
      const start = now();
      try {
        const step = work.next();
        if (step.done) return step.value;
      } finally {
        onTime(now() - start);
      }
      yield;
    }
  } finally {
    work.return(undefined as Result);
  }
}
