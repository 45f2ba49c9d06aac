// A placeholder's form and derivation. Both are stored with users' history, so version 1 must never change.

import { createHash, type KeyObject } from 'node:crypto';
import { escapeJson } from '../core/offsets.js';
import { addon, type SeedHandle } from '../native.js';

export const CODE_LENGTH = 12;
const MAX_NAME_LENGTH = 40;
/** HMAC takes the hash of a longer key. */
const MAX_KEY_BYTES = 64;

/** An entity's name as a placeholder has it: capitals, digits and single underscores, from a letter on. */
export function nameOf(entity: string): string {
  const words: string[] = entity.toUpperCase().match(/[A-Z\d]+/g) ?? [];
  if (!/^[A-Z]/.test(words[0] ?? '')) words.unshift('VALUE');
  return words.join('_').slice(0, MAX_NAME_LENGTH).replace(/_$/, '');
}

/** What all placeholders of an entity share. */
interface Series {
  readonly seed: SeedHandle;
  readonly name: string;
  /** What stands before the code. */
  readonly prefix: string;
}

/** For one key and scope. native/binding_vault.cc ends the message, and spells its HMAC. */
export class PlaceholderMaker {
  readonly #key: KeyObject;
  readonly #scope: string;
  readonly #entities = new Map<string, Series>();

  constructor(key: KeyObject, scope: string) {
    this.#key = key;
    this.#scope = scope;
  }

  nameOf(entity: string): string {
    return this.#seriesOf(entity).name;
  }

  prefixOf(entity: string): string {
    return this.#seriesOf(entity).prefix;
  }

  /** `variant` tells apart two ways in which JSON has one value. `escaped` spares a caller who has it the work. */
  placeholderOf(entity: string, value: string, variant: string, escaped = escapeJson(value)): string {
    const { seed } = this.#seriesOf(entity);
    return variant === ''
      ? addon.placeholderOf(seed, escaped)
      : addon.placeholderOf(seed, escaped, escapeJson(variant));
  }

  #seriesOf(entity: string): Series {
    let series = this.#entities.get(entity);
    if (series === undefined) {
      const given = this.#key.export();
      const key = given.length > MAX_KEY_BYTES ? createHash('sha256').update(given).digest() : given;
      const start = `${JSON.stringify(['placeholder', 1, this.#scope, entity]).slice(0, -1)},"`;
      const name = nameOf(entity);
      const prefix = `${name}_`;
      series = { name, prefix, seed: addon.placeholderSeed(key, prefix, Buffer.from(start)) };
      this.#entities.set(entity, series);
    }
    return series;
  }
}
