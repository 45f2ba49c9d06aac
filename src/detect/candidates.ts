// Decides which of the engine's candidates are values: by allow lists, checksums, validators and context.

import { unboxed } from '../core/offsets.js';
import { addon, type CandidateBatch, Field } from '../native.js';
import { scoreInContext } from './context.js';
import type { PendingFinding, Policy } from './findings.js';
import { Strength } from './operators.js';
import type { Rule } from './rules.js';
import { isLabelledSecret, isSecret } from './secrets.js';

/** It takes the parts one by one, so that a candidate which adds nothing makes no object. */
interface Sink {
  accept(entity: string, start: number, end: number, score: number, jsonPlace: number, unsure: boolean): void;
}

interface ListedValue {
  entity: string;
  end: number;
  value: string;
  /** Of its column, in a table. */
  header: string;
}

const EMAIL = 'EMAIL_ADDRESS';
/** The most UTF-16 units between two values of a list, as in `",\n      "`. */
const LIST_GAP = 16;
/** Overlapping readings of a row of digits are few, and this bounds them whatever the pattern. */
const MAX_LISTED = 16;
const SEPARATORS = /^(?:[^\p{L}\p{N}]|\b(?:and|or)\b|\n *\d{1,3}[.)] )+$/u;
/** Such a value is seen as it is written, which spares a call to the addon. */
const NO_MARKUP = /^\+?[\w ().@/-]*$/;

const isGrouped = (value: string): boolean => /\d[ -]\d/.test(value);

/** Allow lists hold their values as seen, and a candidate may come as written. */
function isInAllowList({ allowed }: Rule, value: string): boolean {
  if (allowed.length === 0) return false;
  const seen = NO_MARKUP.test(value) ? value : addon.fold(value);
  for (const values of allowed) if (values.has(value) || (seen !== value && values.has(seen))) return true;
  return false;
}

