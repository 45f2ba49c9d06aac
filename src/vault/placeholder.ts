// A placeholder's form and derivation. Both are stored with users' history, so version 1 must never change.

import { createHash } from 'node:crypto';
import { escapeJson } from '../core/offsets.js';
import { addon, type SeedHandle } from '../native.js';

export const CODE_LENGTH = 12;
const MAX_NAME_LENGTH = 40;
/** HMAC takes the hash of a longer key. */
const MAX_KEY_BYTES = 64;
const encoder = new TextEncoder();

/** An entity's name as a placeholder has it: capitals, digits and single underscores, from a letter on. */
export function nameOf(entity: string): string {
  const words: string[] = entity.toUpperCase().match(/[A-Z\d]+/g) ?? [];
  if (!/^[A-Z]/.test(words[0] ?? '')) words.unshift('VALUE');
  return words.join('_').slice(0, MAX_NAME_LENGTH).replace(/_$/, '');
}

/** The placeholders of one key, scope and entity. native/binding/binding_vault.cc ends the message, and spells its HMAC. */
class Series {
  readonly name: string;
  /** What stands before the code. */
  readonly prefix: string;
  readonly #seed: SeedHandle;

  constructor(key: string, scope: string, entity: string) {
    // Not in the pool of buffers, which other buffers show.
    const given = encoder.encode(key);
    const bytes = given.length > MAX_KEY_BYTES ? createHash('sha256').update(given).digest() : given;
    const start = `${JSON.stringify(['placeholder', 1, scope, entity]).slice(0, -1)},"`;
    this.name = nameOf(entity);
    this.prefix = `${this.name}_`;
    this.#seed = addon.placeholderSeed(bytes, this.prefix, Buffer.from(start));
  }

  /** The value is escaped as in JSON. `variant` tells apart two ways in which JSON has one value. */
  placeholderOf(escaped: string, variant: string): string {
    return variant === ''
      ? addon.placeholderOf(this.#seed, escaped)
      : addon.placeholderOf(this.#seed, escaped, escapeJson(variant));
  }
}

/** For one key and scope. */
export class PlaceholderMaker {
  readonly #key: string;
  readonly #scope: string;
  readonly #entities = new Map<string, Series>();

  constructor(key: string, scope: string) {
    this.#key = key;
    this.#scope = scope;
  }

  seriesOf(entity: string): Series {
    let series = this.#entities.get(entity);
    if (series === undefined) {
      series = new Series(this.#key, this.#scope, entity);
      this.#entities.set(entity, series);
    }
    return series;
  }
}
