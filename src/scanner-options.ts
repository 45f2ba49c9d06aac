import { type Fields, listOf, type OptionsOf, typeOf } from './core/shape.js';
import { DETECTION_FIELDS } from './detect/options.js';
import type { FormatDefinition } from './formats/described/definition.js';
import { FORMAT } from './formats/described/shape.js';
import { checkOptions } from './options/index.js';
import type { Observer } from './stream/observer.js';
import { STREAM_FIELDS, type StreamOptions } from './stream/settings.js';

/** Where `loadConfig` puts what the file has for the adapters. A symbol survives a spread. */
export const CONFIGURED: unique symbol = Symbol('configured');

export const SCANNER_FIELDS = {
  ...DETECTION_FIELDS,
  formats: {
    ...listOf(FORMAT, 'Your own wire formats. They are tried before the built-in ones.'),
    type: typeOf<readonly FormatDefinition[]>(),
  },
  observer: {
    kind: 'instance',
    type: typeOf<Observer>(),
    about: 'Receives measurements. Without one, nothing is measured.',
  },
  ...STREAM_FIELDS,
} as const satisfies Fields;

export interface ScannerOptions extends OptionsOf<typeof SCANNER_FIELDS> {
  /** @internal */
  [CONFIGURED]?: object;
}

export function checkScannerOptions(options: unknown): ScannerOptions {
  return checkOptions(SCANNER_FIELDS, options);
}

/** Joining the fields would take longer than opening a stream. */
const joinedFields = new WeakMap<Fields, Fields>();

export function checkStreamOptions(options: unknown, otherFields: Fields = STREAM_FIELDS): StreamOptions {
  if (!joinedFields.has(otherFields)) joinedFields.set(otherFields, { ...STREAM_FIELDS, ...otherFields });
  return checkOptions(joinedFields.get(otherFields)!, options);
}
