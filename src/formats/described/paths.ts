// Follows a description's paths and matches through a frame.

import { type MayBeWork, resultOf, type Work } from '../../core/work.js';
import type { JsonNode } from '../../json/node.js';
import { memberOf, someElement } from '../request.js';
import { rootOf, stepsOf } from '../table.js';
import type { Match, Place, Placed } from './definition.js';

export const ROOT = '$';
export const EVENT = '$event';
export const ELEMENT = '[]';

export const stepsIn = (path: string): string[] => (path === ROOT ? [] : stepsOf(path));

export const placed = <Rule extends Placed>(place: string | Rule): Rule =>
  (typeof place === 'string' ? { path: place } : place) as Rule;

export const listed = <Item>(one: Item | readonly Item[] | undefined): readonly Item[] =>
  (one === undefined ? [] : Array.isArray(one) ? one : [one]) as readonly Item[];

export function sharedSteps(a: readonly string[], b: readonly string[]): number {
  let count = 0;
  while (count < a.length && a[count] === b[count]) count++;
  return count;
}

/** A rule's choice must show in the frame's shape, so nothing on the way to its value may be a hole. */
function below(
  node: JsonNode | undefined,
  steps: readonly string[],
  at: number,
  chooses: boolean,
): JsonNode[] {
  if (node === undefined) return [];
  if (at === steps.length) return [node];
  node.consulted ||= chooses;
  if (steps[at] !== ELEMENT) return below(node.get(steps[at]!), steps, at + 1, chooses);
  return node.type === 'array' ? node.children.flatMap((child) => below(child, steps, at + 1, chooses)) : [];
}

/** The values at `path`, for a node at `from`. In a list that both lie in, that is the node's own element. */
export function finder(from: string, path: string, chooses = true): (at: JsonNode) => JsonNode[] {
  const [own, steps] = [stepsIn(from), stepsIn(path)];
  const shared = sharedSteps(own, steps);
  return (at) => {
    let node: JsonNode | undefined = at;
    // In a request, one value may stand for a list of it.
    for (let step = own.length - 1; step >= shared; step--)
      if (own[step] !== ELEMENT || node?.parent?.type === 'array') node = node?.parent;
    return below(node, steps, shared, chooses);
  };
}

type Wanted = Match[string];

function textTest(given: Wanted): (text: string) => boolean {
  const wanted = listed(given).map(String);
  return (text) =>
    wanted.some((each) => (each.endsWith('*') ? text.startsWith(each.slice(0, -1)) : text === each));
}

function valueTest(given: Wanted, chooses: boolean): (node: JsonNode) => boolean {
  if (listed(given).includes('*')) return (node) => node.type !== 'literal' || node.raw !== 'null';
  const fits = textTest(given);
  return (node) => {
    if (node.type === 'object' || node.type === 'array') return false;
    node.consulted ||= chooses;
    return fits(node.type === 'string' ? node.text : node.raw);
  };
}

/** Without `chooses` it leaves no mark, as when it tries a frame of another format. */
export function matcher(from: string, match: Match = {}, chooses = true): (at: JsonNode) => boolean {
  const tests = Object.entries(match).map(([path, given]) => {
    if (path === EVENT) {
      const fits = textTest(given);
      return (at: JsonNode) => fits(rootOf(at).event ?? 'message');
    }
    const [find, fits] = [finder(from, path, chooses), valueTest(given, chooses)];
    return (at: JsonNode) => find(at).some(fits);
  });
  return (at) => tests.every((test) => test(at));
}

/** Whether a value at the steps fits. Inside a list no node is kept. */
function someBelow(
  node: JsonNode | undefined,
  steps: readonly string[],
  at: number,
  fits: (node: JsonNode) => boolean,
): MayBeWork<boolean> {
  if (node === undefined) return false;
  if (at === steps.length) return fits(node);
  const step = steps[at]!;
  if (step === ELEMENT) return someElement(node, (element) => someBelow(element, steps, at + 1, fits));
  return someBelow(at === 0 ? node.get(step) : memberOf(node, step), steps, at + 1, fits);
}

/** As `anyMatcher`, for a request, whose lists may have any length. */
export function requestMatcher(
  matches: Match | readonly Match[] | undefined,
): (root: JsonNode) => Work<boolean> {
  const testsOf = (match: Match): ((root: JsonNode) => MayBeWork<boolean>)[] =>
    Object.entries(match).map(([path, given]) => {
      if (!path.includes(ELEMENT)) return matcher(ROOT, { [path]: given }, false);
      const [steps, fits] = [stepsIn(path), valueTest(given, false)];
      return (root) => someBelow(root, steps, 0, fits);
    });
  const all = listed(matches).map(testsOf);
  return function* (root) {
    for (const tests of all) {
      let passed = 0;
      while (passed < tests.length && (yield* resultOf(tests[passed]!(root)))) passed++;
      if (passed === tests.length) return true;
    }
    return false;
  };
}

export function anyMatcher(matches: Match | readonly Match[] | undefined, chooses: boolean) {
  const tests = listed(matches).map((match) => matcher(ROOT, match, chooses));
  return (root: JsonNode): boolean => tests.some((test) => test(root));
}

/** Gathers a description's rules by path. Those with a `when` come first. */
export class RuleList<Given extends unknown[], Result> {
  readonly byPath = new Map<string, ((at: JsonNode, ...given: Given) => Result | undefined)[]>();
  private readonly conditional = new Map<string, number>();

  add(place: Place, rule: (at: JsonNode, ...given: Given) => Result | undefined): void {
    const { path, when } = placed(place);
    const key = path === ROOT ? '' : path;
    const rules = this.byPath.get(key) ?? [];
    this.byPath.set(key, rules);
    if (when === undefined) {
      rules.push(rule);
      return;
    }
    const fits = matcher(path, when);
    const count = this.conditional.get(key) ?? 0;
    this.conditional.set(key, count + 1);
    rules.splice(count, 0, (at, ...given) => (fits(at) ? rule(at, ...given) : undefined));
  }
}
