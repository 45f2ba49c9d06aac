import { type Fields, type OptionsOf, typeOf } from '../core/shape.js';
import type { Vault } from './vault.js';

export const VAULT_FIELD = {
  vault: {
    kind: 'instance',
    type: typeOf<Vault>(),
    about: 'From scanner.vault. Its placeholders get their values back.',
  },
} as const satisfies Fields;

export interface VaultOption extends OptionsOf<typeof VAULT_FIELD> {}
