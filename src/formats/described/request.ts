// Makes the table of a format's requests from its description.

import type { JsonNode } from '../../json/node.js';
import {
  ARGUMENTS,
  FILE,
  messageTurn,
  NEVER,
  openaiRefusal,
  PROSE,
  RESULT,
  type RequestFormat,
  type RequestPaths,
  type RequestRole,
  type RequestRule,
  SYSTEM_TURN,
} from '../request.js';
import { compilePaths } from '../table.js';
import type { RequestDefinition, TurnRule } from './definition.js';
import { finder, placed, RuleList, requestMatcher } from './paths.js';
import { fill } from './templates.js';

export const REQUEST_ROLES = {
  text: PROSE,
  arguments: ARGUMENTS,
  results: RESULT,
  never: NEVER,
  files: FILE,
};

function routePattern(route: string | undefined): RegExp {
  if (route === undefined) return /(?!)/;
  return new RegExp(`${route.replace(/[\\^$.|?+()[\]{}]/g, '\\$&').replaceAll('*', '[^/]+')}$`);
}

/** `more` has the rules of a built-in format that a description has no words for. */
export function describedRequest<Name extends string>(
  name: Name,
  definition: RequestDefinition,
  more: RequestPaths = {},
): RequestFormat<Name> {
  const { route, detect, turns = [], offsets = [], refusal } = definition;
  const rules = new RuleList<[], RequestRole>();
  for (const place of turns) {
    const { by, when } = placed<TurnRule>(place);
    const turn: RequestRole | undefined = by === 'system' && !when ? SYSTEM_TURN : by && { is: 'turn', by };
    rules.add(place, (at) => turn ?? messageTurn(at));
  }
  for (const [key, role] of Object.entries(REQUEST_ROLES))
    for (const place of definition[key as keyof typeof REQUEST_ROLES] ?? []) rules.add(place, () => role);
  for (const rule of offsets) {
    const add = (path: string, role: (into: JsonNode, at: JsonNode) => RequestRole): void => {
      const find = finder(path, rule.into);
      rules.add(path, (at) => {
        const into = find(at).find(({ type }) => type === 'string');
        return into && role(into, at);
      });
    };
    for (const edge of ['start', 'end'] as const) add(rule[edge], (into) => ({ is: 'offset', edge, into }));
    if (rule.text === undefined) continue;
    const edges = [finder(rule.text, rule.start), finder(rule.text, rule.end)];
    add(rule.text, (of, at) => ({ is: 'quote', of, range: edges.map((find) => find(at)[0]) }));
  }
  const paths = Array.from(rules.byPath, ([path, list]): [string, RequestRule] => [
    path,
    (at) => list.reduce<RequestRole | undefined>((role, rule) => role ?? rule(at), undefined),
  ]);
  return {
    name,
    route: routePattern(route),
    isRouteEnough: true,
    detects: requestMatcher(detect),
    paths: compilePaths<RequestRule>(() => ({ ...Object.fromEntries(paths), ...more })),
    refusal: (failure, status) =>
      refusal === undefined
        ? openaiRefusal(failure, status)
        : fill(refusal, { code: failure.code, message: failure.message, status }),
  };
}
