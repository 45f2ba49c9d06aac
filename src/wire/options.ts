import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import { type FieldsOf, type Shape, TEXT } from '../core/shape.js';
import { suggest } from '../core/suggest.js';
import type { Codec } from '../formats/codecs/codec.js';
import { type Formats, WIRE_FORMATS, type WireFormat } from '../formats/index.js';
import type { RequestFormat } from '../formats/request.js';
import type { RequestFormatName } from '../formats/requests.js';
import type { Format, ReplyTo } from '../formats/table.js';

export type ToolMode = 'hold' | 'stream' | 'pass';

export interface WireOptions {
  /** Tool input is held until complete (default), streamed, or passed unscanned. By name, `*` is all others. */
  tools?: ToolMode | Readonly<Record<string, ToolMode>>;
  /** A long frame leaves without its live end, which moves to a later frame. */
  splitFrames?: boolean;
  /** DashScope: whether frames carry deltas or all text so far. By default the first frames show it. */
  incremental?: boolean;
  /** Anthropic refuses an edited thinking block on the next turn. `keep`, the default with a vault, passes it unscanned. */
  thinking?: 'redact' | 'keep';
  /** Audio cannot be inspected. `redact`, the default, empties it once its transcript has had a value. */
  audio?: 'redact' | 'pass' | 'refuse';
  /** For a response that no format knows. `scan-bodies` scans a whole one, and fails a stream. Default `fail`. */
  unknown?: 'fail' | 'scan' | 'scan-bodies';
}

export interface ReplyOption {
  /** MCP: the request that the stream answers. If the stream stops, that gets the error. */
  replyTo?: ReplyTo;
}

export const REPLY_FIELD: FieldsOf<ReplyOption> = {
  replyTo: {
    kind: 'record',
    fields: {
      id: { kind: 'either', shapes: [TEXT, { kind: 'number', min: Number.MIN_SAFE_INTEGER }] },
      method: TEXT,
    },
    required: ['id'],
  },
};

/** How a provider's bytes are read and passed on, by the adapters, the proxy and moderation alike. */
export interface RelaySettings extends WireOptions {
  /** Default `auto`. */
  format?: WireFormat | 'auto';
  /** While upstream sends and all of it is held, a keep-alive leaves this often. Default 5000; 0 for none. */
  keepAliveMs?: number;
}

export const DEFAULT_KEEP_ALIVE_MS = 5000;

const choice = (about: string, ...values: string[]): Shape => ({ kind: 'choice', values, about });

/** Node's timers overflow past 31 bits. */
export function milliseconds(min: number, about: string): Shape {
  return { kind: 'number', min, max: 2 ** 31 - 1, integer: true, about };
}

const TOOL_MODE: Shape = { kind: 'choice', values: ['hold', 'stream', 'pass'] };

export const WIRE_FIELDS: FieldsOf<WireOptions> = {
  tools: {
    kind: 'either',
    shapes: [TOOL_MODE, { kind: 'map', value: TOOL_MODE }],
    about: 'Tool input: hold (default), stream, or pass unscanned. By name, * stands for all others.',
  },
  splitFrames: { kind: 'boolean', about: 'true lets a long frame leave without its live end.' },
  incremental: { kind: 'boolean', about: 'DashScope: whether frames carry deltas. Default: detected.' },
  thinking: choice(
    "keep passes Anthropic's and Bedrock's thinking unscanned. Default redact, and keep with mask.",
    'redact',
    'keep',
  ),
  audio: choice(
    'Audio cannot be inspected. redact (default) empties it once its transcript has had a value.',
    'redact',
    'pass',
    'refuse',
  ),
  unknown: choice(
    'A response that no format knows: scan it (default), scan it unless it streams, or fail.',
    'scan',
    'scan-bodies',
    'fail',
  ),
};

/** `own` is the names of the option `formats`. */
export const formatField = (own: readonly string[]): Shape =>
  choice('The format of the responses. Default auto.', ...new Set(['auto', ...WIRE_FORMATS, ...own]));

export const RELAY_FIELDS: FieldsOf<RelaySettings> = {
  format: formatField([]),
  ...WIRE_FIELDS,
  keepAliveMs: milliseconds(0, 'Time between keep-alives while frames are held. Default 5000; 0 for none.'),
};

/** Undefined for `auto`. */
function resolveIn<Table extends { name: string }>(
  tables: readonly Table[],
  name: string,
): Table | undefined {
  if (typeof name !== 'string') throw wrongArgument('format', 'a string', name);
  const format = tables.find((candidate) => candidate.name === name);
  if (format !== undefined || name === 'auto') return format;
  const names = ['auto', ...tables.map((table) => table.name)];
  throw new CommitHorizonError(
    'UNKNOWN_FORMAT',
    `Unknown format "${name}".${suggest(name, names)} The formats are ${names.join(', ')}.`,
  );
}

/** What one response is read with. */
export interface Reading {
  formats: Formats;
  /** Undefined if it is to be detected. */
  format: Format | undefined;
  /** Set if the transport gives the framing, as `wholeMessages` for a WebSocket. Otherwise the bytes show it. */
  codec?: Codec;
  options: WireOptions & ReplyOption;
}

export function readingOf(
  formats: Formats,
  name: WireFormat | 'auto',
  options: Reading['options'] = {},
): Reading {
  return { formats, format: resolveIn(formats.responses, name), options };
}

export const resolveRequestFormat = (
  formats: Formats,
  name: RequestFormatName | 'auto',
): RequestFormat | undefined => resolveIn(formats.requests, name);
