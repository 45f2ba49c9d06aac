export { loadNer } from '../config/ner.js';
export { type LocalNer, type LocalNerOptions, type LocalNerProgress, localNer } from './local/index.js';
export type { Ner } from './model.js';
export { type PresidioNerOptions, presidioNer } from './presidio.js';
