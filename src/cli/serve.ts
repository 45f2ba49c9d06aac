import { pick } from '../config/index.js';
import { topNerOf } from '../config/proxy.js';
import { POLICY_FIELDS } from '../proxy/settings.js';
import { type ServicePlan, startService } from '../serve/index.js';
import { PROCESS_FIELDS, type ProcessSettings } from '../server/settings.js';
import type { Command, FlagValues } from './command.js';
import { NER_FLAG, nerFromFlag } from './ner-flag.js';
import { modelOf, summaryRows } from './route-summary.js';
import { configFromFlags, SCANNER_FLAGS } from './scanner-flags.js';
import { processSettingsFromFlags, runServer, SERVER_DETAILS, SERVER_FLAGS } from './server.js';

interface Plan extends ServicePlan {
  hasModeration: boolean;
}

async function planFromFlags(flags: FlagValues): Promise<Plan> {
  const config = configFromFlags(flags, ['proxy.mask', 'proxy.routes']);
  return {
    ...pick<ProcessSettings>(config.proxy ?? {}, PROCESS_FIELDS),
    ...processSettingsFromFlags(flags, config),
    scanner: config.scanner,
    ner: nerFromFlag(flags) ?? (await topNerOf(config)),
    timeoutMs: config.proxy?.timeoutMs ?? POLICY_FIELDS.timeoutMs.default,
    hasModeration: config.moderation !== undefined,
  };
}

const describe = ({ ner, hasModeration }: Plan, url: string): string =>
  [
    `${url} redacts on request`,
    ...summaryRows({
      Presidio: `${url} is both the analyzer's and the anonymizer's URL`,
      Redact: `POST ${url}/redact, with a text or JSON`,
      Model: modelOf(ner),
      ...(hasModeration && { Moderation: 'not applied: only the proxy moderates' }),
    }),
  ].join('\n');

export const command: Command = {
  operands: '',
  details: `Answers as Presidio's analyzer and anonymizer do, and redacts a text or JSON at POST /redact.\n${SERVER_DETAILS}`,
  flags: { ...SERVER_FLAGS, config: SCANNER_FLAGS.config, entities: SCANNER_FLAGS.entities, ner: NER_FLAG },
  examples: ['commit-horizon serve --port 5002 --ner default', 'commit-horizon serve --config pii.yaml'],
  run: (flags) => runServer<Plan>({ read: () => planFromFlags(flags), start: startService, describe }),
};
