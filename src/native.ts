import { join } from 'node:path';
import { CommitHorizonError } from './errors.js';

export type EngineHandle = { readonly brand: 'engine' };
export type CursorHandle = { readonly brand: 'cursor' };

export interface NativeSource {
  regex: string;
  ignoreCase: boolean;
}

export interface NativeGuard extends NativeSource {
  mustMatch: boolean;
}

export interface NativePattern extends NativeSource {
  before: NativeGuard[];
  after: NativeGuard[];
  allow: NativeSource[];
  validated: boolean;
  wantsContext: boolean;
}

/** Spans are UTF-8 bytes, by pattern; Infinity if unbounded. */
export interface CompiledSet {
  engine: EngineHandle;
  spans: number[];
  guardSpans: number[];
}

/**
 * Settled matches. Each has the numbers named in `Field`, and adds its context and then its value,
 * both folded, to the string.
 */
export type CandidateBatch = [numbers: Float64Array, strings: string];

export const Field = {
  pattern: 0,
  start: 1,
  end: 2,
  jsonPlace: 3,
  unsure: 4,
  allowed: 5,
  contextLength: 6,
  valueLength: 7,
  count: 8,
} as const;

export const JsonPlace = { outside: 0, betweenValues: 1, inString: 2 } as const;

/** The most context that comes with a candidate, in UTF-16 units. */
export const CONTEXT_UNITS = 65;

/** Twice the UTF-16 units behind the horizon, plus 1 if there are candidates to `take`. */
export type Progress = number;

interface Addon {
  compile(patterns: NativePattern[], cacheBytes?: number): CompiledSet | { pattern: number; error: string };
  /** Replaces typographic characters by the ASCII ones that patterns see. */
  fold(text: string): string;
  scan(engine: EngineHandle, text: string): CandidateBatch | undefined;
  open(engine: EngineHandle): CursorHandle;
  push(cursor: CursorHandle, text: string): Progress;
  /** Judges held text as if it ended here. */
  settle(cursor: CursorHandle): Progress;
  /** Moves the horizon to `offset`, in UTF-16 units, or to the next character. */
  force(cursor: CursorHandle, offset: number): Progress;
  take(cursor: CursorHandle): CandidateBatch;
  close(cursor: CursorHandle): void;
  /** On this thread. */
  openCursors(): number;
}

function load(): Addon {
  try {
    return require('node-gyp-build')(join(__dirname, '..'));
  } catch (thrown) {
    const cause = (thrown as Error).message.trim().split('\n')[0];
    throw new CommitHorizonError(
      'ADDON_LOAD_FAILED',
      `commit-horizon could not load its addon on ${process.platform}-${process.arch} with Node ` +
        `${process.versions.node} (${cause}). To build it from source, install Python 3, make and a C++20 ` +
        'compiler, and run "npm rebuild commit-horizon" with install scripts allowed.',
    );
  }
}

export const addon: Addon = load();
