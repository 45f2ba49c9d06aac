import type { Shape } from '../options/shape.js';
import { type FieldsOf, listOf, WORDS } from '../options/shapes.js';
import { WIRE_FORMATS, type WireFormat, type WireOptions } from '../wire/index.js';

/** How a provider's bytes are read and passed on. The adapters and the proxy share these settings. */
export interface RelaySettings extends WireOptions {
  /** Default `auto`. */
  format?: WireFormat | 'auto';
  /** While upstream sends and all of it is held, a keep-alive leaves this often. Default 5000; 0 for none. */
  keepAliveMs?: number;
}

export interface RouteSettings {
  /** Paths whose responses pass as they are when they cannot be scanned. `*` stands for one segment. */
  allowUnscanned?: string[];
}

export interface ProxySettings extends RelaySettings, RouteSettings {
  upstream?: string;
  host?: string;
  port?: number;
  timeoutMs?: number;
  drainMs?: number;
  maxDecompressedBytes?: number;
  metrics?: boolean;
}

const choice = (about: string, ...values: string[]): Shape => ({ kind: 'choice', values, about });

/** Node's timers overflow past 31 bits. */
function milliseconds(min: number, about: string): Shape {
  return { kind: 'number', min, max: 2 ** 31 - 1, integer: true, about };
}

export const RELAY_FIELDS: FieldsOf<RelaySettings> = {
  format: choice('The format of the responses. Default auto.', 'auto', ...WIRE_FORMATS),
  incremental: { kind: 'boolean', about: 'DashScope: whether frames carry deltas. Default: detected.' },
  thinking: choice("keep passes Anthropic's thinking blocks unscanned. Default redact.", 'redact', 'keep'),
  audio: choice('Audio inside a response cannot be inspected. Default pass.', 'pass', 'refuse'),
  unknown: choice('A response that no format knows: scan its strings (default), or fail.', 'scan', 'fail'),
  keepAliveMs: milliseconds(0, 'Time between keep-alives while frames are held. Default 5000; 0 for none.'),
};

export const ROUTE_FIELDS: FieldsOf<RouteSettings> = {
  allowUnscanned: listOf(
    { kind: 'string', pattern: /^\/[^\s?#]*$/u, expected: 'a path, such as "/v1/audio/speech"' },
    'Paths whose responses pass as they are when they cannot be scanned. * stands for one segment.',
  ),
};

export const PROXY_FIELDS: FieldsOf<ProxySettings> = {
  upstream: { ...WORDS, about: 'The http or https URL that requests go to.' },
  host: { ...WORDS, about: 'The address to listen on. Default 127.0.0.1.' },
  port: { kind: 'number', min: 0, max: 65_535, integer: true, about: 'Default 8787; 0 picks a free one.' },
  timeoutMs: milliseconds(1, 'The longest that upstream may be silent or a client not read. Default 600000.'),
  drainMs: milliseconds(0, 'How long open requests may go on after SIGTERM. Default 25000.'),
  maxDecompressedBytes: {
    kind: 'number',
    min: 1,
    integer: true,
    about: 'The most that a compressed response may expand to. Default 256 MiB.',
  },
  metrics: { kind: 'boolean', about: 'false turns /metrics and its measuring off.' },
  ...RELAY_FIELDS,
  ...ROUTE_FIELDS,
};
