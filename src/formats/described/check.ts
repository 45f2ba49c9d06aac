// Finds where a description that has the right shape contradicts itself.

import { isDeepStrictEqual } from 'node:util';
import type { KeyPath } from '../../core/errors.js';
import { formatPath, isRecord, type Problem } from '../../core/shape.js';
import { suggest } from '../../core/suggest.js';
import type { FormatDefinition, Match, Place, RequestDefinition } from './definition.js';
import { ELEMENT, EVENT, listed, placed, ROOT, sharedSteps, stepsIn } from './paths.js';
import { REQUEST_ROLES } from './request.js';
import { channelOfDelta, channelOfTool } from './response.js';
import { PATH_PATTERN } from './shape.js';
import { dataOf, isMarker } from './templates.js';

/** A rule's hold on a value. With `isDeep`, no other rule gets to see into it. */
interface Claim {
  at: KeyPath;
  path: string;
  when: Match | undefined;
  isDeep: boolean;
}

const UNKNOWN_BLANK = /"\$(?!(?:message|code|first\.[^"]+)")[A-Za-z][^"]*"(?!\s*:)/;
const DEEP = ['opaque', 'results', 'input', 'arguments', 'never'];

function* placeClaims(key: string, places: readonly Place[] = []): Generator<Claim> {
  for (const [index, place] of places.entries()) {
    const { path, when } = placed(place);
    yield { at: [key, index], path, when, isDeep: DEEP.includes(key) };
  }
}

function* responseClaims(definition: FormatDefinition): Generator<Claim> {
  for (const key of ['deltas', 'copies', 'results', 'files', 'spellings'] as const)
    yield* placeClaims(key, definition[key]);
  for (const [key, members] of [
    ['tools', ['delta', 'input']],
    ['citations', ['start', 'end', 'text']],
  ] as const) {
    for (const [index, rule] of (definition[key] ?? []).entries()) {
      for (const member of members) {
        const path = (rule as Record<string, string | undefined>)[member];
        if (path) yield { at: [key, index, member], path, when: rule.when, isDeep: DEEP.includes(member) };
      }
    }
  }
  yield* placeClaims('opaque', definition.opaque);
}

function* overlaps(claims: readonly Claim[]): Generator<Problem> {
  for (const [index, later] of claims.entries()) {
    if (later.path === ROOT) yield { path: later.at, message: 'must be a path inside the JSON.' };
    for (const earlier of claims.slice(0, index)) {
      const [a, b] = [stepsIn(earlier.path), stepsIn(later.path)];
      if (sharedSteps(a, b) < Math.min(a.length, b.length)) continue;
      const outer = a.length < b.length ? earlier : later;
      const isSameWhen = isDeepStrictEqual(earlier.when, later.when);
      const other = formatPath(earlier.at);
      if (a.length === b.length && isSameWhen)
        yield { path: later.at, message: `has the same path as ${other}. A value has one use.` };
      else if (a.length !== b.length && outer.isDeep && (isSameWhen || outer.when === undefined))
        yield { path: later.at, message: `overlaps ${other}, and the outer of them is taken whole.` };
    }
  }
}

/** Each match, wherever it stands. */
function* matchProblems(value: unknown, at: KeyPath, hasEvents: boolean): Generator<Problem> {
  for (const [key, child] of typeof value === 'object' && value !== null ? Object.entries(value) : []) {
    const path = [...at, Array.isArray(value) ? Number(key) : key];
    if (!['when', 'detect', 'last', 'ahead'].includes(key)) {
      yield* matchProblems(child, path, hasEvents && key !== 'request');
      continue;
    }
    if (child === undefined) continue;
    const matches = listed<Match>(child);
    if (matches.length === 0 || matches.some((match) => Object.keys(match).length === 0))
      yield { path, message: 'needs a path and its value.' };
    for (const [name, wanted] of matches.flatMap((match) => Object.entries(match))) {
      if (!PATH_PATTERN.test(name)) yield { path, message: 'has a key that is no path.' };
      if (name === EVENT && !hasEvents) yield { path, message: `has ${EVENT}, which only SSE has.` };
      if (listed(wanted).length === 0) yield { path, message: 'has an empty list, which nothing fits.' };
    }
  }
}

