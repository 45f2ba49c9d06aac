// A placeholder's form and derivation. Both are stored with users' history, so version 1 must never change.

import type { KeyObject } from 'node:crypto';
import { Hmac, PADDING } from './hmac.js';

export const CODE_LENGTH = 12;
const MAX_NAME_LENGTH = 40;
/** Without i, l, o and u, which are misread. */
const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

/** An entity's name as a placeholder has it: capitals, digits and single underscores, from a letter on. */
export function nameOf(entity: string): string {
  const words: string[] = entity.toUpperCase().match(/[A-Z\d]+/g) ?? [];
  if (!/^[A-Z]/.test(words[0] ?? '')) words.unshift('VALUE');
  return words.join('_').slice(0, MAX_NAME_LENGTH).replace(/_$/, '');
}

const ALPHABET_CODES = Uint8Array.from(ALPHABET, (character) => character.charCodeAt(0));
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
/** What follows a value that has no variant. */
const PLAIN_END = Buffer.from('",""]');
/** Most messages are written here. */
const message = new Uint8Array(1024);

/** For the byte that is `shift` bits from the end of a digest's word. */
const characterOf = (word: number, shift: number): number => ALPHABET_CODES[(word >>> shift) & 31]!;

/** The length of the message. Zero unless JSON and UTF-8 leave the value as it is, and it fits. */
function writePlain(start: Uint8Array, value: string): number {
  if (start.length + value.length + PLAIN_END.length + PADDING > message.length) return 0;
  message.set(start);
  let length = start.length;
  for (let at = 0; at < value.length; at++) {
    const unit = value.charCodeAt(at);
    if (unit < 0x20 || unit > 0x7e || unit === QUOTE || unit === BACKSLASH) return 0;
    message[length++] = unit;
  }
  for (let at = 0; at < PLAIN_END.length; at++) message[length++] = PLAIN_END[at]!;
  return length;
}

/** What all placeholders of an entity share. */
interface About {
  name: string;
  prefix: string;
  /** Of the message that is hashed, up to the value. */
  start: Uint8Array;
}

/** For one key and scope. */
export class PlaceholderMaker {
  readonly #key: KeyObject;
  readonly #scope: string;
  #hmac: Hmac | undefined = undefined;
  readonly #entities = new Map<string, About>();

  constructor(key: KeyObject, scope: string) {
    this.#key = key;
    this.#scope = scope;
  }

  nameOf(entity: string): string {
    return this.#about(entity).name;
  }

  /** What stands before the code. */
  prefixOf(entity: string): string {
    return this.#about(entity).prefix;
  }

  /** The part after the name. `variant` tells apart two ways in which JSON has one value. */
  codeOf(entity: string, value: string, variant: string): string {
    let bytes: Uint8Array = message;
    let length = variant === '' ? writePlain(this.#about(entity).start, value) : 0;
    if (length === 0) {
      bytes = Buffer.from(this.#messageFor(entity, value, variant) + ' '.repeat(PADDING));
      length = bytes.length - PADDING;
    }
    this.#hmac ??= new Hmac(this.#key);
    const digest = this.#hmac.digest(bytes, length);
    const a = digest[0]!;
    const b = digest[1]!;
    const c = digest[2]!;
    // biome-ignore format: a row for each word
    return String.fromCharCode(
      characterOf(a, 24), characterOf(a, 16), characterOf(a, 8), characterOf(a, 0),
      characterOf(b, 24), characterOf(b, 16), characterOf(b, 8), characterOf(b, 0),
      characterOf(c, 24), characterOf(c, 16), characterOf(c, 8), characterOf(c, 0),
    );
  }

  #messageFor(entity: string, value: string, variant: string): string {
    return JSON.stringify(['placeholder', 1, this.#scope, entity, value, variant]);
  }

  #about(entity: string): About {
    let about = this.#entities.get(entity);
    if (about === undefined) {
      const start = Buffer.from(this.#messageFor(entity, '', '').slice(0, -PLAIN_END.length));
      about = { name: nameOf(entity), prefix: `${nameOf(entity)}_`, start };
      this.#entities.set(entity, about);
    }
    return about;
  }
}
