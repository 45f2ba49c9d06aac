import { applyEdits } from './core/edits.js';
import { wrongArgument } from './core/errors.js';
import { lazy } from './core/lazy.js';
import type { Fields } from './core/shape.js';
import { atOnce, type Work } from './core/work.js';
import { Detector, sharedDetector } from './detect/detector.js';
import { addingNames, finding } from './detect/long-text.js';
import type { NameSource } from './detect/names.js';
import { Strength } from './detect/operators.js';
import { OVERLAY_FIELDS, type Overlay } from './detect/options.js';
import type { Finding, Span } from './detect/types.js';
import type * as described from './formats/described/check.js';
import type * as formats from './formats/index.js';
import type * as serialize from './json/serialize.js';
import { checkOptions, invalidOption } from './options/index.js';
import {
  CONFIGURED,
  checkScannerOptions,
  checkStreamOptions,
  type ScannerOptions,
} from './scanner-options.js';
import type * as frameStream from './stream/frame-stream.js';
import type { Journal } from './stream/journal.js';
import { guardObserver, ObservedSession, type Observer } from './stream/observer.js';
import { Session } from './stream/session.js';
import {
  DEFAULT_SETTINGS,
  type FindingSink,
  overrideSettings,
  type StreamOptions,
  type StreamSettings,
} from './stream/settings.js';
import { TEXT_CHANNEL, TextRedactor, type TextStream } from './stream/text-stream.js';
import { VAULT_FIELD, type VaultOption } from './vault/field.js';
import type { VaultOptions } from './vault/options.js';
import type * as vaults from './vault/vault.js';
import type { Vault, VaultHost } from './vault/vault.js';
import type * as wire from './wire/index.js';
import type { BodyResult, ReplyOption, WireFormat, WireOptions, WireStream } from './wire/index.js';
import type * as record from './wire/record.js';

export interface RecognizerInfo {
  entity: string;
  maxSpan: Span;
}

/** What `redactValue` makes of a type. A number that has a finding becomes a string. */
export type Redacted<Value> = Value extends { toJSON(): infer Json }
  ? Redacted<Json>
  : Value extends number
    ? number | string
    : Value extends string
      ? string
      : { -readonly [Key in keyof Value]: Redacted<Value[Key]> };

// Text alone needs none of these, and they are most of the code.
const loadDescribed = lazy((): typeof described => require('./formats/described/check.js'));
const loadFormats = lazy((): typeof formats => require('./formats/index.js'));
const loadFrames = lazy((): typeof frameStream => require('./stream/frame-stream.js'));
const loadWire = lazy((): typeof wire => require('./wire/index.js'));
const loadRecords = lazy((): typeof record => require('./wire/record.js'));
const loadSerialize = lazy((): typeof serialize => require('./json/serialize.js'));
const loadVaults = lazy((): typeof vaults => require('./vault/vault.js'));
const wireFields = lazy(
  (): Fields => ({ ...VAULT_FIELD, ...loadWire().WIRE_FIELDS, ...loadWire().REPLY_FIELD }),
);

const toSpan = (bytes: number): Span => (Number.isFinite(bytes) ? bytes : 'unbounded');

interface Parts extends Omit<VaultHost, 'formats'> {
  formats: () => formats.Formats;
  configured: object | undefined;
}

/** Compiled recognizers. Make one with `createScanner`, and share it between streams. */
export class Scanner {
  /** The longest possible match of any recognizer. */
  readonly maxSpan: Span;
  readonly recognizers: readonly RecognizerInfo[];
  readonly #parts: Parts;

  /** @internal */
  constructor(parts: Parts) {
    this.#parts = parts;
    const { spans } = parts.detector;
    this.maxSpan = toSpan(Math.max(0, ...spans.values()));
    this.recognizers = Array.from(spans, ([entity, bytes]) => ({ entity, maxSpan: toSpan(bytes) }));
  }

