// The operators of Presidio's anonymizer. What one of them encrypts, the other side must be able to decrypt.

import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { type Fields, isRecord, type OptionsOf, TEXT } from '../core/shape.js';
import { badRequest, checked } from './json.js';

export interface Operator {
  name: string;
  apply(value: string, entity: string): string;
}

type Maker = (settings: unknown, path: string[]) => Operator['apply'];

const IV_BYTES = 16;
const LEAST_SALT_BYTES = 16;

function maker<const F extends Fields, Needed extends keyof F & string = never>(
  fields: F,
  required: Needed[],
  make: (settings: OptionsOf<F, Needed>, subject: string) => Operator['apply'],
): Maker {
  return (settings, path) =>
    make(checked({ kind: 'record', fields, required }, settings, path), path.join('.'));
}

function cipherOf(key: string, subject: string): [algorithm: string, key: Buffer] {
  const bytes = Buffer.from(key);
  if ([16, 24, 32].includes(bytes.length)) return [`aes-${bytes.length * 8}-cbc`, bytes];
  throw badRequest(`${subject}.key must be 128, 192 or 256 bits long.`);
}

const keep: Maker = () => (value) => value;

const MASK_FIELDS = {
  masking_char: { kind: 'string', pattern: /^[\s\S]?$/u, expected: 'one character' },
  chars_to_mask: { kind: 'number', min: 0, integer: true },
  from_end: { kind: 'boolean' },
} as const satisfies Fields;

export const ANONYMIZERS: Readonly<Record<string, Maker>> = {
  replace: maker(
    { new_value: TEXT },
    [],
    ({ new_value }) =>
      (_, entity) =>
        new_value || `<${entity}>`,
  ),
  redact: () => () => '',
  keep,
  mask: maker(
    MASK_FIELDS,
    ['masking_char', 'chars_to_mask', 'from_end'],
    ({ masking_char, chars_to_mask, from_end }) =>
      (value) => {
        const characters = Array.from(value);
        const count = Math.min(chars_to_mask, characters.length);
        const start = from_end ? characters.length - count : 0;
        return characters.fill(masking_char, start, start + count).join('');
      },
  ),
  hash: maker(
    { hash_type: { kind: 'choice', values: ['sha256', 'sha512'] }, salt: TEXT },
    [],
    ({ hash_type = 'sha256', salt }, subject) => {
      if (salt !== undefined && Buffer.byteLength(salt) < LEAST_SALT_BYTES)
        throw badRequest(`${subject}.salt must have at least ${LEAST_SALT_BYTES} bytes.`);
      return (value) =>
        createHash(hash_type)
          .update(value)
          .update(salt ?? randomBytes(32))
          .digest('hex');
    },
  ),
  encrypt: maker({ key: TEXT }, ['key'], ({ key }, subject) => {
    const settings = cipherOf(key, subject);
    return (value) => {
      const iv = randomBytes(IV_BYTES);
      const cipher = createCipheriv(...settings, iv);
      const encoded = Buffer.concat([iv, cipher.update(value), cipher.final()]).toString('base64url');
      // Python's decoder needs the padding.
      return encoded.padEnd(Math.ceil(encoded.length / 4) * 4, '=');
    };
  }),
};

export const DEANONYMIZERS: Readonly<Record<string, Maker>> = {
  deanonymize_keep: keep,
  decrypt: maker({ key: TEXT }, ['key'], ({ key }, subject) => {
    const settings = cipherOf(key, subject);
    return (value) => {
      try {
        const bytes = Buffer.from(value, 'base64url');
        const cipher = createDecipheriv(...settings, bytes.subarray(0, IV_BYTES));
        const plain = Buffer.concat([cipher.update(bytes.subarray(IV_BYTES)), cipher.final()]);
        return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(plain);
      } catch {
        throw badRequest(`A value does not decrypt with ${subject}.key.`);
      }
    };
  }),
};

/** By entity. `show` makes a key of the client's fit for an error. */
export function readOperators(
  makers: Readonly<Record<string, Maker>>,
  field: string,
  given: Readonly<Record<string, unknown>>,
  show: (key: string) => string,
): Map<string, Operator> {
  const entries = Object.entries(given).map(([entity, settings]): [string, Operator] => {
    const path = [field, show(entity)];
    const name = isRecord(settings) ? settings.type : undefined;
    if (typeof name !== 'string' || !Object.hasOwn(makers, name))
      throw badRequest(`${path.join('.')}.type must be one of ${Object.keys(makers).join(', ')}.`);
    return [entity, { name, apply: makers[name]!(settings, path) }];
  });
  return new Map(entries);
}
