import { type FieldsOf, listOf, TEXT, WORDS } from '../core/shape.js';

export type MessageRole = 'system' | 'user' | 'assistant' | 'tool';

export interface VaultOptions {
  /** A secret of at least 16 characters, the same on every replica. A new key gives new placeholders. */
  key: string;
  /** A tenant or user. Two scopes never share a placeholder. */
  scope?: string;
  /** `redact` (default) also redacts new values in a response; `patterns` does so without `ner`. `restore` only restores. */
  responses?: 'redact' | 'patterns' | 'restore';
  /** Whose values are restored in an answer. Default: all but `system`. */
  restoreRoles?: readonly MessageRole[];
  /** The tools whose arguments get values. Default: all. */
  restoreTools?: readonly string[];
  /** Entities that get their operator in place of their value. */
  neverRestore?: readonly string[];
}

export const VAULT_FIELDS: FieldsOf<VaultOptions> = {
  key: {
    kind: 'string',
    pattern: /^(?=[\s\S]*\S)[\s\S]{16,}$/u,
    expected: 'a secret of at least 16 characters',
    secret: true,
    about: 'Placeholders are derived from it, so every replica needs the same. Write { env: NAME }.',
  },
  scope: { ...TEXT, about: 'A tenant or user. Two scopes never share a placeholder.' },
  responses: {
    kind: 'choice',
    values: ['redact', 'patterns', 'restore'],
    about:
      'redact (default) also redacts new values in a response; patterns does so without ner. restore only restores.',
  },
  restoreRoles: listOf(
    { kind: 'choice', values: ['system', 'user', 'assistant', 'tool'] },
    'Whose values are restored in an answer. Default: all but system.',
  ),
  restoreTools: listOf(WORDS, 'The tools whose arguments get values. Default: all.'),
  neverRestore: listOf(WORDS, 'Entities that get their operator in place of their value.'),
};