  /** A scanner with more allowed values, denied terms or operators. It shares the compiled recognizers. */
  with(overlay: Overlay): Scanner {
    const detector = new Detector(checkOptions(OVERLAY_FIELDS, overlay), undefined, this.#parts.detector);
    return new Scanner({ ...this.#parts, detector });
  }

  /** A vault for one request: it masks that, and restores the response. */
  vault(options: VaultOptions): Vault {
    return loadVaults().createVault({ ...this.#parts, formats: this.formats }, options);
  }

  /** The findings in a complete text: sorted, not overlapping. No operator or callback runs. */
  scan(text: string): Finding[] {
    if (typeof text !== 'string') throw wrongArgument('text', 'a string', text);
    const { detector } = this.#parts;
    return detector
      .addNames(detector.find(text), text)
      .map(({ entity, start, end, score }) => ({ entity, start, end, score }));
  }

  /** @internal The same, as work. */
  *scanning(text: string): Work<Finding[]> {
    const { detector } = this.#parts;
    return yield* addingNames(detector, yield* finding(detector, text), text);
  }

  /** Applies the operators to a complete text. Throws BLOCKED on a blocking finding. */
  redact(text: string): string {
    if (typeof text !== 'string')
      throw wrongArgument('text', 'a string (redactValue takes any JSON value)', text);
    return applyEdits(text, 0, this.#session(undefined).scanValue(text, TEXT_CHANNEL));
  }

  /** A redacted copy of a JSON value, whose keys and structure are context. Throws BLOCKED on a blocking finding. */
  redactValue<Value>(value: Value): Redacted<Value> {
    const { redactingRecord } = loadRecords();
    const session = this.#session(undefined);
    if (typeof value === 'string') return atOnce(redactingRecord(session, value, 'text')) as Redacted<Value>;
    return JSON.parse(atOnce(redactingRecord(session, loadSerialize().toJson(value), 'json')));
  }

  text(options?: StreamOptions & VaultOption): TextStream {
    return new TextRedactor(this.#session(options));
  }

  frames<Frame = unknown>(options?: StreamOptions & VaultOption): frameStream.FrameStream<Frame> {
    return new (loadFrames().FrameRedactor)<Frame>(this.#session(options));
  }

  /** Provider bytes in, redacted provider bytes out. */
  wire(
    format: WireFormat | 'auto' = 'auto',
    options?: StreamOptions & WireOptions & VaultOption & ReplyOption,
  ): WireStream {
    const { createWireStream, readingOf } = loadWire();
    return createWireStream(this.#session(options, wireFields()), readingOf(this.formats, format, options));
  }

  /** Redacts a provider's response that was not streamed. */
  body(
    bytes: Uint8Array,
    format: WireFormat | 'auto' = 'auto',
    options?: StreamOptions & WireOptions & VaultOption,
  ): BodyResult {
    const { redactBody, readingOf } = loadWire();
    return redactBody(this.#session(options, wireFields()), readingOf(this.formats, format, options), bytes);
  }

  /** @internal */
  get settings(): StreamSettings {
    return this.#parts.settings;
  }

  /** @internal */
  get detector(): Detector {
    return this.#parts.detector;
  }

  /** @internal Its operator for the entity changes the text, and neither keeps it nor blocks. */
  edits(entity: string): boolean {
    return this.#parts.detector.actionFor(entity).strength === Strength.edit;
  }

  /** @internal */
  get formats(): formats.Formats {
    return this.#parts.formats();
  }

  /** @internal */
  get observer(): Required<Observer> | undefined {
    return this.#parts.observer;
  }

  /** @internal What its config has for the adapters. */
  get configured(): object | undefined {
    return this.#parts.configured;
  }

  /** @internal The same scanner, for one exchange that is reported. */
  audited(observer: Required<Observer>, audit: FindingSink): Scanner {
    return new Scanner({ ...this.#parts, observer, settings: { ...this.#parts.settings, audit } });
  }

  /** @internal The same scanner, for a response that may come back in a request. */
  withJournal(journal: Journal | undefined): Scanner {
    return journal ? new Scanner({ ...this.#parts, settings: { ...this.#parts.settings, journal } }) : this;
  }

  /** @internal The same scanner, for one exchange that a model reads. */
  withNames(names: NameSource | undefined): Scanner {
    return names ? new Scanner({ ...this.#parts, detector: this.#parts.detector.withNames(names) }) : this;
  }

  /** @internal The same scanner, with other scores and context. */
  rescored(...given: Parameters<Detector['rescored']>): Scanner {
    return new Scanner({ ...this.#parts, detector: this.#parts.detector.rescored(...given) });
  }

  /** @internal For an adapter that joins streamed text and whole values in one stream. */
  openSession(options: StreamOptions & VaultOption): Session {
    return this.#session(options);
  }

  #session(options: (StreamOptions & VaultOption) | undefined, fields: Fields = VAULT_FIELD): Session {
    const settings =
      options === undefined
        ? this.#parts.settings
        : overrideSettings(this.#parts.settings, checkStreamOptions(options, fields));
    const vault = options?.vault === undefined ? undefined : loadVaults().checkVault(options.vault);
    const detector = vault?.over(this.#parts.detector) ?? this.#parts.detector;
    if (this.#parts.detector.names?.isScout)
      return new Session(detector, {
        ...settings,
        onFinding: undefined,
        audit: undefined,
        journal: undefined,
      });
    let observer = this.#parts.observer;
    // The stage before it has measured the same response.
    if (observer !== undefined && vault?.stage === 'restore') {
      const { finding, restored, unknownPlaceholder } = observer;
      observer = guardObserver({ finding, restored, unknownPlaceholder });
    }
    return observer === undefined
      ? new Session(detector, settings)
      : new ObservedSession(detector, settings, observer);
  }
}

function build(options: ScannerOptions, detectorFor: (options: ScannerOptions) => Detector): Scanner {
  const checked = checkScannerOptions(options);
  const problem = checked.formats && loadDescribed().contradictionIn(checked.formats);
  if (problem) throw invalidOption(problem);
  const tables = lazy(() => loadFormats().withOwnFormats(checked.formats));
  // The caller may change its descriptions later.
  if (checked.formats) tables();
  loadWire.soon();
  loadVaults.soon();
  return new Scanner({
    observer: checked.observer && guardObserver(checked.observer),
    detector: detectorFor(checked),
    settings: overrideSettings(DEFAULT_SETTINGS, checked),
    formats: tables,
    configured: checked[CONFIGURED],
  });
}

export function createScanner(options: ScannerOptions = {}): Scanner {
  return build(options, (checked) => new Detector(checked));
}

/** For options from config files: those with the same recognizers are compiled once. */
export function createSharingScanner(options: ScannerOptions): Scanner {
  return build(options, sharedDetector);
}
