import { type CandidateBatch, Field } from '../native.js';
import { scoreInContext } from './context.js';
import type { Action } from './operators.js';
import type { Rule } from './rules.js';
import type { Finding } from './types.js';

/** The union of overlapping matches, named after the best of them. */
export interface PendingFinding extends Finding {
  action: Action;
  /** UTF-16 units of the match that gives the name. */
  nameLength: number;
  /** Of the first character. */
  jsonPlace: number;
  /** Forced out while a guard was undecided. */
  unsure: boolean;
}

function merge(earlier: PendingFinding, later: PendingFinding): PendingFinding {
  const lead =
    later.action.strength - earlier.action.strength ||
    later.nameLength - earlier.nameLength ||
    later.score - earlier.score;
  const first = later.start < earlier.start ? later : earlier;
  const named = lead > 0 ? later : earlier;
  named.jsonPlace = first.jsonPlace;
  named.start = first.start;
  named.end = Math.max(earlier.end, later.end);
  named.unsure = earlier.unsure || later.unsure;
  return named;
}

/** One text's accepted candidates, merged. Offsets are UTF-16 units. */
export class FindingQueue {
  /** Sorted, not overlapping. */
  readonly pending: PendingFinding[] = [];
  /** The latest allowed value of each entity. It shields shorter readings of itself. */
  private allowed: Map<string, { start: number; end: number }> | undefined;

  constructor(private readonly rules: readonly Rule[]) {}

  /** Throws if a user's validator does. */
  add([numbers, strings]: CandidateBatch): void {
    let valueEnd = 0;
    for (let at = 0; at < numbers.length; at += Field.count) {
      const contextStart = valueEnd;
      const valueStart = contextStart + numbers[at + Field.contextLength]!;
      valueEnd = valueStart + numbers[at + Field.valueLength]!;
      const rule = this.rules[numbers[at + Field.pattern]!]!;
      const start = numbers[at + Field.start]!;
      const end = numbers[at + Field.end]!;

      let score = rule.score;
      // With no value the start of the match is long gone, and what cannot be checked is redacted.
      if (valueEnd > valueStart) {
        const value = strings.slice(valueStart, valueEnd);
        if (this.isAllowed(rule, value, start, end, numbers[at + Field.allowed] === 1)) continue;
        // A weak pattern needs its context word, which is cheaper to look for than most checks.
        const needsContext = score < rule.minScore;
        if (!needsContext && rule.isValid?.(value) === false) continue;
        if (rule.hasContext?.(strings.slice(contextStart, valueStart))) score = scoreInContext(score);
        if (needsContext && (score < rule.minScore || rule.isValid?.(value) === false)) continue;
      }
      this.insert({
        entity: rule.entity,
        start,
        end,
        score,
        action: rule.action,
        nameLength: end - start,
        jsonPlace: numbers[at + Field.jsonPlace]!,
        unsure: numbers[at + Field.unsure] === 1,
      });
    }
  }

  /** The last offset, up to `horizon`, that no pending finding crosses. */
  boundaryBefore(horizon: number): number {
    let index = this.pending.length;
    while (index > 0 && this.pending[index - 1]!.end > horizon) index--;
    return index < this.pending.length ? Math.min(horizon, this.pending[index]!.start) : horizon;
  }

  /** Removes the findings that start before `offset`. */
  takeBefore(offset: number): PendingFinding[] {
    const count = this.pending.findIndex((finding) => finding.start >= offset);
    return this.pending.splice(0, count < 0 ? this.pending.length : count);
  }

  private isAllowed(rule: Rule, value: string, start: number, end: number, byPattern: boolean): boolean {
    const shield = this.allowed?.get(rule.entity);
    if (shield !== undefined && start >= shield.start && end <= shield.end) return true;
    if (!byPattern && !rule.allowed.some((values) => values.has(value))) return false;
    this.allowed ??= new Map();
    this.allowed.set(rule.entity, { start, end });
    return true;
  }

  // Candidates come in order of their match's start, so nearly always belong at the end.
  private insert(added: PendingFinding): void {
    const { pending } = this;
    let to = pending.length;
    while (to > 0 && pending[to - 1]!.start >= added.end) to--;
    let from = to;
    let union = added;
    while (from > 0 && pending[from - 1]!.end > union.start) union = merge(pending[--from]!, union);
    if (from === pending.length) pending.push(union);
    else pending.splice(from, to - from, union);
  }
}
