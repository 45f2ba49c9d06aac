// Every counter is declared here. Its key is its name in `stats` and in a report's `counts`, `event` is the
// observer's method, and `metric` and `help` are for Prometheus and OpenTelemetry.

/** Of every stream. */
const STREAM = {
  /** Times that a channel's hold passed `maxHoldBytes`. */
  overflows: {
    event: 'overflow',
    metric: 'overflows',
    help: "Times that a channel's hold passed maxHoldBytes",
  },
  /** Findings whose start had to leave before they were complete. */
  partialRedactions: {
    event: 'partialRedaction',
    metric: 'partial_redactions',
    help: 'Findings whose start had already left',
  },
} as const;

/** Of wire streams and whole bodies. */
const WIRE = {
  /** Frames in no known format, or with streamed text in a field that their format does not have. */
  unknownFrames: {
    event: 'unknownFrame',
    metric: 'unknown_frames',
    help: 'Frames with text that no format knows',
  },
  /** 1 if the stream ended without its format's last frame, so that it may have cut a value short. */
  cutShort: {
    event: 'cutShort',
    metric: 'cut_short',
    help: "Streams that ended without their format's last frame",
  },
  /** Pieces of audio, which cannot be inspected. */
  audioFrames: {
    event: 'audioFrame',
    metric: 'audio_frames',
    help: 'Pieces of audio, which cannot be inspected',
  },
  /** Tool calls that were not scanned, because their mode is `pass`. */
  passedCalls: {
    event: 'passedCall',
    metric: 'passed_calls',
    help: 'Tool calls that left unscanned, because their mode is pass',
  },
} as const;

/** Of streams that have a vault. */
const VAULT = {
  /** With a vault: placeholders that got their value back. */
  restored: { event: 'restored', metric: 'restored', help: 'Placeholders that got their value back' },
  /** With a vault: placeholders that it does not know. */
  unknownPlaceholders: {
    event: 'unknownPlaceholder',
    metric: 'unknown_placeholders',
    help: 'Placeholders that their vault did not know',
  },
} as const;

/** Of an exchange, and in no stream's `stats`. */
const EXCHANGE = {
  /** Requests that named history of which the store has no vault. */
  expiredVaults: {
    event: 'expiredVault',
    metric: 'expired_vaults',
    help: 'Requests that named history with no saved vault',
  },
} as const;

const ALL = { ...STREAM, ...WIRE, ...VAULT, ...EXCHANGE };

export type CounterName = keyof typeof ALL;
export type CounterEvent = (typeof ALL)[CounterName]['event'];

type Counts<Table> = { -readonly [Name in keyof Table]: number };
export type StreamCounts = Counts<typeof STREAM>;
export type WireCounts = Counts<typeof WIRE>;
export type VaultCounts = Counts<typeof VAULT>;

export interface Counter {
  name: CounterName;
  event: CounterEvent;
  metric: string;
  help: string;
}

const listOf = (table: Partial<typeof ALL>): readonly Counter[] =>
  Object.entries(table).map(([name, counter]) => ({ name: name as CounterName, ...counter }));

export const COUNTERS = listOf(ALL);
/** Those that a stream's `stats` may have. */
export const STATS_COUNTERS = listOf({ ...STREAM, ...WIRE, ...VAULT });

const zeros = <Table extends object>(table: Table): Readonly<Counts<Table>> =>
  Object.fromEntries(Object.keys(table).map((name) => [name, 0])) as Counts<Table>;

export const ZERO_STREAM_COUNTS = zeros(STREAM);
export const ZERO_WIRE_COUNTS = zeros(WIRE);
export const ZERO_VAULT_COUNTS = zeros(VAULT);
