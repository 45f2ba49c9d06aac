// Answers for most phone numbers what libphonenumber-js would. That builds its regular expressions in each call;
// here those of a region are built once, from the same metadata. Undefined means that only the library can tell.

import type { CountryCode } from 'libphonenumber-js';

/** The library's own view of its metadata, of which its types declare only a part. */
interface PlanSource {
  callingCode(): string;
  IDDPrefix(): string;
  leadingDigits(): string | undefined;
  possibleLengths(): number[];
  nationalNumberPattern(): string;
  nationalPrefixForParsing(): string | undefined;
  nationalPrefixTransformRule(): string | undefined;
  type(name: string): { pattern(): string; possibleLengths(): number[] } | undefined;
}

const TYPES =
  'FIXED_LINE MOBILE PREMIUM_RATE TOLL_FREE SHARED_COST VOIP PERSONAL_NUMBER PAGER UAN VOICEMAIL'.split(' ');

type Metadata = { country_calling_codes: Record<string, CountryCode[]>; nonGeographic: object };

let loaded: Metadata | undefined;

function metadata(): Metadata {
  loaded ??= require('libphonenumber-js/max/metadata') as Metadata;
  return loaded;
}

function sourceOf(region: CountryCode): PlanSource {
  const core = require('libphonenumber-js/core') as typeof import('libphonenumber-js/core');
  const reader = new core.Metadata(require('libphonenumber-js/max/metadata'));
  reader.selectNumberingPlan(region);
  return reader.numberingPlan as unknown as PlanSource;
}

const atStart = (pattern: string | undefined): RegExp | undefined =>
  pattern ? new RegExp(`^(?:${pattern})`) : undefined;

class Plan {
  readonly code: string;
  readonly lengths: readonly number[];
  readonly leading: RegExp | undefined;
  readonly exit: RegExp | undefined;
  readonly trunk: RegExp | undefined;
  /** What follows the trunk prefix may be rewritten. */
  readonly rewrites: boolean;
  /** By length. */
  private readonly valid: RegExp[] = [];

  constructor(private readonly source: PlanSource) {
    this.code = source.callingCode();
    this.lengths = source.possibleLengths();
    this.leading = atStart(source.leadingDigits());
    this.exit = atStart(source.IDDPrefix());
    this.trunk = atStart(source.nationalPrefixForParsing());
    this.rewrites = Boolean(source.nationalPrefixTransformRule());
  }

  has(national: string): boolean {
    const { length } = national;
    this.valid[length] ??= this.validOf(length);
    return this.valid[length].test(national);
  }

  private validOf(length: number): RegExp {
    const types = TYPES.flatMap((name) => {
      const type = this.source.type(name);
      return type?.pattern() && type.possibleLengths().includes(length) ? type.pattern() : [];
    });
    return new RegExp(`^(?=(?:${this.source.nationalNumberPattern()})$)(?:${types.join('|')})$`);
  }
}

const byRegion = new Map<CountryCode, Plan>();
const byCode = new Map<string, Plan[]>();

function planOf(region: CountryCode): Plan {
  if (!byRegion.has(region)) byRegion.set(region, new Plan(sourceOf(region)));
  return byRegion.get(region)!;
}

/** The main one first. None if it is no region's code. */
function plansOf(code: string): Plan[] {
  if (!byCode.has(code)) byCode.set(code, metadata().country_calling_codes[code]?.map(planOf) ?? []);
  return byCode.get(code)!;
}

/** Among those that share a calling code. */
function planFor(national: string, fallback: Plan): Plan {
  const plans = plansOf(fallback.code);
  if (plans.length === 1) return fallback;
  return plans.find((plan) => plan.leading?.test(national) ?? plan.has(national)) ?? fallback;
}

/** For the digits after a plus. */
export function judgeInternational(digits: string, wanted: 'valid' | 'possible'): boolean | undefined {
  for (let length = 1; length <= 3; length++) {
    const code = digits.slice(0, length);
    const main = plansOf(code)[0];
    if (main === undefined && code in metadata().nonGeographic) return undefined;
    if (main === undefined) continue;
    const national = digits.slice(length);
    if (main.trunk?.test(national)) return undefined;
    const plan = planFor(national, main);
    return wanted === 'valid' ? plan.has(national) : plan.lengths.includes(national.length);
  }
  return false;
}

/** For the digits that are dialled in that region. */
export function isValidNational(digits: string, region: CountryCode): boolean | undefined {
  const plan = planOf(region);
  if (plan.exit?.test(digits) || digits.startsWith(plan.code)) return undefined;
  const isValid = (national: string): boolean => planFor(national, plan).has(national);
  const prefix = plan.trunk?.exec(digits)?.[0];
  if (prefix === undefined) return isValid(digits);
  // The library decides whether the prefix is one.
  return plan.rewrites || isValid(digits) || isValid(digits.slice(prefix.length)) ? undefined : false;
}

/** Every region with the number's calling code has numbers of its length, and no trunk prefix follows the code. */
export function hasPlainlyPossibleLength(digits: string): boolean {
  for (let length = 1; length <= 3; length++) {
    const plans = plansOf(digits.slice(0, length));
    if (plans.length > 0)
      return digits[length] !== '0' && plans.every(({ lengths }) => lengths.includes(digits.length - length));
  }
  return false;
}
