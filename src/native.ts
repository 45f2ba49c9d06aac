import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CommitHorizonError } from './core/errors.js';

export type EngineHandle = { readonly brand: 'engine' };
export type CursorHandle = { readonly brand: 'cursor' };
export type KnownHandle = ArrayBuffer & { readonly brand: 'known values' };
export type SeedHandle = ArrayBuffer & { readonly brand: 'placeholder seed' };
/** Triples of a start, an end and an item. */
export type KnownPlaces = Uint32Array;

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
 * Settled matches. Each has the numbers named in `Field`, and the string has its column's header, its
 * context and its value, all folded. Matches of one value may share these.
 */
export type CandidateBatch = [numbers: Float64Array, strings: string];

export const Field = {
  pattern: 0,
  start: 1,
  end: 2,
  jsonPlace: 3,
  unsure: 4,
  allowed: 5,
  stringsStart: 6,
  headerLength: 7,
  contextLength: 8,
  valueLength: 9,
  count: 10,
} as const;

export const JsonPlace = { outside: 0, betweenValues: 1, inString: 2, inNumber: 3 } as const;

/** The most context that comes with a candidate, in UTF-16 units. */
export const CONTEXT_UNITS = 65;

/** Indexes into `registers`, which describe a cursor after a push, `settle`, `force` or `release`. */
export const Register = {
  /** Text that has not been released. */
  heldUnits: 0,
  heldBytes: 1,
  /** Text behind the native horizon. */
  unsettledUnits: 2,
  hasCandidates: 3,
} as const;

/** Offsets and units are UTF-16; bytes are UTF-8. */
interface Addon {
  readonly registers: Int32Array;
  compile(patterns: NativePattern[], cacheBytes?: number): CompiledSet | { pattern: number; error: string };
  /** The text as seen: markup decoded, and typographic characters replaced by ASCII ones. */
  fold(text: string): string;
  scan(engine: EngineHandle, text: string | readonly string[]): CandidateBatch | undefined;
  /** The unfinished matches that a text ends far into. `unsure` marks those that wait for a guard after them. */
  scanUnderway(engine: EngineHandle, text: string): CandidateBatch | undefined;
  /** The same for a cursor's text so far. It changes nothing. */
  underway(cursor: CursorHandle): CandidateBatch | undefined;
  /** True if neither text has a match, and any text would have the same matches after both. */
  leadAlike(engine: EngineHandle, text: string, other: string): boolean;
  /** A `closed` handle is used again, and returned. Nothing else may have it. */
  open(engine: EngineHandle, closed?: CursorHandle): CursorHandle;
  /** Scans more text, and holds all of it. */
  pushAndHold(cursor: CursorHandle, text: string): undefined;
  /** Also releases the text before the horizon, unless there are candidates. */
  pushAndRelease(cursor: CursorHandle, text: string): undefined;
  /** Also returns what it released, if anything. */
  pushAndReturn(cursor: CursorHandle, text: string): string | undefined;
  /** Judges held text as if it ended here. */
  settle(cursor: CursorHandle): void;
  /** Moves the horizon to `offset`, or to the next character. */
  force(cursor: CursorHandle, offset: number): void;
  /** Removes and returns the oldest held text. */
  release(cursor: CursorHandle, units: number): string;
  /** Units in the oldest whole characters that have at most `bytes`; no more than `limit`. */
  prefixWithin(cursor: CursorHandle, bytes: number, limit: number): number;
  /** The same, with at least `bytes`. */
  prefixCovering(cursor: CursorHandle, bytes: number, limit: number): number;
  take(cursor: CursorHandle): CandidateBatch;
  close(cursor: CursorHandle): void;
  /** The offset in bytes of the quote that closes the string whose content is at `start`; -1 if it is broken. */
  jsonStringEnd(bytes: Uint8Array, start: number, end: number): number;
  /** A string's content with its escapes resolved. Undefined if it is not UTF-8. */
  decodeJsonString(bytes: Uint8Array, start: number, end: number): string | undefined;
  /** The offset of the first `_` or `-` that has eleven small letters or digits after it, all in the range. -1 if none. */
  nextCodeMark(bytes: Uint8Array, start: number, end: number): number;
  /** Goes on from a hash, over the text's whole groups of four units. */
  hashText(hash: number, text: string): number;
  /** A list of known values. It adds to `blocks`, which must live as long as it does. */
  openKnown(blocks: ArrayBuffer[], seedHigh: number, seedLow: number): KnownHandle;
  /** Adds a value unless it is there as that kind, and returns its item. */
  addKnown(known: KnownHandle, blocks: ArrayBuffer[], value: string, kind: number): number;
  /** Adds parts of the text as values, and writes their items. */
  addAllKnown(known: KnownHandle, blocks: ArrayBuffer[], text: string, places: KnownPlaces): void;
  /** Zero if the text is no spelling of a value. */
  knownItem(known: KnownHandle, text: string): number;
  knownSpelling(known: KnownHandle, item: number): string;
  /**
   * The spellings that start before `limit` and lie inside no place of `covered`, or else an outcome; see
   * native/vault/known_values.h. `isCut`: a value may go on past the text.
   */
  findKnown(
    known: KnownHandle,
    text: string,
    limit: number,
    isCut: boolean,
    covered?: KnownPlaces,
  ): KnownPlaces | number;
  /**
   * What an entity's placeholders share: a key of at most 64 bytes, what stands before their code, and the
   * message up to the value. Tests set `isPortable`, to try the code that other processors run.
   */
  placeholderSeed(key: Uint8Array, prefix: string, start: Uint8Array, isPortable?: boolean): SeedHandle;
  /** The value and the variant are escaped as in JSON. */
  placeholderOf(seed: SeedHandle, value: string, variant?: string): string;
  /** For tests: cursors open on this thread, and the external memory that V8 knows of. */
  openCursors(): number;
  externalBytes(): number;
  /** For the benchmark: how many states an engine has built, in all its automata. */
  statesOf(engine: EngineHandle): number;
}

