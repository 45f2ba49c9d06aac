import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { readConfig } from '../config/index.js';
import { proxyPlanOf } from '../config/proxy.js';
import { checkPlan } from '../proxy/index.js';
import { readCertificate } from '../server/certificate.js';
import type { Command } from './command.js';
import { keyFromEnvironment } from './mask-key.js';
import { print } from './output.js';
import { routeHeading } from './route-summary.js';

/** Stands for the one that `proxy --upstream` will give. */
const SOME_UPSTREAM = 'http://upstream.invalid';
/** Stands for the one in the key file, which only the proxy makes. */
const SOME_KEY = 'a key that masks nothing';

export const command: Command = {
  operands: 'FILE',
  details:
    'Reads the file as the proxy would, with its routes, moderation, secrets and certificate, and\n' +
    'lists the routes. It opens no port, connection, model or audit file. A mistake exits with 2.',
  flags: {},
  examples: ['commit-horizon check pii.yaml && kill -HUP "$PROXY_PID"'],

  async run(_flags, [path]) {
    const config = readConfig(path!);
    const { upstream, routes = [] } = config.proxy ?? {};
    const needsFlag = upstream === undefined && routes.length === 0;
    const plan = await proxyPlanOf(config, needsFlag ? { upstream: SOME_UPSTREAM } : {}, {
      defaultKey: () => keyFromEnvironment()?.key ?? SOME_KEY,
    });
    await checkPlan(plan);
    try {
      if (plan.tls) readCertificate(plan.tls);
    } catch (thrown) {
      throw config.file!.mistake(['proxy', 'tls'], `is refused. ${(thrown as Error).message}`);
    }
    // No mistake, since the proxy may run on another machine.
    if (plan.audit && !existsSync(dirname(plan.audit.file)))
      config.file!.warn(['proxy', 'audit', 'file'], 'is in a folder that does not exist here.');
    for (const model of new Set(plan.routes.map(({ ner }) => ner?.type === 'local' && ner.model)))
      if (model && /^[./]/.test(model) && !existsSync(model))
        config.file!.warn([], `names the model ${model}, a folder that does not exist here.`);
    const lines = needsFlag
      ? ['  It names no upstream, so the proxy needs --upstream.']
      : plan.routes.map((route) => `  ${routeHeading(route)}`);
    await print([`${path} is valid.`, ...lines].join('\n'));
  },
};
