// Merges the findings of one text, and keeps them until the horizon has passed them.

import { type CandidateBatch, JsonPlace } from '../native.js';
import { CandidateJudge } from './candidates.js';
import type { JudgedSegment, PendingFinding, Policy } from './findings.js';
import { Strength } from './operators.js';
import { outsidePlaceholders, type PlaceholderMatch } from './placeholders.js';

type Pending = Pick<PendingFinding, 'start' | 'end' | 'placeholder'>;

function merge(earlier: PendingFinding, later: PendingFinding): PendingFinding {
  const lead =
    later.action.strength - earlier.action.strength ||
    later.nameLength - earlier.nameLength ||
    later.score - earlier.score ||
    // Which of the two comes first depends on the split.
    Number(earlier.isModels ?? false) - Number(later.isModels ?? false);
  const first = later.start < earlier.start ? later : earlier;
  const named = lead > 0 ? later : earlier;
  named.jsonPlace = first.jsonPlace;
  named.start = first.start;
  named.end = Math.max(earlier.end, later.end);
  named.unsure = earlier.unsure || later.unsure;
  return named;
}

const isNamedAlike = (found: PendingFinding, entity: string, nameLength: number): boolean =>
  found.entity === entity && found.nameLength === nameLength && found.isModels === undefined;

/** The last offset, up to `horizon`, that none of the sorted ranges crosses. */
function boundaryIn(ranges: readonly Pending[], horizon: number): number {
  let index = ranges.length;
  while (index > 0 && ranges[index - 1]!.end > horizon) index--;
  const holds = index < ranges.length && ranges[index]!.placeholder?.isHeld !== false;
  return holds ? Math.min(horizon, ranges[index]!.start) : horizon;
}

function takeFrom<Taken extends Pending>(ranges: Taken[], offset: number): Taken[] {
  const count = ranges.findIndex(({ start }) => start >= offset);
  return ranges.splice(0, count < 0 ? ranges.length : count);
}

/** One text's accepted candidates, merged. Offsets are UTF-16 units. */
export class FindingQueue {
  /** Where the last value ends that is to be replaced, a model's aside. */
  valuesEnd = -1;
  /** Sorted, not overlapping. */
  private readonly pending: PendingFinding[] = [];
  private placeholders: (PendingFinding & PlaceholderMatch)[] | undefined = undefined;
  /** A model's segment leaves whole, so that what is held never depends on the model's answers. */
  private segments: Pending[] | undefined = undefined;
  /** Most texts have no candidate. */
  private ownJudge: CandidateJudge | undefined = undefined;

  constructor(private readonly policy: Policy) {}

  get size(): number {
    return this.pending.length + (this.placeholders?.length ?? 0) + (this.segments?.length ?? 0);
  }

  clear(): void {
    this.pending.length = 0;
    this.placeholders = this.segments = undefined;
  }

  /** They come in their order. */
  addPlaceholder(match: PlaceholderMatch): void {
    if (match.placeholder.isIssued) this.valuesEnd = Math.max(this.valuesEnd, match.end);
    this.placeholders ??= [];
    this.placeholders.push({ ...match, nameLength: 0, jsonPlace: JsonPlace.outside, unsure: false });
  }

  addSegment({ start, end, findings }: JudgedSegment): void {
    this.segments ??= [];
    this.segments.push({ start, end });
    for (const found of findings) {
      const action = this.policy.actionFor(found.entity);
      const nameLength = found.end - found.start;
      this.insert({
        ...found,
        action,
        nameLength,
        jsonPlace: JsonPlace.outside,
        unsure: false,
        isModels: true,
      });
    }
  }

  /** What another queue has given. */
  addAgain(findings: readonly PendingFinding[]): void {
    for (const found of findings) {
      if (found.placeholder === undefined) this.insert(found);
      else this.addPlaceholder({ ...found, placeholder: found.placeholder });
    }
  }

  /** Throws if a user's validator does. */
  add(batch: CandidateBatch, rules = this.policy.rules): void {
    this.judge.sift(batch, rules, this);
  }

  /** For a candidate that has been judged. */
  accept(
    entity: string,
    start: number,
    end: number,
    score: number,
    jsonPlace: number,
    unsure: boolean,
  ): void {
    const action = this.policy.actionFor(entity);
    if (action.strength !== Strength.keep && end > this.valuesEnd) this.valuesEnd = end;
    const last = this.pending[this.pending.length - 1];
    // Several patterns often match one value, and `merge` would only keep the best score.
    if (last?.start === start && last.end === end && isNamedAlike(last, entity, end - start)) {
      last.score = Math.max(last.score, score);
      last.unsure ||= unsure;
    } else this.insert({ entity, start, end, score, action, nameLength: end - start, jsonPlace, unsure });
  }

  /** The starts of values among unfinished matches. */
  valuesUnderway(batch: CandidateBatch, rules = this.policy.rules): PendingFinding[] {
    return this.judge.valuesUnderway(batch, rules);
  }

  /** Adds the starts of values that nothing will finish. One that is a finding as it stands stays that. */
  addCut(underway: readonly PendingFinding[]): void {
    const isFound = ({ start, end }: Pending): boolean =>
      this.pending.some((found) => found.start <= start && found.end >= end);
    for (const found of underway.filter((each) => !isFound(each))) {
      this.valuesEnd = Math.max(this.valuesEnd, found.end);
      this.insert(found);
    }
  }

  /** The last offset, up to `horizon`, that no pending finding crosses. */
  boundaryBefore(horizon: number): number {
    const { pending, placeholders, segments } = this;
    for (let limit = horizon; ; ) {
      const boundary = boundaryIn(pending, limit);
      limit = placeholders === undefined ? boundary : boundaryIn(placeholders, boundary);
      if (segments !== undefined) limit = boundaryIn(segments, limit);
      if (limit === boundary) return limit;
    }
  }

  /** Removes the findings and placeholders that start before `offset`. */
  takeBefore(offset: number): PendingFinding[] {
    const findings = takeFrom(this.pending, offset);
    if (this.segments !== undefined) takeFrom(this.segments, offset);
    if (!this.placeholders?.length) return findings;
    const placeholders = takeFrom(this.placeholders, Math.max(offset, findings.at(-1)?.end ?? 0));
    return [...outsidePlaceholders(findings, placeholders), ...placeholders].sort(
      (a, b) => a.start - b.start,
    );
  }

  private get judge(): CandidateJudge {
    this.ownJudge ??= new CandidateJudge(this.policy);
    return this.ownJudge;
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
    else if (to - from === 1) pending[from] = union;
    else pending.splice(from, to - from, union);
  }
}

/** The findings of one text from several scans, as one scan would have merged them. They may be in any order. */
export function mergeAll(policy: Policy, findings: readonly PendingFinding[]): PendingFinding[] {
  const queue = new FindingQueue(policy);
  // Merging changes a finding, which a cache may have.
  queue.addAgain(findings.map((each) => ({ ...each })).sort((a, b) => a.start - b.start));
  return queue.takeBefore(Number.POSITIVE_INFINITY);
}
