import {
  COUNT,
  type DefaultsOf,
  defaultsOf,
  type Fields,
  MILLISECONDS,
  type OptionsOf,
  typeOf,
  WORDS,
} from '../core/shape.js';
import { BUDGET_FIELDS } from '../exchange/budget.js';
import { MASK_SETTINGS, type MaskSettings } from '../exchange/mask/options.js';
import { ROUTE_FIELDS, UNKNOWN_IN_HTTP } from '../exchange/options.js';
import { REPORT_FIELDS } from '../exchange/report/report.js';
import { RELAY_FIELDS } from '../wire/options.js';

export const POLICY_FIELDS = {
  upstream: { ...WORDS, valueName: 'URL', about: 'The http or https URL that requests go to.' },
  shadow: REPORT_FIELDS.shadow,
  timeoutMs: {
    ...MILLISECONDS,
    min: 1,
    default: 600_000,
    about: 'The longest that upstream or a client may be silent, or a client not read.',
  },
  maxDecompressedBytes: {
    ...COUNT,
    default: 268_435_456,
    about: 'The most that a compressed response may expand to.',
  },
  forwardSigV4: {
    kind: 'boolean',
    default: false,
    about: 'true forwards a request whose AWS signature is void, to an upstream that signs again.',
  },
  mask: {
    ...MASK_SETTINGS,
    required: [],
    type: typeOf<Partial<MaskSettings>>(),
    about:
      'Masks each request, and restores its response. Without a key, it takes MASK_KEY, or else makes one and keeps it in a file.',
  },
  ...RELAY_FIELDS,
  // An API has many routes that no format knows, such as its list of models.
  unknown: UNKNOWN_IN_HTTP,
  ...ROUTE_FIELDS,
} as const satisfies Fields;

/** What each route of the proxy may have for itself. */
export interface PolicySettings extends OptionsOf<typeof POLICY_FIELDS> {}

const AUDIT_FIELDS = {
  file: {
    ...WORDS,
    valueName: 'FILE',
    about: 'The file that gets a JSON line appended for each exchange, or - for standard output.',
  },
  fingerprintKey: REPORT_FIELDS.fingerprintKey,
} as const satisfies Fields;

export const PROCESS_FIELDS = {
  host: { ...WORDS, default: '127.0.0.1', valueName: 'ADDRESS', about: 'The address to listen on.' },
  port: {
    kind: 'number',
    min: 0,
    max: 65_535,
    integer: true,
    default: 8787,
    about: 'The port to listen on. 0 picks a free one.',
  },
  drainMs: { ...MILLISECONDS, default: 25_000, about: 'How long open requests may go on after SIGTERM.' },
  ...BUDGET_FIELDS,
  metrics: { kind: 'boolean', default: true, about: 'false turns /metrics and its measuring off.' },
  audit: {
    kind: 'record',
    fields: AUDIT_FIELDS,
    required: ['file'],
    type: typeOf<OptionsOf<typeof AUDIT_FIELDS, 'file'>>(),
    about: 'Writes a report of each exchange as a JSON line.',
  },
} as const satisfies Fields;

export const PROXY_DEFAULTS: DefaultsOf<typeof PROCESS_FIELDS> = defaultsOf(PROCESS_FIELDS);

/** What the proxy has once. */
export interface ProcessSettings extends OptionsOf<typeof PROCESS_FIELDS> {}
