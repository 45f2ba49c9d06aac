import type { FormatDefinition } from './format-definition.js';
import type { DetectionOptions } from './recognizers/types.js';
import type { Observer } from './stream/observer.js';
import type { StreamOptions } from './stream/types.js';

/** What a config file has besides the scanner's options, and an adapter must be given apart. */
export interface UnreadSections {
  file: string;
  moderation: boolean;
  ner: boolean;
}

/** A symbol survives a spread. */
export const UNREAD_SECTIONS: unique symbol = Symbol('unread sections');

export interface ScannerOptions extends DetectionOptions, StreamOptions {
  /** Your own wire formats. They are tried before the built-in ones. */
  formats?: readonly FormatDefinition[];
  /** Receives measurements. Without one, nothing is measured. */
  observer?: Observer;
  /** @internal */
  [UNREAD_SECTIONS]?: UnreadSections;
}
