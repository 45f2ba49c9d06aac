import type { NerConfig } from '../ner/described.js';
import type { Flag, FlagValues } from './command.js';

export const NER_FLAG: Flag = {
  value: 'MODEL',
  about: "Also find names: default, a hub id, a folder, or the URL of Presidio's analyzer",
};

export function nerFromFlag({ ner }: FlagValues): NerConfig | undefined {
  if (ner === undefined) return undefined;
  if (/^https?:\/\//i.test(ner)) return { type: 'presidio', url: ner };
  return ner === 'default' ? { type: 'local' } : { type: 'local', model: ner };
}