function* channelProblems({
  deltas = [],
  tools = [],
  ends = [],
  citations = [],
}: FormatDefinition): Generator<Problem> {
  const kinds = new Map<string, string>();
  const uses = [
    ...deltas.map((rule, index) => [['deltas', index], channelOfDelta(rule), rule.kind ?? 'answer'] as const),
    ...tools.map((rule, index) => [['tools', index], channelOfTool(rule), 'tool'] as const),
  ];
  for (const [path, channel, kind] of uses) {
    if ((kinds.get(channel) ?? kind) !== kind)
      yield { path, message: `has the kind ${kind}, but its channel has the kind ${kinds.get(channel)}.` };
    kinds.set(channel, kind);
  }
  for (const [index, { channel, key }] of ends.entries()) {
    const rules = [
      ...deltas.filter((rule) => (channel ?? channelOfDelta(rule)) === channelOfDelta(rule)),
      ...tools.filter((rule) => (channel ?? channelOfTool(rule)) === channelOfTool(rule)),
    ];
    const hint = suggest(channel ?? '', [...kinds.keys()]);
    if (rules.length === 0)
      yield { path: ['ends', index, 'channel'], message: `has no deltas or tools.${hint}` };
    else if (key !== undefined && rules.every((rule) => rule.key === undefined))
      yield { path: ['ends', index, 'key'], message: 'is set, but what it ends has no key.' };
  }
  for (const [index, { channel = 'answer' }] of citations.entries())
    if ((kinds.get(channel) ?? 'tool') === 'tool')
      yield { path: ['citations', index, 'channel'], message: 'has no deltas.' };
}

function* keyProblems({ deltas = [], tools = [] }: FormatDefinition): Generator<Problem> {
  const beside = [
    ...deltas.flatMap(({ path, key }, index) =>
      listed(key).map((other) => [['deltas', index, 'key'], path, other] as const),
    ),
    ...tools.flatMap((rule, index) =>
      [rule.delta, rule.input].flatMap((path) =>
        (['key', 'name'] as const).flatMap((member) =>
          listed(rule[member]).map((other) => [['tools', index, member], path, other] as const),
        ),
      ),
    ),
  ];
  for (const [at, path, other] of beside) {
    if (path === undefined) continue;
    const [own, steps] = [stepsIn(path), stepsIn(other)];
    const shared = sharedSteps(own, steps);
    if (shared === own.length && !other.endsWith(ELEMENT))
      yield { path: at, message: 'must stand beside the text, and not be it or lie in it.' };
    else if (steps.slice(shared).includes(ELEMENT))
      yield { path: at, message: 'lies in a list that the text is not in.' };
  }
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function* templateProblems(definition: FormatDefinition): Generator<Problem> {
  for (const key of ['block', 'fail'] as const) {
    for (const [index, template] of (definition[key] ?? []).entries()) {
      if (!isMarker(dataOf(template)) && !isRecord(parsed(dataOf(template))))
        yield {
          path: [key, index],
          message: 'must be a JSON object as a string, or a marker such as [DONE].',
        };
      if (UNKNOWN_BLANK.test(dataOf(template)))
        yield { path: [key, index], message: 'has a blank other than $message, $code and $first.PATH.' };
      if (definition.framing === 'ndjson' && typeof template !== 'string' && template.event !== undefined)
        yield { path: [key, index, 'event'], message: 'is set, but ndjson has no events.' };
    }
  }
  for (const [index, place] of (definition.spellings ?? []).entries())
    if (typeof place !== 'string' && parsed(place.blank ?? 'null') === undefined)
      yield { path: ['spellings', index, 'blank'], message: 'must be JSON.' };
}

function* requestProblems(request: RequestDefinition): Generator<Problem> {
  if (request.route === undefined && request.detect === undefined)
    yield { path: [], message: 'needs route or detect.' };
  if (request.refusal !== undefined && !isRecord(parsed(request.refusal)))
    yield { path: ['refusal'], message: 'must be a JSON object as a string.' };
  const keys = ['turns', ...Object.keys(REQUEST_ROLES)] as (keyof typeof REQUEST_ROLES)[];
  yield* overlaps(keys.flatMap((key) => [...placeClaims(key, request[key])]));
}

function* problems(definition: FormatDefinition): Generator<Problem> {
  yield* matchProblems(definition, [], definition.framing !== 'ndjson');
  // A match that every frame fits is none.
  const always = (claim: Claim): Claim =>
    isDeepStrictEqual(claim.when, definition.detect) ? { ...claim, when: undefined } : claim;
  yield* overlaps(Array.from(responseClaims(definition), always));
  yield* channelProblems(definition);
  yield* keyProblems(definition);
  yield* templateProblems(definition);
  if (definition.ahead && !definition.spellings?.length)
    yield { path: ['ahead'], message: 'needs spellings.' };
  for (const { path, message } of definition.request ? requestProblems(definition.request) : [])
    yield { path: ['request', ...path], message };
}

/** Its path starts at the option `formats`. */
export function contradictionIn(definitions: readonly FormatDefinition[] = []): Problem | undefined {
  for (const [index, definition] of definitions.entries()) {
    const isTaken = definitions.findIndex(({ name }) => name === definition.name) < index;
    const [problem] = isTaken
      ? [{ path: ['name'], message: 'is that of an earlier format.' }]
      : problems(definition);
    if (problem) return { path: ['formats', index, ...problem.path], message: problem.message };
  }
  return undefined;
}
