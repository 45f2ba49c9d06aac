// What a route does, in words. Of a URL that may hold a password, only the host is shown.

import type { NerConfig } from '../ner/described.js';
import type { RoutePlan } from '../proxy/routes.js';
import { createSharingScanner } from '../scanner.js';
import type { MaskKey } from './mask-key.js';

const MAX_NAMED_ENTITIES = 6;

export function routeHeading({ prefix, upstream, shadow, mask, moderation, ner }: RoutePlan): string {
  const modes = [
    shadow ? 'shadow' : 'enforcing',
    mask && 'masks requests',
    ner && 'finds names',
    moderation && 'moderated',
  ];
  return `${prefix || '/'} -> ${upstream} (${modes.filter(Boolean).join(', ')})`;
}

function baseUrlOf({ prefix, upstream }: RoutePlan, url: string): string {
  const base = url + prefix;
  return /\/v\d\w*(?:\/|$)/.test(new URL(upstream).pathname)
    ? base
    : `${base}, or ${base}/v1 for OpenAI's clients`;
}

function maskingOf({ mask, shadow }: RoutePlan, defaultKey: MaskKey | undefined): string {
  if (!mask) return 'off: requests go out as they are';
  const source = mask.key === defaultKey?.key ? defaultKey.source : 'the config';
  return `${shadow ? 'only reported' : 'on'}, with the key from ${source}`;
}

function storeOf({ mask, recordFolder }: RoutePlan): string {
  if (!mask) return 'none';
  return mask.store
    ? `Redis or Valkey at ${new URL(mask.store.url).host}`
    : (recordFolder ??
        'memory, until the proxy stops and forgets which values to mask: the state folder cannot be written');
}

export function modelOf(ner: NerConfig | undefined): string {
  if (ner === undefined) return 'off: names and places are not found';
  return ner.type === 'presidio' ? `Presidio at ${new URL(ner.url).host}` : (ner.model ?? 'default');
}

function entitiesOf({ scanner }: RoutePlan): string {
  const entities = [...new Set(createSharingScanner(scanner).recognizers.map(({ entity }) => entity))];
  if (entities.length <= MAX_NAMED_ENTITIES) return entities.join(', ') || 'none';
  return `${entities.length}, which "commit-horizon explain" lists`;
}

export const summaryRows = (rows: Record<string, string>): string[] =>
  Object.entries(rows).map(([name, value]) => `  ${name.padEnd(12)}${value}`);

/** `url` is the proxy's. */
export function routeSummary(route: RoutePlan, url: string, defaultKey: MaskKey | undefined): string {
  const rows = {
    'Base URL': baseUrlOf(route, url),
    Masking: maskingOf(route, defaultKey),
    Store: storeOf(route),
    Model: modelOf(route.ner),
    Moderation: route.moderation ? 'on' : 'off',
    Shadow: route.shadow ? 'on: nothing is changed' : 'off',
    Entities: entitiesOf(route),
  };
  return [routeHeading(route), ...summaryRows(rows)].join('\n');
}
