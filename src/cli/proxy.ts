import { proxyPlanOf } from '../config/proxy.js';
import { CommitHorizonError, systemReason } from '../core/errors.js';
import { type ProxyPlan, type RunningProxy, startProxy } from '../proxy/index.js';
import { PROXY_DEFAULTS } from '../proxy/settings.js';
import { type Command, type FlagValues, usageError } from './command.js';
import { NER_FLAG, nerFromFlag } from './ner-flag.js';
import { print } from './output.js';
import { configFromFlags, SCANNER_FLAGS } from './scanner-flags.js';
import { WIRE_FLAGS, wireOptionsFromFlags } from './wire-flags.js';

const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

const log = (line: string): void => console.error(`${new Date().toISOString()} ${line}`);

function portFlag({ port }: FlagValues): number | undefined {
  if (port === undefined) return undefined;
  if (/^\d+$/.test(port) && Number(port) <= 65_535) return Number(port);
  throw usageError(`--port must be a whole number from 0 to 65535, received "${port}".`);
}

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

async function planFromFlags(flags: FlagValues): Promise<ProxyPlan> {
  const config = configFromFlags(flags);
  const given = {
    upstream: flags.upstream,
    host: flags.host,
    port: portFlag(flags),
    shadow: flags.shadow && true,
    audit: flags.audit && { ...config.proxy?.audit, file: flags.audit },
  };
  const plan = await proxyPlanOf(
    config,
    {
      ...wireOptionsFromFlags(flags, config),
      ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
    },
    nerFromFlag(flags),
  );
  if (plan.routes.length > 0) return plan;
  throw usageError('proxy needs --upstream URL, or proxy.upstream or proxy.routes in the config.');
}

async function start(flags: FlagValues): Promise<RunningProxy> {
  // The signal's handler comes before the compiling.
  await Promise.resolve();
  const plan = await planFromFlags(flags);
  return startProxy(plan, log).catch((error) => {
    if (error instanceof CommitHorizonError || !error.syscall) throw error;
    const { host, port } = { ...PROXY_DEFAULTS, ...plan };
    throw new Error(`Cannot listen on ${host}:${port}: ${systemReason(error)}.`);
  });
}

export const command: Command = {
  operands: '',
  details:
    "A request's path is appended to the upstream URL. /healthz and /metrics are the proxy's own.\n" +
    'SIGHUP reads the config again, and SIGTERM lets open requests finish.\n' +
    'The "proxy" section of the config has routes and further settings.',
  flags: {
    upstream: { value: 'URL', about: 'The server that requests go to' },
    port: {
      value: 'N',
      about: `The port to listen on (default: ${PROXY_DEFAULTS.port}; 0 picks a free one)`,
    },
    host: { value: 'ADDRESS', about: `The address to listen on (default: ${PROXY_DEFAULTS.host})` },
    shadow: { about: 'Pass everything unchanged, and report what would have happened' },
    audit: { value: 'FILE', about: 'Append a JSON line for each exchange; - is standard output' },
    ...SCANNER_FLAGS,
    ner: NER_FLAG,
    ...WIRE_FLAGS,
  },
  examples: [
    'commit-horizon proxy --upstream https://api.openai.com',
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
          (proxy) => proxy.reload(() => planFromFlags(flags)),
          () => {},
        ),
    );
    // A log reader that goes away must not take the streams with it.
    process.stderr.on('error', () => {});
    const proxy = await starting;
    const signal = firstSignal();
    await print(`Listening on ${proxy.url}`);
    await signal;
    log('Draining');
    await proxy.drain();
  },
};
