import type { Shape } from '../core/shape.js';
import type { Moderator } from '../moderation/moderator.js';
import type { Ner } from '../ner/model.js';
import type { Scanner } from '../scanner.js';

/** What the sections of a loaded config describe. Each is made when an adapter first needs it, and then shared. */
export interface Configured {
  moderator?(isShadow: boolean): Moderator;
  ner?(): Ner;
}

export const configuredFor = (scanner: Scanner): Configured => scanner.configured ?? {};

/** An option that takes the place of a section, or with `false` switches it off. */
export const INSTANCE_OR_OFF: Shape = {
  kind: 'either',
  shapes: [{ kind: 'instance' }, { kind: 'boolean' }],
};
