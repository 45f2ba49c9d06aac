import type { DetectionOptions } from './recognizers/types.js';
import type { StreamOptions } from './stream/types.js';

export interface ScannerOptions extends DetectionOptions, StreamOptions {}
