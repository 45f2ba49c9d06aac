import { COUNT, type Fields, MILLISECONDS, type OptionsOf, typeOf, WORDS } from '../core/shape.js';
import { MASK_SETTINGS, type MaskSettings } from '../exchange/mask/options.js';
import { DEFAULT_TIMEOUT_MS, ROUTE_FIELDS, UNKNOWN_IN_HTTP } from '../exchange/options.js';
import { REPORT_FIELDS } from '../exchange/report/report.js';
import { RELAY_FIELDS } from '../wire/options.js';

export const POLICY_FIELDS = {
  upstream: { ...WORDS, valueName: 'URL', about: 'The http or https URL that requests go to.' },
  shadow: REPORT_FIELDS.shadow,
  timeoutMs: {
    ...MILLISECONDS,
    min: 1,
    default: DEFAULT_TIMEOUT_MS,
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
    advice: 'To mask with the defaults, write mask: {}. To go without, leave it out.',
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
