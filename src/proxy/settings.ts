import { type FieldsOf, WORDS } from '../core/shape.js';
import { MASK_SETTINGS, type MaskSettings } from '../exchange/mask/options.js';
import { ROUTE_FIELDS, type RouteSettings } from '../exchange/policy.js';
import { FINGERPRINT_KEY, SHADOW } from '../exchange/report/report.js';
import { milliseconds, RELAY_FIELDS, type RelaySettings } from '../wire/options.js';

/** What each route of the proxy may have for itself. */
export interface PolicySettings extends RelaySettings, RouteSettings {
  upstream?: string;
  shadow?: boolean;
  timeoutMs?: number;
  maxDecompressedBytes?: number;
  forwardSigV4?: boolean;
  mask?: MaskSettings | undefined;
}

/** What the proxy has once. */
export interface ProcessSettings {
  host?: string;
  port?: number;
  drainMs?: number;
  metrics?: boolean;
  audit?: { file: string; fingerprintKey?: string };
}

export const POLICY_FIELDS: FieldsOf<PolicySettings> = {
  upstream: { ...WORDS, about: 'The http or https URL that requests go to.' },
  shadow: SHADOW,
  timeoutMs: milliseconds(
    1,
    'The longest that upstream or a client may be silent, or a client not read. Default 600000.',
  ),
  maxDecompressedBytes: {
    kind: 'number',
    min: 1,
    integer: true,
    about: 'The most that a compressed response may expand to. Default 256 MiB.',
  },
  forwardSigV4: {
    kind: 'boolean',
    about: 'true forwards a request whose AWS signature is void, to an upstream that signs again.',
  },
  mask: { ...MASK_SETTINGS, about: 'Masks each request, and restores its response.' },
  ...RELAY_FIELDS,
  ...ROUTE_FIELDS,
};

export const PROCESS_FIELDS: FieldsOf<ProcessSettings> = {
  host: { ...WORDS, about: 'The address to listen on. Default 127.0.0.1.' },
  port: { kind: 'number', min: 0, max: 65_535, integer: true, about: 'Default 8787; 0 picks a free one.' },
  drainMs: milliseconds(0, 'How long open requests may go on after SIGTERM. Default 25000.'),
  metrics: { kind: 'boolean', about: 'false turns /metrics and its measuring off.' },
  audit: {
    kind: 'record',
    fields: {
      file: { ...WORDS, about: 'The file to append to, or - for standard output.' },
      fingerprintKey: FINGERPRINT_KEY,
    },
    required: ['file'],
    about: 'Writes a report of each exchange as a JSON line.',
  },
};
