// Checks of values whose punctuation or letter case matters. Each takes the value as written.

import { crypto } from '../../core/built-ins.js';

/** An IPv6 address, with or without a zone and a prefix length. */
export function ipv6(value: string): boolean {
  // Without a digit it is a name such as `Face::add`. Too few colons: a time of day.
  if (!/\d/.test(value) || (!value.includes('::') && value.split(':').length < 7)) return false;
  const { isIPv6 } = require('node:net') as typeof import('node:net');
  return isIPv6(value.replace(/[%/].*/, ''));
}

const BASE_58 = '123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz';
const ADDRESS_BYTES = 25;

/** A 25-byte Base58Check address: its last four bytes open the double SHA-256 of the rest. */
export function base58Check(value: string): boolean {
  if (value.length > 2 * ADDRESS_BYTES) return false;
  let number = 0n;
  for (const character of value) {
    const digit = BASE_58.indexOf(character);
    if (digit < 0) return false;
    number = number * 58n + BigInt(digit);
  }
  const hex = number.toString(16).padStart(2 * ADDRESS_BYTES, '0');
  if (hex.length > 2 * ADDRESS_BYTES) return false;
  const { createHash } = crypto();
  const once = createHash('sha256').update(hex.slice(0, -8), 'hex').digest();
  return createHash('sha256').update(once).digest('hex').startsWith(hex.slice(-8));
}

const BECH_32 = 'qpzry9x8gf2tvdw0s3jn54khce6mua7l';
const BECH_32_GENERATOR = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3];
const BECH_32M_RESIDUE = 0x2bc830a3;

/** Bech32 (BIP 173) or Bech32m (BIP 350). */
export function bech32(value: string): boolean {
  const text = value.toLowerCase();
  const separator = text.lastIndexOf('1');
  const prefix = [...text.slice(0, separator)].map((character) => character.charCodeAt(0));
  const data = [...text.slice(separator + 1)].map((character) => BECH_32.indexOf(character));
  if (separator < 1 || data.length < 6 || data.includes(-1)) return false;
  let residue = 1;
  for (const word of [...prefix.map((code) => code >> 5), 0, ...prefix.map((code) => code & 31), ...data]) {
    const top = residue >> 25;
    residue = ((residue & 0x1ffffff) << 5) ^ word;
    for (const [bit, term] of BECH_32_GENERATOR.entries()) if ((top >> bit) & 1) residue ^= term;
  }
  return residue === 1 || residue === BECH_32M_RESIDUE;
}