const WORD = /^[^\p{L}\p{N}@]*\p{Lu}?\p{Ll}*(?:['’]\p{Ll}+)?$/u;
const SHORT_NUMBER = /^[^\p{L}\p{N}]*(?:\d{0,7}|\d{1,5}\.\d{1,2})$/u;
const IN_VALUE = /[\p{L}\p{N}@]/u;
const MAX_MARKS = 8;

/** A space or a full stop at the end of an unfinished match is more often punctuation than a part of the value. */
function withoutLastMarks(text: string): string {
  let end = text.length;
  while (end > Math.max(0, text.length - MAX_MARKS) && !IN_VALUE.test(text[end - 1]!)) end--;
  return text.slice(0, end);
}

/**
 * An unfinished match that is more likely prose than the start of a value. A word that `lacksOnlyGuard` may be
 * a whole value, as a password is before its URL's `@`.
 */
const isOrdinary = (text: string, lacksOnlyGuard: boolean): boolean =>
  SHORT_NUMBER.test(text) || (!lacksOnlyGuard && WORD.test(text));

/** Digits that end a UUID or the name of a version. */
const endsIdentifier = (text: string, before: string): boolean =>
  /^\d{1,12}$/.test(text) && /[A-Za-z\d]-$/.test(before.slice(-2));

/** For one text, whose batches come in their order. */
export class CandidateJudge {
  /** The latest allowed value of each entity. It shields shorter readings of itself. */
  private allowed: Map<string, { start: number; end: number }> | undefined = undefined;

  /** The values that the next candidate may follow in a list, as a ring. */
  private readonly listed: ListedValue[] = [];
  private listedCount = 0;

  /** A table's header comes with each of its values. In a batch, by test: the last one, and what the test said. */
  private headers: Map<unknown, { header: string; isContext: boolean }> | undefined = undefined;

  /** The patterns of a recognizer share its allow lists. In a batch: the last value that was in none of them. */
  private lastUnlisted = '';
  private lastLists: Rule['allowed'] | undefined = undefined;

  constructor(private readonly policy: Policy) {}

  /** Gives the sink those that are values. Throws if a user's validator does. */
  sift([numbers, strings]: CandidateBatch, rules: readonly Rule[], sink: Sink): void {
    let accepted: Rule | undefined;
    let acceptedStart = 0;
    let acceptedEnd = 0;
    let value = '';
    let header = '';
    let slicedEnd = 0;
    let listEntity = '';
    let listStart = -1;
    for (let at = 0; at < numbers.length; at += Field.count) {
      const rule = rules[numbers[at + Field.pattern]! | 0]!;
      const start = unboxed(numbers[at + Field.start]!);
      const end = unboxed(numbers[at + Field.end]!);
      // A start's longest reading comes first, and a shorter one would add nothing to it.
      if (accepted === rule && acceptedStart === start && end < acceptedEnd) continue;
      const headerStart = numbers[at + Field.stringsStart]! | 0;
      const contextStart = headerStart + (numbers[at + Field.headerLength]! | 0);
      const valueStart = contextStart + (numbers[at + Field.contextLength]! | 0);
      const valueEnd = valueStart + (numbers[at + Field.valueLength]! | 0);

      let score = rule.score;
      // With no value the start of the match is long gone, and what cannot be checked is redacted.
      if (valueEnd > valueStart) {
        if (valueEnd !== slicedEnd) {
          value = strings.slice(valueStart, valueEnd);
          header = strings.slice(headerStart, contextStart);
          slicedEnd = valueEnd;
        }
        if (this.isAllowed(rule, value, start, end, numbers[at + Field.allowed] === 1)) continue;
        if (rule.passesChecksum?.(value) === false) continue;
        if (rule.entity === EMAIL && this.isKeyAtHost([numbers, strings], rules, at, value)) continue;
        const needsContext = score < rule.minScore;
        if (!needsContext && rule.isValid?.(value) === false) continue;
        if (rule.opensList) {
          listEntity = rule.entity;
          listStart = start;
          continue;
        }
        if (rule.hasContext !== undefined) {
          let isInContext =
            (start === listStart && rule.entity === listEntity) ||
            (header !== '' && this.isContext(header, rule.hasContext));
          if (!isInContext) {
            const before = strings.slice(contextStart, valueStart);
            isInContext =
              rule.hasContext(before) ||
              (needsContext && this.continuesList(rule.entity, start, value, before, header));
          }
          if (isInContext) score = scoreInContext(score);
        }
        if (needsContext && (score < rule.minScore || rule.isValid?.(value) === false)) continue;
        if (rule.hasContext !== undefined) this.remember(rule.entity, end, value, header);
      }
      accepted = rule;
      acceptedStart = start;
      acceptedEnd = end;
      const jsonPlace = numbers[at + Field.jsonPlace]! | 0;
      sink.accept(rule.entity, start, end, score, jsonPlace, numbers[at + Field.unsure] === 1);
    }
    // A part of the batch's string would keep all of it.
    this.lastUnlisted = '';
    this.lastLists = this.headers = undefined;
  }

  /**
   * The starts of values among unfinished matches. No checksum or validator can judge half a value, so
   * only context and allow lists apply.
   */
  valuesUnderway([numbers, strings]: CandidateBatch, rules: readonly Rule[]): PendingFinding[] {
    const found: PendingFinding[] = [];
    for (let at = 0; at < numbers.length; at += Field.count) {
      const headerStart = numbers[at + Field.stringsStart]!;
      const contextStart = headerStart + numbers[at + Field.headerLength]!;
      const valueStart = contextStart + numbers[at + Field.contextLength]!;
      const valueEnd = valueStart + numbers[at + Field.valueLength]!;
      const rule = rules[numbers[at + Field.pattern]!]!;
      const start = unboxed(numbers[at + Field.start]!);
      const value = withoutLastMarks(strings.slice(valueStart, valueEnd));
      const end = unboxed(numbers[at + Field.end]! - (valueEnd - valueStart - value.length));
      const action = this.policy.actionFor(rule.entity);
      const isGone = valueEnd === valueStart;
      if (!isGone && this.isAllowed(rule, value, start, end, numbers[at + Field.allowed] === 1)) continue;
      if (rule.isShield || rule.opensList || action.strength === Strength.keep) continue;
      if (!isGone && isOrdinary(value, numbers[at + Field.unsure] === 1)) continue;
      const [header, before] = [
        strings.slice(headerStart, contextStart),
        strings.slice(contextStart, valueStart),
      ];
      const isInContext =
        rule.hasContext !== undefined &&
        (rule.hasContext(before) || rule.hasContext(header) || this.isInList(rule.entity, start, before));
      const score = isInContext ? scoreInContext(rule.score) : rule.score;
      if (score < rule.minScore || (!isInContext && endsIdentifier(value, before))) continue;
      const { entity } = rule;
      const jsonPlace = numbers[at + Field.jsonPlace]! | 0;
      found.push({ entity, start, end, score, action, nameLength: end - start, jsonPlace, unsure: false });
    }
    return found;
  }

  /** As in a clone URL: all before the `@` is a key, whose finding is to name it and leave the host. */
  private isKeyAtHost(
    [numbers, strings]: CandidateBatch,
    rules: readonly Rule[],
    own: number,
    address: string,
  ): boolean {
    const start = numbers[own + Field.start]!;
    const end = numbers[own + Field.end]! - (address.length - address.lastIndexOf('@'));
    let isKey = false;
    // A start's longest match comes first.
    for (let at = own + Field.count; numbers[at + Field.start] === start; at += Field.count) {
      const { entity } = rules[numbers[at + Field.pattern]!]!;
      if (numbers[at + Field.end] !== end || !isSecret(entity) || isLabelledSecret(entity)) continue;
      new CandidateJudge(this.policy).sift([numbers.subarray(at, at + Field.count), strings], rules, {
        accept: () => {
          isKey = true;
        },
      });
    }
    return isKey;
  }

  private isContext(header: string, hasContext: (text: string) => boolean): boolean {
    this.headers ??= new Map();
    let last = this.headers.get(hasContext);
    if (last?.header !== header) {
      last = { header, isContext: hasContext(header) };
      this.headers.set(hasContext, last);
    }
    return last.isContext;
  }

  /** True if a like value of the entity stands just before. Its context then lasts to the list's end. */
  private continuesList(
    entity: string,
    start: number,
    value: string,
    before: string,
    header: string,
  ): boolean {
    return this.listed.some(
      (last) =>
        start - last.end <= LIST_GAP &&
        last.end < start &&
        last.entity === entity &&
        last.header === header &&
        (last.value.length === value.length || (isGrouped(last.value) && isGrouped(value))) &&
        SEPARATORS.test(before.split(last.value.slice(-4)).at(-1)!),
    );
  }

  /** The same for an unfinished value, whose length says nothing yet. */
  private isInList(entity: string, start: number, before: string): boolean {
    const last = this.listed[(this.listedCount + MAX_LISTED - 1) % MAX_LISTED];
    return last !== undefined && this.continuesList(entity, start, last.value, before, last.header);
  }

  private remember(entity: string, end: number, value: string, header: string): void {
    const at = this.listedCount++ % MAX_LISTED;
    if (at === this.listed.length) this.listed.push({ entity, end, value, header });
    const slot = this.listed[at]!;
    slot.entity = entity;
    slot.end = end;
    slot.value = value;
    slot.header = header;
  }

  private isAllowed(rule: Rule, value: string, start: number, end: number, byPattern: boolean): boolean {
    const shield = this.allowed?.get(rule.entity);
    if (shield !== undefined && start >= shield.start && end <= shield.end) return true;
    if (
      !byPattern &&
      !this.isListedAsAllowed(rule, value) &&
      (rule.isDenied || !this.policy.allowedValues?.has(value, rule.entity))
    )
      return false;
    this.allowed ??= new Map();
    this.allowed.set(rule.entity, { start, end });
    return true;
  }

  private isListedAsAllowed(rule: Rule, value: string): boolean {
    if (rule.allowed === this.lastLists && value === this.lastUnlisted) return false;
    if (isInAllowList(rule, value)) return true;
    this.lastLists = rule.allowed;
    this.lastUnlisted = value;
    return false;
  }
}
