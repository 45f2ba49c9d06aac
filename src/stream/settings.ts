import { COUNT, type DefaultsOf, defaultsOf, type Fields, type OptionsOf, typeOf } from '../core/shape.js';
import type { ChannelFinding } from '../detect/types.js';
import type { Journal } from './journal.js';
import { type BufferLimits, MAX_BYTES_WITH_MEDIA } from './media.js';

export const STREAM_FIELDS = {
  horizon: {
    kind: 'choice',
    values: ['adaptive', 'fixed'],
    default: 'adaptive',
    about: 'adaptive holds only text that could still match; fixed holds the longest span.',
  },
  maxHoldBytes: { ...COUNT, default: 1024, about: 'A channel that holds more than this counts an overflow.' },
  onHoldOverflow: {
    kind: 'choice',
    values: ['buffer', 'emit'],
    default: 'buffer',
    about: 'On overflow, buffer keeps holding and emit releases the oldest text.',
  },
  maxBufferBytes: {
    ...COUNT,
    default: 16_777_216,
    about:
      'A stream or body that buffers more than this fails. Unless it is set, media in base64 may bring that to 64 MiB.',
  },
  maxChannels: { ...COUNT, default: 1024, about: 'A stream with more channels open at once fails.' },
  onFinding: { kind: 'function', type: typeOf<(finding: ChannelFinding) => void>() },
} as const satisfies Fields;

/** Set on the scanner, and overridden for one stream in its factory. */
export interface StreamOptions extends OptionsOf<typeof STREAM_FIELDS> {}

/** `value` is the text as written; of a partial redaction, the part that had not left. */
export type FindingSink = (finding: ChannelFinding, operator: string, value: string) => void;

export interface StreamSettings extends DefaultsOf<typeof STREAM_FIELDS>, BufferLimits {
  onFinding: StreamOptions['onFinding'];
  /** For an exchange's report. It is the one callback that gets the value. */
  audit: FindingSink | undefined;
  journal: Journal | undefined;
}

export const DEFAULT_SETTINGS: StreamSettings = {
  ...defaultsOf(STREAM_FIELDS),
  maxBytesWithMedia: MAX_BYTES_WITH_MEDIA,
  onFinding: undefined,
  audit: undefined,
  journal: undefined,
};

/** Written out, because it runs as each stream opens. */
export function overrideSettings(base: StreamSettings, options: StreamOptions): StreamSettings {
  return {
    horizon: options.horizon ?? base.horizon,
    maxHoldBytes: options.maxHoldBytes ?? base.maxHoldBytes,
    onHoldOverflow: options.onHoldOverflow ?? base.onHoldOverflow,
    maxBufferBytes: options.maxBufferBytes ?? base.maxBufferBytes,
    maxBytesWithMedia: options.maxBufferBytes ?? base.maxBytesWithMedia,
    maxChannels: options.maxChannels ?? base.maxChannels,
    onFinding: options.onFinding ?? base.onFinding,
    audit: base.audit,
    journal: base.journal,
  };
}