const BUNDLED =
  'commit-horizon has been bundled, so it cannot find its addon and recognizers. Mark the package as ' +
  "external: in Next, serverExternalPackages: ['commit-horizon']; in esbuild, --external:commit-horizon; " +
  'in webpack, externals; in Vite, ssr.external.';

/** A bundle has another folder, a made-up one, or no `__dirname` at all. */
function isBundled(): boolean {
  try {
    return JSON.parse(readFileSync(join(__dirname, '../package.json'), 'utf8')).name !== 'commit-horizon';
  } catch {
    return true;
  }
}

const NO_ADDONS =
  'commit-horizon needs a native addon, which Cloudflare Workers cannot load. Run "commit-horizon proxy" on ' +
  'Node, Bun or Deno, and point your client at it.';

const FORBIDDEN =
  'commit-horizon needs a native addon, which this process may not load. In Node, pass --allow-addons ' +
  'with the permission model, and leave out --no-addons; in Deno, pass --allow-ffi, --allow-read and ' +
  '--allow-env. Or run "commit-horizon proxy" elsewhere, and point your client at it.';

function load(): Addon {
  // The package's `workerd` export is this file, so that no other module fails there first.
  if ((globalThis as { navigator?: { userAgent: string } }).navigator?.userAgent === 'Cloudflare-Workers') {
    throw new CommitHorizonError('ADDON_LOAD_FAILED', NO_ADDONS);
  }
  try {
    return require('node-gyp-build')(join(__dirname, '..'));
  } catch (thrown) {
    const { code, name } = thrown as NodeJS.ErrnoException;
    if (code === 'ERR_DLOPEN_DISABLED' || code === 'ERR_ACCESS_DENIED' || name === 'NotCapable') {
      throw new CommitHorizonError('ADDON_LOAD_FAILED', FORBIDDEN);
    }
    if (isBundled()) throw new CommitHorizonError('ADDON_LOAD_FAILED', BUNDLED);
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
