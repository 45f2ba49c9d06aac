import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import { type Fields, MILLISECONDS, type OptionsOf, TEXT, typeOf, type ValueOf } from '../core/shape.js';
import { suggest } from '../core/suggest.js';
import type { Codec } from '../formats/codecs/codec.js';
import { type Formats, WIRE_FORMATS, type WireFormat } from '../formats/index.js';
import type { RequestFormat } from '../formats/request.js';
import type { RequestFormatName } from '../formats/requests.js';
import type { Format, ReplyTo } from '../formats/table.js';

const TOOL_MODE = { kind: 'choice', values: ['hold', 'stream', 'pass'] } as const;

export type ToolMode = ValueOf<typeof TOOL_MODE>;

export const WIRE_FIELDS = {
  tools: {
    kind: 'either',
    shapes: [TOOL_MODE, { kind: 'map', value: TOOL_MODE }],
    about:
      'Tool input: hold, stream, or pass unscanned. By name, * stands for all others. Default: hold, and stream where values are only restored.',
  },
  splitFrames: {
    kind: 'boolean',
    default: false,
    about: 'Lets a long frame leave without its live end, which moves to a later frame.',
  },
  incremental: {
    kind: 'boolean',
    about: 'DashScope: whether frames carry deltas or all text so far. Default: detected.',
  },
  thinking: {
    kind: 'choice',
    values: ['redact', 'keep'],
    default: 'redact',
    about: "keep passes Anthropic's and Bedrock's signed thinking unscanned.",
  },
  audio: {
    kind: 'choice',
    values: ['redact', 'pass', 'refuse'],
    default: 'redact',
    about: 'Audio cannot be inspected. redact empties it once its transcript has had a value.',
  },
  unknown: {
    kind: 'choice',
    values: ['scan', 'scan-bodies', 'fail'],
    default: 'fail',
    about: 'For a response that no format knows. scan-bodies scans a whole one, and fails a stream.',
  },
} as const satisfies Fields;

export interface WireOptions extends OptionsOf<typeof WIRE_FIELDS> {}

export const REPLY_FIELD = {
  replyTo: {
    kind: 'record',
    fields: {
      id: { kind: 'either', shapes: [TEXT, { kind: 'number', min: Number.MIN_SAFE_INTEGER }] },
      method: TEXT,
    },
    required: ['id'],
    type: typeOf<ReplyTo>(),
    about: 'MCP: the request that the stream answers. If the stream stops, that gets the error.',
  },
} as const satisfies Fields;

export interface ReplyOption extends OptionsOf<typeof REPLY_FIELD> {}

/** `own` is the names of the option `formats`. */
export const formatField = (own: readonly string[]) =>
  ({
    kind: 'choice',
    values: Array.from(new Set(['auto', ...WIRE_FORMATS, ...own])),
    type: typeOf<WireFormat | 'auto'>(),
    default: 'auto',
    about: 'The format of the responses.',
  }) as const;

export const RELAY_FIELDS = {
  format: formatField([]),
  ...WIRE_FIELDS,
  keepAliveMs: {
    ...MILLISECONDS,
    default: 5000,
    about: 'While upstream sends and all of it is held, a keep-alive leaves this often. 0 sends none.',
  },
} as const satisfies Fields;

/** How a provider's bytes are read and passed on, by the adapters, the proxy and moderation alike. */
export interface RelaySettings extends OptionsOf<typeof RELAY_FIELDS> {}

export const DEFAULT_KEEP_ALIVE_MS: number = RELAY_FIELDS.keepAliveMs.default;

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
  codec?: Codec | undefined;
  options: WireOptions & ReplyOption;
  /** For tests, which compare the two ways of releasing a frame. */
  withoutRuns?: boolean;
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
