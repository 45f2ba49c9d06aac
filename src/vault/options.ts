import { type Fields, type OptionsOf, TEXT, type ValueOf, WORDS } from '../core/shape.js';

const ROLE = { kind: 'choice', values: ['system', 'user', 'assistant', 'tool'] } as const;

export type MessageRole = ValueOf<typeof ROLE>;

export const VAULT_FIELDS = {
  key: {
    kind: 'string',
    pattern: /^(?=[\s\S]*\S)[\s\S]{16,}$/u,
    expected: 'a secret of at least 16 characters',
    secret: true,
    about:
      'A secret of at least 16 characters. Placeholders are derived from it, so every replica needs the same. In a file, write { env: NAME } or { file: PATH }.',
  },
  scope: { ...TEXT, about: 'A tenant or user. Two scopes never share a placeholder.' },
  responses: {
    kind: 'choice',
    values: ['auto', 'redact', 'patterns', 'restore'],
    default: 'auto',
    about:
      'auto treats a value in a response by where it came from. redact redacts every new value; patterns does so without ner. restore only restores.',
  },
  restoreRoles: {
    kind: 'list',
    item: ROLE,
    default: ['user', 'assistant', 'tool'],
    about: 'Whose values are restored in an answer.',
  },
  restoreTools: { kind: 'list', item: WORDS, about: 'The tools whose arguments get values. Default: all.' },
  neverRestore: {
    kind: 'list',
    item: WORDS,
    about: 'Entities that get their operator in place of their value.',
  },
} as const satisfies Fields;

export interface VaultOptions extends OptionsOf<typeof VAULT_FIELDS, 'key'> {}
