import {
  type DefaultsOf,
  defaultsOf,
  type Fields,
  MILLISECONDS,
  type OptionsOf,
  typeOf,
  WORDS,
} from '../core/shape.js';
import { BUDGET_FIELDS } from '../exchange/budget.js';
import { REPORT_FIELDS } from '../exchange/report/report.js';

const PEM_FILE = { ...WORDS, isPath: true, valueName: 'FILE' } as const;

const TLS_FIELDS = {
  cert: { ...PEM_FILE, about: 'The PEM file with the certificate, and then its chain.' },
  key: { ...PEM_FILE, about: 'The PEM file with its private key.' },
} as const satisfies Fields;

export interface TlsFiles extends OptionsOf<typeof TLS_FIELDS, 'cert' | 'key'> {}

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
  tls: {
    kind: 'record',
    fields: TLS_FIELDS,
    required: ['cert', 'key'],
    type: typeOf<TlsFiles>(),
    about: 'Listens with HTTPS. The files are read again when they change.',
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

export const PROCESS_DEFAULTS: DefaultsOf<typeof PROCESS_FIELDS> = defaultsOf(PROCESS_FIELDS);

/** What the proxy or the service has once. */
export interface ProcessSettings extends OptionsOf<typeof PROCESS_FIELDS> {}
