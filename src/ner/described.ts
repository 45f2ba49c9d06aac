// A model as a config file describes it.

import type { Shape } from '../options/shape.js';
import { LOCAL_NER_FIELDS, type LocalNerOptions, localNer } from './local/index.js';
import type { Ner } from './model.js';
import { PRESIDIO_SHAPE, type PresidioNerOptions, presidioNer } from './presidio.js';

export type NerConfig = ({ type: 'local' } & LocalNerOptions) | ({ type: 'presidio' } & PresidioNerOptions);

export const NER_SECTION: Shape = {
  kind: 'tagged',
  variants: { local: { kind: 'record', fields: LOCAL_NER_FIELDS }, presidio: PRESIDIO_SHAPE },
  about: 'A model that finds names and places, for "commit-horizon proxy", "redact" and loadNer.',
};

export async function createNer({ type, ...options }: NerConfig): Promise<Ner> {
  return type === 'local' ? localNer(options as LocalNerOptions) : presidioNer(options as PresidioNerOptions);
}
