// The redaction service: Presidio's two APIs, and /redact.

import type { CommitHorizonError } from '../core/errors.js';
import type { Reply } from '../exchange/http.js';
import { Policy } from '../exchange/policy.js';
import { jsonReply, wholeReply } from '../exchange/replies.js';
import type { ReportOptions } from '../exchange/report/report.js';
import type { NerConfig } from '../ner/described.js';
import type { Ner } from '../ner/model.js';
import type { ScannerOptions } from '../scanner-options.js';
import { type RunningServer, startServer } from '../server/index.js';
import { withoutQuery } from '../server/paths.js';
import type { ProcessSettings } from '../server/settings.js';
import { type Handler, type Routed, type Services, Table } from '../server/table.js';
import { analyze, recognizerOf } from './analyze.js';
import { anonymize, deanonymize } from './anonymize.js';
import { Call, Refusal } from './call.js';
import { ANONYMIZERS, DEANONYMIZERS } from './operators.js';
import { redact } from './redact.js';
import { type ModelFacts, Selector } from './selection.js';

export interface ServicePlan extends ProcessSettings {
  scanner: ScannerOptions;
  ner: NerConfig | undefined;
  timeoutMs: number;
}

type Answer = (call: Call, selector: Selector) => Promise<Reply>;

const POSTS: Readonly<Record<string, Answer>> = {
  '/analyze': analyze,
  '/anonymize': anonymize,
  '/deanonymize': deanonymize,
  '/redact': redact,
};

const GETS: Readonly<Record<string, (selector: Selector) => Reply>> = {
  '/health': () => wholeReply(200, { 'content-type': 'text/plain' }, Buffer.from('The service is up\n')),
  '/supportedentities': ({ entities }) => jsonReply(200, {}, entities),
  '/recognizers': ({ entities }) => jsonReply(200, {}, entities.map(recognizerOf)),
  '/anonymizers': () => jsonReply(200, {}, Object.keys(ANONYMIZERS)),
  '/deanonymizers': () => jsonReply(200, {}, Object.keys(DEANONYMIZERS)),
};

const PATHS = [...Object.keys(POSTS), ...Object.keys(GETS)];

function factsOf(config: NerConfig, { entities = [] }: Ner): ModelFacts {
  // The default model was trained on English. Of any other, only its user knows.
  const language =
    config.type === 'presidio' ? (config.language ?? 'en') : config.model === undefined ? 'en' : undefined;
  return { entities, language };
}

const misuse = (status: number, message: string, headers?: Record<string, string>): Refusal =>
  new Refusal(status, { code: 'INVALID_ARGUMENT', message }, headers);

class ServiceTable extends Table {
  readonly forwards = false;
  private readonly handlers = new Map<string, Handler>();
  private readonly open = new Set<AbortController>();

  static async build(plan: ServicePlan, services: Services, reports: ReportOptions): Promise<Table> {
    const table = new ServiceTable(services);
    try {
      const ner = await table.modelFor(plan.ner);
      const logStop = table.logRefusal.bind(table);
      const policy = new Policy(table.scannerFor(plan.scanner), { ...reports, ner, logStop });
      const selector = new Selector(plan.scanner, ner && factsOf(plan.ner!, ner));
      const { timeoutMs } = plan;
      const answer = (routed: Routed, work: AbortController): Promise<Reply> =>
        table.answer(new Call(policy, routed, timeoutMs, work.signal), routed, work, selector);
      for (const name of [...PATHS, 'none']) table.handlers.set(name, { name, timeoutMs, answer });
      return table;
    } catch (thrown) {
      await table.retire();
      throw thrown;
    }
  }

  find(url: string): { handler: Handler; target: string } {
    return { handler: this.handlers.get(withoutQuery(url)) ?? this.handlers.get('none')!, target: url };
  }

  failAll(error: CommitHorizonError): void {
    for (const work of this.open) work.abort(new Refusal(503, error));
  }

  private async answer(
    call: Call,
    { request, path }: Routed,
    work: AbortController,
    selector: Selector,
  ): Promise<Reply> {
    const methods = path in POSTS ? ['POST'] : ['GET', 'HEAD'];
    this.open.add(work);
    try {
      if (!PATHS.includes(path))
        throw misuse(404, `The service has no such path. It has ${PATHS.join(', ')}`);
      if (!methods.includes(request.method!))
        throw misuse(405, `${path} takes ${methods[0]}`, { allow: methods.join(', ') });
      // These scan nothing, so they get no report.
      if (path in GETS) return GETS[path]!(selector);
      return call.state.replied(await POSTS[path]!(call, selector));
    } catch (thrown) {
      const cause = work.signal.aborted ? work.signal.reason : thrown;
      if (cause instanceof Refusal || !(work.signal.aborted || request.socket.destroyed))
        return call.state.replied(call.refuse(cause));
      call.state.finish('aborted');
      throw thrown;
    } finally {
      this.open.delete(work);
    }
  }
}

export const startService = (
  plan: ServicePlan,
  log: (line: string) => void,
): Promise<RunningServer<ServicePlan>> => startServer(plan, log, ServiceTable.build);
