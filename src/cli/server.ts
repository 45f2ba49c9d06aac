// What the commands that listen share: their flags, their signals and their log.

import type { Config } from '../config/index.js';
import { CommitHorizonError, systemReason } from '../core/errors.js';
import type { RunningServer } from '../server/index.js';
import { PROCESS_DEFAULTS, PROCESS_FIELDS, type ProcessSettings } from '../server/settings.js';
import { type Flag, type FlagValues, usageError } from './command.js';
import { flagOf, flagsOf, optionsFromFlags } from './option-flags.js';
import { print } from './output.js';

const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

const log = (line: string): void => console.error(`${new Date().toISOString()} ${line}`);

const { port, host, maxTotalBufferBytes, tls, audit } = PROCESS_FIELDS;
const OPTIONS = { port, host, maxTotalBufferBytes };

export const SERVER_FLAGS: Record<string, Flag> = {
  ...flagsOf({ ...OPTIONS, tlsCert: tls.fields.cert, tlsKey: tls.fields.key }),
  audit: flagOf(audit.fields.file),
};

export const SERVER_DETAILS =
  '/healthz, /readyz and /metrics are its own. SIGHUP reads the config again, and SIGTERM lets open\nrequests finish.';

/** Only what was given, to be laid over the config's `proxy` section. */
export function processSettingsFromFlags(flags: FlagValues, { proxy }: Config): ProcessSettings {
  const [cert, key] = [flags['tls-cert'] ?? proxy?.tls?.cert, flags['tls-key'] ?? proxy?.tls?.key];
  if ((cert === undefined) !== (key === undefined)) throw usageError('--tls-cert and --tls-key go together.');
  return {
    ...optionsFromFlags(OPTIONS, flags),
    ...(cert && key && { tls: { cert, key } }),
    ...(flags.audit && { audit: { ...proxy?.audit, file: flags.audit } }),
  };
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

export interface ServerCommand<Plan> {
  read(): Promise<Plan>;
  start(plan: Plan, log: (line: string) => void): Promise<RunningServer<Plan>>;
  describe(plan: Plan, url: string): string;
}

/** Resolves once the server has drained. */
export async function runServer<Plan extends ProcessSettings>({
  read,
  start,
  describe,
}: ServerCommand<Plan>): Promise<void> {
  async function open(): Promise<{ server: RunningServer<Plan>; plan: Plan }> {
    // The signal's handler comes before the compiling.
    await Promise.resolve();
    const plan = await read();
    const server = await start(plan, log).catch((error) => {
      if (error instanceof CommitHorizonError || !error.syscall) throw error;
      const settings = { ...PROCESS_DEFAULTS, ...plan };
      throw new Error(`Cannot listen on ${settings.host}:${settings.port}: ${systemReason(error)}.`);
    });
    return { server, plan };
  }

  const opening = open();
  // From the first moment, since a SIGHUP with no handler ends the process.
  process.on(
    'SIGHUP',
    () =>
      void opening.then(
        ({ server }) => server.reload(read),
        () => {},
      ),
  );
  // A log reader that goes away must not take the streams with it.
  process.stderr.on('error', () => {});
  const { server, plan } = await opening;
  const signal = firstSignal();
  await print(`Listening on ${server.url}`);
  // Standard output is for programs: that line, and the reports of `--audit -`.
  console.error(describe(plan, server.url));
  await signal;
  log('Draining');
  await server.drain();
}
