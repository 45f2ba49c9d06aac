// Turns a config into the proxy's routes. A route starts from the top of the file.

import type { CommitHorizonError, KeyPath } from '../core/errors.js';
import { DEFAULT_ENTITIES } from '../detect/options.js';
import type { ModeratorOptions } from '../moderation/review/settings.js';
import type { NerConfig } from '../ner/described.js';
import type { ProxyPlan } from '../proxy/index.js';
import type { RoutePlan } from '../proxy/routes.js';
import { POLICY_FIELDS, type PolicySettings } from '../proxy/settings.js';
import { parseUpstream } from '../proxy/target.js';
import { OWN_PATHS } from '../server/paths.js';
import { PROCESS_FIELDS } from '../server/settings.js';
import type { ConfigFile, Section } from './file.js';
import { type Config, pick, scannerOptionsIn } from './index.js';
import { interpret } from './interpret.js';
import type { RouteEntry } from './shape.js';

/** A route whose `mask` may still lack its key. */
type WrittenRoute = Omit<RoutePlan, 'mask'> & Pick<PolicySettings, 'mask'>;

/** What the command brings besides the `proxy` section's settings. */
interface CommandInputs {
  /** Takes the place of the `ner` section. */
  ner?: NerConfig | undefined;
  /** Called only for a route that masks and has no key. */
  defaultKey(): string;
}

type SectionReader<Read> = (file: ConfigFile, written: unknown, path: KeyPath) => Promise<Read>;

async function moderationAt(file: ConfigFile, written: unknown, path: KeyPath): Promise<ModeratorOptions> {
  return (await import('./moderation.js')).readModerationSection(file, written, path).options;
}

async function nerAt(file: ConfigFile, written: unknown, path: KeyPath): Promise<NerConfig> {
  return (await import('./ner.js')).readNerSection(file, written, path);
}

/** The `ner` section at the top of the file, if it has one. */
export const topNerOf = async ({ file, ner }: Config): Promise<NerConfig | undefined> =>
  ner === undefined ? undefined : nerAt(file!, ner, ['ner']);

function checkUpstream(section: Section, upstream: string): void {
  try {
    parseUpstream(upstream);
  } catch (thrown) {
    throw section.mistake(['upstream'], `is refused. ${(thrown as CommitHorizonError).message}`);
  }
}

/** `false` switches a setting of the top off, and `true` keeps it. */
function inherited<Value>(
  section: Section,
  key: string,
  own: Value | boolean | undefined,
  top: Value | undefined,
): Value | undefined {
  if (own === true && top === undefined)
    throw section.mistake(
      [key],
      `is true, but there are no settings at the top for it to take. ${key === 'mask' ? 'For the defaults, write mask: {}.' : 'Write them in its place.'}`,
    );
  return own === false ? undefined : own === true || own === undefined ? top : own;
}

async function routeOf(
  file: ConfigFile,
  entry: RouteEntry,
  path: KeyPath,
  top: Partial<WrittenRoute>,
): Promise<WrittenRoute> {
  const section = file.within(path);
  const upstream = entry.upstream ?? top.upstream;
  if (upstream === undefined) throw section.mistake(['upstream'], 'is required.');
  if (entry.upstream !== undefined) checkUpstream(section, upstream);
  const switchOr = async <Read>(key: 'moderation' | 'ner', read: SectionReader<Read>) => {
    const written = interpret(file, { kind: 'boolean' }, entry[key]);
    return written === undefined || typeof written === 'boolean'
      ? written
      : read(file, written, [...path, key]);
  };
  return {
    ...top,
    ...pick<PolicySettings>(entry, POLICY_FIELDS),
    prefix: entry.prefix.replace(/\/$/, ''),
    upstream,
    // Named, since a predefined recognizer takes the place of a preset that is only implied.
    scanner: scannerOptionsIn(section, entry, { entities: DEFAULT_ENTITIES, ...top.scanner }),
    mask: inherited(section, 'mask', entry.mask, top.mask),
    moderation: inherited(section, 'moderation', await switchOr('moderation', moderationAt), top.moderation),
    ner: inherited(section, 'ner', await switchOr('ner', nerAt), top.ner),
  };
}

/** `flags` are laid over the `proxy` section. With no upstream anywhere, the plan has no routes. */
export async function proxyPlanOf(
  config: Config,
  flags: NonNullable<Config['proxy']>,
  { ner, defaultKey }: CommandInputs,
): Promise<ProxyPlan> {
  const { file, scanner } = config;
  const settings = { ...config.proxy, ...flags };
  const { upstream, routes: entries = [] } = settings;
  if (upstream !== undefined && flags.upstream === undefined)
    checkUpstream(file!.within(['proxy']), upstream);
  const moderation =
    config.moderation === undefined
      ? undefined
      : await moderationAt(file!, config.moderation, ['moderation']);
  const top = {
    ...pick<PolicySettings>(settings, POLICY_FIELDS),
    scanner,
    moderation,
    ner: ner ?? (await topNerOf(config)),
  };
  const routes: WrittenRoute[] = [];
  for (const [index, entry] of entries.entries()) {
    const path = ['proxy', 'routes', index];
    const route = await routeOf(file!, entry, path, top);
    if (routes.some(({ prefix }) => prefix === route.prefix))
      throw file!.mistake([...path, 'prefix'], 'is also that of an earlier route.');
    if (OWN_PATHS.includes(route.prefix))
      throw file!.mistake([...path, 'prefix'], "is a path of the proxy's own.");
    routes.push(route);
  }
  if (upstream !== undefined && routes.every(({ prefix }) => prefix !== ''))
    routes.push({ ...top, prefix: '', upstream });
  return {
    ...pick<ProxyPlan>(settings, PROCESS_FIELDS),
    routes: routes.map(({ mask, ...route }) => ({
      ...route,
      mask: mask && { ...mask, key: mask.key ?? top.mask?.key ?? defaultKey() },
      // An operator who asks for a dry run must get one on every route.
      ...(flags.shadow && { shadow: true }),
    })),
  };
}
