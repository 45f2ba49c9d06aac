// Answers for most phone numbers what libphonenumber-js would. That builds its regular expressions in each call;
// here those of a region are built once, from the same metadata. Undefined means that only the library can tell.

import type { CountryCode } from 'libphonenumber-js';
import { lazy } from '../core/lazy.js';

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

type Metadata = {
  country_calling_codes: Record<string, CountryCode[]>;
  nonGeographic: Record<number, unknown>;
};

const metadata = lazy((): Metadata => require('libphonenumber-js/max/metadata'));

function sourceOf(region: CountryCode): PlanSource {
  const core = require('libphonenumber-js/core') as typeof import('libphonenumber-js/core');
  const reader = new core.Metadata(metadata() as never);
  reader.selectNumberingPlan(region);
  return reader.numberingPlan as unknown as PlanSource;
}

const atStart = (pattern: string | undefined): RegExp | undefined =>
  pattern ? new RegExp(`^(?:${pattern})`) : undefined;

class Plan {
  readonly code: string;
  readonly callingCode: number;
  readonly lengths: readonly number[];
  readonly leading: RegExp | undefined;
  readonly exit: RegExp | undefined;
  readonly trunk: RegExp | undefined;
  /** Takes the place of a trunk prefix whose last group has matched. */
  readonly rewriting: string | undefined;
  /** What all of its numbers look like. */
  readonly shape: RegExp;
  /** By length. */
  private readonly valid: RegExp[] = [];
  private least: number | undefined = undefined;
  private common: number | undefined = undefined;

  constructor(private readonly source: PlanSource) {
    this.code = source.callingCode();
    this.callingCode = Number(this.code);
    this.lengths = source.possibleLengths();
    this.leading = atStart(source.leadingDigits());
    this.exit = atStart(source.IDDPrefix());
    this.trunk = atStart(source.nationalPrefixForParsing());
    this.shape = atStart(`(?:${source.nationalNumberPattern()})$`)!;
    this.rewriting = source.nationalPrefixTransformRule() || undefined;
  }

  /** Of what may be dialled after its calling code, in any region that has it. A rewriting may add digits. */
  get leastLength(): number {
    this.least ??= this.rewriting
      ? 0
      : Math.min(...plansOf(this.callingCode).flatMap(({ lengths }) => lengths));
    return this.least;
  }

  /** A bit for each length that numbers have in every region with its calling code. */
  get commonLengths(): number {
    this.common ??= plansOf(this.callingCode).reduce(
      (bits, { lengths }) => bits & lengths.reduce((own, length) => own | (1 << length), 0),
      -1,
    );
    return this.common;
  }

  has(national: string): boolean {
    const { length } = national;
    if (!this.lengths.includes(length)) return false;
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

/** Among four digits, by the length of a calling code. */
const PLACE_AFTER_CODE = [1000, 100, 10, 1];
const byRegion = new Map<CountryCode, Plan>();
const byCode: Plan[][] = Array.from({ length: 1000 });

function planOf(region: CountryCode): Plan {
  if (!byRegion.has(region)) byRegion.set(region, new Plan(sourceOf(region)));
  return byRegion.get(region)!;
}

/** The main one first. None if it is no region's code. */
function plansOf(code: number): Plan[] {
  byCode[code] ??= metadata().country_calling_codes[code]?.map(planOf) ?? [];
  return byCode[code];
}

/** The main plan of the calling code that three digits start with. Null if there is none, and undefined if it is no region's. */
function mainPlanAt(lead: number): Plan | null | undefined {
  if (lead < 100) return null;
  const main = plansOf((lead / 100) | 0)[0] ?? plansOf((lead / 10) | 0)[0] ?? plansOf(lead)[0];
  return main ?? (metadata().nonGeographic[lead] ? undefined : null);
}

/** Among those that share a calling code. */
function planFor(national: string, fallback: Plan): Plan {
  const plans = plansOf(fallback.callingCode);
  if (plans.length === 1) return fallback;
  return plans.find((plan) => plan.leading?.test(national) ?? plan.has(national)) ?? fallback;
}

/** A trunk prefix is one, unless the number looks right only with it, or has too few digits without it. */
function withoutTrunk(national: string, main: Plan): string {
  const { trunk, rewriting } = main;
  const prefix = trunk?.exec(national);
  if (!prefix?.[0]) return national;
  const isRewritten = rewriting !== undefined && prefix.length > 1 && prefix.at(-1);
  const rest = isRewritten ? national.replace(trunk!, rewriting) : national.slice(prefix[0].length);
  if (main.shape.test(national) && !main.shape.test(rest)) return national;
  const { lengths } = planFor(rest, main);
  return lengths.includes(rest.length) || rest.length > lengths.at(-1)! ? rest : national;
}

/** For the digits after a plus: whether the number is valid or, with `trusted` digits or more, has a possible length. */
export function judgeInternational(digits: string, trusted: number): boolean | undefined {
  const main = mainPlanAt(Number(digits.slice(0, 3)));
  if (!main) return main === null ? false : undefined;
  const national = withoutTrunk(digits.slice(main.code.length), main);
  const plan = planFor(national, main);
  const isTrusted = main.code.length + national.length >= trusted;
  return isTrusted ? plan.lengths.includes(national.length) : plan.has(national);
}

/** For the digits that are dialled in that region. */
export function isValidNational(digits: string, region: CountryCode): boolean | undefined {
  const plan = planOf(region);
  if (plan.exit?.test(digits) || digits.startsWith(plan.code)) return undefined;
  const isValid = (national: string): boolean => planFor(national, plan).has(national);
  const prefix = plan.trunk?.exec(digits)?.[0];
  if (prefix === undefined) return isValid(digits);
  // The library decides whether the prefix is one.
  return plan.rewriting || isValid(digits) || isValid(digits.slice(prefix.length)) ? undefined : false;
}

/** The same from the first four digits and the count of all, which is enough for most. */
export function judgeByLength(lead: number, length: number, trusted: number): boolean | undefined {
  const main = mainPlanAt((lead / 10) | 0);
  if (!main) return main === null ? false : undefined;
  const national = length - main.code.length;
  // Each start of a longer number is a candidate too.
  if (national < main.leastLength) return false;
  const mayHaveTrunk = ((lead / PLACE_AFTER_CODE[main.code.length]!) | 0) % 10 === 0;
  return length >= trusted && !mayHaveTrunk && main.commonLengths & (1 << national) ? true : undefined;
}
