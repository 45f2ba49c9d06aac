import type { DetectionOptions } from './detect/types.js';
import type { FormatDefinition } from './formats/described/definition.js';
import type { Observer } from './stream/observer.js';
import type { StreamOptions } from './stream/settings.js';

/** Where `loadConfig` puts what the file has for the adapters. A symbol survives a spread. */
export const CONFIGURED: unique symbol = Symbol('configured');

export interface ScannerOptions extends DetectionOptions, StreamOptions {
  /** Your own wire formats. They are tried before the built-in ones. */
  formats?: readonly FormatDefinition[];
  /** Receives measurements. Without one, nothing is measured. */
  observer?: Observer;
  /** @internal */
  [CONFIGURED]?: object;
}
