import { atKey, CommitHorizonError, describeType } from '../../core/errors.js';
import { suggest } from '../../core/suggest.js';
import { type Check, compact, digitsOf, luhn, mod11And10, remainder97, verhoeff } from './algorithms.js';
import { iban, paymentCard } from './banking.js';
import { base58Check, bech32, ipv6 } from './encodings.js';
import * as national from './national.js';
import { type WeightedChecksum, weightedCheck } from './weighted.js';

export type { WeightedChecksum };

function compacted(check: Check): Check {
  return (value) => check(compact(value));
}

/** A numeric scheme passes over letters too, such as the country code before a VAT number. */
function numeric(check: Check): Check {
  return (value) => check(digitsOf(value));
}

const NAMED = {
  luhn,
  verhoeff: numeric(verhoeff),
  'mod11-10': numeric(mod11And10),
  'mod97-10': compacted((text) => remainder97(text) === 1),
  card: paymentCard,
  iban: compacted(iban),
  ipv6,
  base58check: base58Check,
  bech32,
  'de-health-insurance': compacted(national.germanHealthInsurance),
  'de-pension': compacted(national.germanPension),
  'es-id': compacted(national.spanishId),
  'fi-id': compacted(national.finnishId),
  'fr-nir': compacted(national.frenchNir),
  'in-gstin': compacted(national.indianGstin),
  'it-fiscal-code': compacted(national.italianFiscalCode),
  'kr-business': numeric(national.koreanBusiness),
  'se-id': numeric(national.swedishId),
  'sg-id': compacted(national.singaporeId),
  'us-npi': numeric(national.usProvider),
} satisfies Record<string, Check>;

export type ChecksumName = keyof typeof NAMED;

/** A built-in check by name, a weighted sum, or a list of them that must all hold. */
export type ChecksumSpec = ChecksumName | WeightedChecksum | readonly (ChecksumName | WeightedChecksum)[];

export const checksumNames = (): string[] => Object.keys(NAMED);

function resolveOne(spec: unknown): Check {
  if (typeof spec === 'string') {
    const name = spec.toLowerCase();
    if (Object.hasOwn(NAMED, name)) return NAMED[name as ChecksumName];
    throw new CommitHorizonError(
      'INVALID_OPTION',
      `Unknown checksum "${spec}".${suggest(spec, checksumNames())}`,
    );
  }
  if (describeType(spec) === 'an object') return weightedCheck(spec as WeightedChecksum);
  throw new CommitHorizonError(
    'INVALID_OPTION',
    `checksum must be a name, a weighted sum or a non-empty list of them, received ${describeType(spec)}`,
  );
}

export function resolveChecksum(spec: ChecksumSpec): (value: string) => boolean {
  if (!Array.isArray(spec) || spec.length === 0) return resolveOne(spec);
  const checks = spec.map((each, index) => atKey([index], () => resolveOne(each)));
  return (value) => checks.every((check) => check(value));
}
