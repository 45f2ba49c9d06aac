import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { readConfig } from '../config/index.js';
import { proxyPlanOf } from '../config/proxy.js';
import { checkPlan } from '../proxy/index.js';
import type { RoutePlan } from '../proxy/routes.js';
import type { Command } from './command.js';
import { print } from './output.js';

/** Stands for the one that `proxy --upstream` will give. */
const SOME_UPSTREAM = 'http://upstream.invalid';

function describe({ prefix, upstream, shadow, mask, moderation, ner }: RoutePlan): string {
  const modes = [
    shadow ? 'shadow' : 'enforcing',
    mask && 'masks requests',
    ner && 'finds names',
    moderation && 'moderated',
  ];
  return `  ${prefix || '/'} -> ${upstream} (${modes.filter(Boolean).join(', ')})`;
}

export const command: Command = {
  operands: 'FILE',
  details:
    'Reads the file as the proxy would, with its routes, moderation and environment variables, and\n' +
    'lists the routes. It opens no port, connection, model or audit file. A mistake exits with 2.',
  flags: {},
  examples: ['commit-horizon check pii.yaml && kill -HUP "$PROXY_PID"'],

  async run(_flags, [path]) {
    const config = readConfig(path!);
    const { upstream, routes = [] } = config.proxy ?? {};
    const needsFlag = upstream === undefined && routes.length === 0;
    const plan = await proxyPlanOf(config, needsFlag ? { upstream: SOME_UPSTREAM } : {});
    await checkPlan(plan);
    // No mistake, since the proxy may run on another machine.
    if (plan.audit && !existsSync(dirname(plan.audit.file)))
      config.file!.warn(['proxy', 'audit', 'file'], 'is in a folder that does not exist here.');
    for (const model of new Set(plan.routes.map(({ ner }) => ner?.type === 'local' && ner.model)))
      if (model && /^[./]/.test(model) && !existsSync(model))
        config.file!.warn([], `names the model ${model}, a folder that does not exist here.`);
    const lines = needsFlag
      ? ['  It names no upstream, so the proxy needs --upstream.']
      : plan.routes.map(describe);
    await print([`${path} is valid.`, ...lines].join('\n'));
  },
};
