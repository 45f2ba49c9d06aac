import type { DetectionOptions } from './recognizers/types.js';
import type { Observer } from './stream/observer.js';
import type { StreamOptions } from './stream/types.js';

export interface ScannerOptions extends DetectionOptions, StreamOptions {
  /** Receives measurements. Without one, nothing is measured. */
  observer?: Observer;
}
