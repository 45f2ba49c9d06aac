import { proxyPlanOf } from '../config/proxy.js';
import { CommitHorizonError, systemReason } from '../core/errors.js';
import { type ProxyPlan, type RunningProxy, startProxy } from '../proxy/index.js';
import { POLICY_FIELDS, PROCESS_FIELDS, PROXY_DEFAULTS } from '../proxy/settings.js';
import { type Command, type FlagValues, usageError } from './command.js';
import { keyFilePath, keyFromEnvironment, keyFromFile, type MaskKey } from './mask-key.js';
import { NER_FLAG, nerFromFlag } from './ner-flag.js';
import { flagOf, flagsOf, optionsFromFlags } from './option-flags.js';
import { print } from './output.js';
import { routeSummary } from './route-summary.js';
import { configFromFlags, SCANNER_FLAGS } from './scanner-flags.js';
import { WIRE_FLAGS, wireOptionsFromFlags } from './wire-flags.js';

const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

const log = (line: string): void => console.error(`${new Date().toISOString()} ${line}`);

const OPTIONS = {
  upstream: POLICY_FIELDS.upstream,
  port: PROCESS_FIELDS.port,
  host: PROCESS_FIELDS.host,
  shadow: POLICY_FIELDS.shadow,
  maxTotalBufferBytes: PROCESS_FIELDS.maxTotalBufferBytes,
};

/** The handlers go after the first signal, so a second one ends the process at once. */
function firstSignal(): Promise<void> {
  return new Promise((resolve) => {
    const handle = (): void => {
      for (const signal of SIGNALS) process.off(signal, handle);
      resolve();
    };
    for (const signal of SIGNALS) process.on(signal, handle);
  });
}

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
      ...(flags.audit && { audit: { ...config.proxy?.audit, file: flags.audit } }),
    },
    { ner: nerFromFlag(flags), defaultKey: readDefaultKey },
  );
  const routes = plan.routes.map((route) =>
    route.mask && route.mask.key === defaultKey?.key
      ? { ...route, recordFolder: defaultKey.recordFolder }
      : route,
  );
  if (routes.length > 0) return { ...plan, routes };
  throw usageError('proxy needs --upstream URL, or proxy.upstream or proxy.routes in the config.');
}

async function start(flags: FlagValues): Promise<{ proxy: RunningProxy; plan: ProxyPlan }> {
  // The signal's handler comes before the compiling.
  await Promise.resolve();
  const plan = await planFromFlags(flags);
  const proxy = await startProxy(plan, log).catch((error) => {
    if (error instanceof CommitHorizonError || !error.syscall) throw error;
    const { host, port } = { ...PROXY_DEFAULTS, ...plan };
    throw new Error(`Cannot listen on ${host}:${port}: ${systemReason(error)}.`);
  });
  return { proxy, plan };
}

export const command: Command = {
  operands: '',
  details:
    "A request's path is appended to the upstream URL. /healthz and /metrics are the proxy's own.\n" +
    'SIGHUP reads the config again, and SIGTERM lets open requests finish.\n' +
    'The "proxy" section of the config has routes and further settings.',
  flags: {
    ...flagsOf(OPTIONS),
    mask: {
      about:
        "Mask each request, and restore its response. The key is the config's, or MASK_KEY, or else is made once and kept in a private file",
    },
    audit: flagOf(PROCESS_FIELDS.audit.fields.file),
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

  async run(flags) {
    const starting = start(flags);
    // From the first moment, since a SIGHUP with no handler ends the process.
    process.on(
      'SIGHUP',
      () =>
        void starting.then(
          ({ proxy }) => proxy.reload(() => planFromFlags(flags)),
          () => {},
        ),
    );
    // A log reader that goes away must not take the streams with it.
    process.stderr.on('error', () => {});
    const { proxy, plan } = await starting;
    const signal = firstSignal();
    await print(`Listening on ${proxy.url}`);
    // Standard output is for programs: that line, and the reports of `--audit -`.
    console.error(plan.routes.map((route) => routeSummary(route, proxy.url, defaultKey)).join('\n'));
    await signal;
    log('Draining');
    await proxy.drain();
  },
};
