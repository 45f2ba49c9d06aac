// A model as a config file describes it.

import type { Shape } from '../core/shape.js';
import { LOCAL_NER_FIELDS, type LocalNerOptions, localNer, openLocalNer, warmUp } from './local/index.js';
import type { Ner } from './model.js';
import { PRESIDIO_SHAPE, type PresidioNerOptions, presidioNer } from './presidio.js';

export type NerConfig = ({ type: 'local' } & LocalNerOptions) | ({ type: 'presidio' } & PresidioNerOptions);

export const NER_SECTION: Shape = {
  kind: 'tagged',
  variants: { local: { kind: 'record', fields: LOCAL_NER_FIELDS }, presidio: PRESIDIO_SHAPE },
  about: 'A model that finds names and places, for the adapters, "commit-horizon proxy" and "redact".',
};

export async function createNer({ type, ...options }: NerConfig): Promise<Ner> {
  return type === 'local' ? localNer(options as LocalNerOptions) : presidioNer(options as PresidioNerOptions);
}

/** For a caller that cannot wait. Texts wait for the model to load, and fail if it does not. */
export function startNer({ type, ...options }: NerConfig): Ner {
  if (type === 'presidio') return presidioNer(options as PresidioNerOptions);
  const ner = openLocalNer(options as LocalNerOptions);
  warmUp(ner).catch(({ message }: Error) => process.emitWarning(message, 'CommitHorizonWarning'));
  return ner;
}
