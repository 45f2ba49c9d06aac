import { type FieldsOf, type Problem, type RecordShape, SCORE } from '../../core/shape.js';

/** From the most lenient to the strictest. */
const MODES = ['retract', 'gate', 'hold'] as const;
export type ReleaseMode = (typeof MODES)[number];

export interface CategoryPolicy {
  /** `hold` to the final check, `gate` on the watermark (default), or release at once and `retract`. */
  mode?: ReleaseMode;
  /** A score above it speeds up the windows and stops the watermark. Default 0.5, or `block` if that is lower. */
  watch?: number;
  /** A score above it ends the stream. Default 0.8. */
  block?: number;
}

/** Its own fields apply to every label that `categories` does not name, and fill the gaps in those it does. */
export interface Policy extends CategoryPolicy {
  categories?: Record<string, CategoryPolicy>;
}

const CATEGORY_FIELDS: FieldsOf<CategoryPolicy> = {
  mode: { kind: 'choice', values: MODES, about: 'When text leaves. Default gate.' },
  watch: { ...SCORE, about: 'A score above it stops the watermark. Default 0.5.' },
  block: { ...SCORE, about: 'A score above it ends the stream. Default 0.8.' },
};

export const POLICY: RecordShape = {
  kind: 'record',
  fields: {
    ...CATEGORY_FIELDS,
    categories: {
      kind: 'map',
      value: { kind: 'record', fields: CATEGORY_FIELDS },
      about: "By the scorer's label.",
    },
  } satisfies FieldsOf<Policy>,
};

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

const DEFAULT_RULE: Rule = { mode: 'gate', watch: 0.5, block: 0.8 };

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
