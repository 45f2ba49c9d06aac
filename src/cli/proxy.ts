import { proxyPlanOf } from '../config/proxy.js';
import { type ProxyPlan, startProxy } from '../proxy/index.js';
import { POLICY_FIELDS } from '../proxy/settings.js';
import { type Command, type FlagValues, usageError } from './command.js';
import { keyFilePath, keyFromEnvironment, keyFromFile, type MaskKey, recordFolder } from './mask-key.js';
import { NER_FLAG, nerFromFlag } from './ner-flag.js';
import { flagOf, flagsOf, optionsFromFlags } from './option-flags.js';
import { routeSummary } from './route-summary.js';
import { configFromFlags, SCANNER_FLAGS } from './scanner-flags.js';
import { processSettingsFromFlags, runServer, SERVER_DETAILS, SERVER_FLAGS } from './server.js';
import { WIRE_FLAGS, wireOptionsFromFlags } from './wire-flags.js';

const OPTIONS = { upstream: POLICY_FIELDS.upstream, shadow: POLICY_FIELDS.shadow };

/** Read when a route first needs it. A reload keeps it, whatever has become of its file. */
let defaultKey: MaskKey | undefined;

function readDefaultKey(): string {
  defaultKey ??= keyFromEnvironment() ?? keyFromFile(keyFilePath());
  return defaultKey.key;
}

async function planFromFlags(flags: FlagValues): Promise<ProxyPlan> {
  const config = configFromFlags(flags, []);
  const plan = await proxyPlanOf(
    config,
    {
      ...wireOptionsFromFlags(flags, config),
      ...optionsFromFlags(OPTIONS, flags),
      ...(flags.mask && { mask: config.proxy?.mask ?? {} }),
      ...processSettingsFromFlags(flags, config),
    },
    { ner: nerFromFlag(flags), defaultKey: readDefaultKey },
  );
  const routes = plan.routes.map((route) =>
    route.mask && !route.mask.store ? { ...route, recordFolder: recordFolder() } : route,
  );
  if (routes.length > 0) return { ...plan, routes };
  throw usageError('proxy needs --upstream URL, or proxy.upstream or proxy.routes in the config.');
}

export const command: Command = {
  operands: '',
  details: `A request's path is appended to the upstream URL. The config's "proxy" section has routes and more.\n${SERVER_DETAILS}`,
  flags: {
    ...flagsOf(OPTIONS),
    mask: {
      about:
        "Mask each request, and restore its response. The key is the config's, or MASK_KEY, or else is made once and kept in a private file",
    },
    ...SERVER_FLAGS,
    ...SCANNER_FLAGS,
    ner: NER_FLAG,
    ...WIRE_FLAGS,
    unknown: flagOf(POLICY_FIELDS.unknown),
  },
  examples: [
    'commit-horizon proxy --upstream https://api.openai.com --mask',
    'commit-horizon proxy --upstream http://127.0.0.1:11434 --port 8080 --config pii.yaml',
    'commit-horizon proxy --config pii.yaml --shadow --audit audit.jsonl',
  ],

  run: (flags) =>
    runServer({
      read: () => planFromFlags(flags),
      start: startProxy,
      describe: ({ routes }, url) => routes.map((route) => routeSummary(route, url, defaultKey)).join('\n'),
    }),
};
