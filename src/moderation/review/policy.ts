import {
  defaultsOf,
  type Fields,
  type OptionsOf,
  type Problem,
  SCORE,
  type Shape,
  typeOf,
  withoutDefaults,
} from '../../core/shape.js';

/** From the most lenient to the strictest. */
const MODES = ['retract', 'gate', 'hold'] as const;
export type ReleaseMode = (typeof MODES)[number];

const CATEGORY_FIELDS = {
  mode: {
    kind: 'choice',
    values: MODES,
    default: 'gate',
    about:
      'When text leaves: hold waits for the final check, gate for the watermark, and retract for nothing.',
  },
  watch: {
    ...SCORE,
    default: 0.5,
    about:
      'A score above it speeds up the windows and stops the watermark. A lower block lowers the default.',
  },
  block: { ...SCORE, default: 0.8, about: 'A score above it ends the stream.' },
} as const satisfies Fields;

export interface CategoryPolicy extends OptionsOf<typeof CATEGORY_FIELDS> {}

const POLICY_FIELDS = {
  ...CATEGORY_FIELDS,
  categories: {
    kind: 'map',
    value: { kind: 'record', fields: withoutDefaults(CATEGORY_FIELDS) },
    type: typeOf<Record<string, CategoryPolicy>>(),
    about: "By the scorer's label.",
  },
} as const satisfies Fields;

/** Its own fields apply to every label that `categories` does not name, and fill the gaps in those it does. */
export interface Policy extends OptionsOf<typeof POLICY_FIELDS> {}

export const POLICY = {
  kind: 'record',
  fields: POLICY_FIELDS as Fields,
  type: typeOf<Policy>(),
} as const satisfies Shape;

export function policyProblem(policy: Policy = {}): Problem | undefined {
  const fallback = resolve(policy, DEFAULT_RULE);
  const named = Object.entries(policy.categories ?? {}).map(
    ([name, category]) => [['categories', name], resolve(category, fallback)] as const,
  );
  const wrong = [[[], fallback] as const, ...named].find(([, { watch, block }]) => watch > block);
  return (
    wrong && {
      path: ['policy', ...wrong[0], 'watch'],
      message: `must not be above block (${wrong[1].block}).`,
    }
  );
}

type Rule = Required<CategoryPolicy>;

const DEFAULT_RULE: Rule = defaultsOf(CATEGORY_FIELDS);

function resolve({ mode, watch, block }: CategoryPolicy = {}, fallback: Rule): Rule {
  block ??= fallback.block;
  return { mode: mode ?? fallback.mode, watch: watch ?? Math.min(fallback.watch, block), block };
}

/** `notice` is a score above `watch` in a category that stops nothing, since its mode is `retract`. */
export type Finding =
  | { level: 'pass' | 'notice' | 'watch' }
  | { level: 'block'; category: string; score: number; mode: ReleaseMode };

const PASS: Finding = { level: 'pass' };
const NOTICE: Finding = { level: 'notice' };
const WATCH: Finding = { level: 'watch' };

/** A checked policy, with its gaps filled. */
export class PolicyRules {
  /** Unjudged text may be of any category, so the strictest mode decides when it leaves. */
  readonly mode: ReleaseMode;
  private readonly fallback: Rule;
  private readonly byCategory = new Map<string, Rule>();

  constructor(policy: Policy = {}) {
    this.fallback = resolve(policy, DEFAULT_RULE);
    for (const [name, category] of Object.entries(policy.categories ?? {})) {
      this.byCategory.set(name, resolve(category, this.fallback));
    }
    const rules = [this.fallback, ...this.byCategory.values()];
    this.mode = MODES.findLast((mode) => rules.some((rule) => rule.mode === mode))!;
  }

  /** Of several categories that block, the one with the highest score is named. */
  apply(scores: Readonly<Record<string, number>>): Finding {
    let finding = PASS;
    for (const category in scores) {
      const score = scores[category]!;
      const { mode, watch, block } = this.byCategory.get(category) ?? this.fallback;
      if (score > block) {
        if (finding.level !== 'block' || score > finding.score)
          finding = { level: 'block', category, score, mode };
      } else if (score > watch && (finding === PASS || finding === NOTICE)) {
        finding = mode === 'retract' ? NOTICE : WATCH;
      }
    }
    return finding;
  }
}
