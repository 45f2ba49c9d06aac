// The life of a server, be it the proxy or the service: starting, reloading and draining.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { CommitHorizonError } from '../core/errors.js';
import { setProcessLimits } from '../exchange/budget.js';
import type { ReportOptions } from '../exchange/report/report.js';
import { AuditLog } from './audit-log.js';
import { readCertificate, watchCertificate } from './certificate.js';
import { createServerMetrics } from './metrics.js';
import { Models } from './models.js';
import { HttpServer } from './server.js';
import { PROCESS_DEFAULTS, type ProcessSettings, type TlsFiles } from './settings.js';
import type { Services, Table } from './table.js';

export interface RunningServer<Plan> {
  url: string;
  /** Never rejects: if `read` throws or its plan is bad, that is logged and the old plan stays. */
  reload(read: () => Plan | Promise<Plan>): Promise<void>;
  drain(): Promise<void>;
}

const NEED_RESTART = ['host', 'port', 'metrics'] as const;

/** `log` gets a line for each request that goes wrong. It has no query, header or body, which may hold a key. */
export async function startServer<Plan extends ProcessSettings>(
  first: Plan,
  log: (line: string) => void,
  build: (plan: Plan, services: Services, reports: ReportOptions) => Promise<Table>,
): Promise<RunningServer<Plan>> {
  const started = { ...PROCESS_DEFAULTS, ...first };
  const metrics = started.metrics ? createServerMetrics() : undefined;
  const services: Services = { log, metrics, models: new Models() };
  const auditLog = new AuditLog(log, metrics?.lostAuditLine);
  /** The current table, and older ones that still have requests. */
  const tables = new Set<Table>();
  let inForce = started;
  let stopWatching: (() => void) | undefined;

  async function tableFor(plan: Plan): Promise<Table> {
    const { audit, maxTotalBufferBytes } = plan;
    const reports = audit && { onReport: auditLog.add.bind(auditLog), fingerprintKey: audit.fingerprintKey };
    const table = await build(plan, services, reports ?? {});
    try {
      if (audit) await auditLog.open(audit.file);
    } catch (thrown) {
      await table.retire();
      throw thrown;
    }
    setProcessLimits({ maxTotalBufferBytes });
    tables.add(table);
    table.announce();
    return table;
  }

  function watch(files: TlsFiles): void {
    stopWatching?.();
    stopWatching = watchCertificate(files, () => {
      try {
        server.useCertificate(readCertificate(files));
        log('Reloaded the certificate');
      } catch (thrown) {
        log(`RELOAD_FAILED: ${(thrown as Error).message} The old certificate stays.`);
      }
    });
  }

  const firstCertificate = first.tls && readCertificate(first.tls);
  let current = await tableFor(first);
  const server = new HttpServer({ table: () => current, metrics, certificate: firstCertificate });
  const url = await server.listen(started.host, started.port);
  if (first.tls) watch(first.tls);

  async function reload(read: () => Plan | Promise<Plan>): Promise<void> {
    try {
      const plan = { ...PROCESS_DEFAULTS, ...(await read()) };
      const certificate = started.tls && plan.tls && readCertificate(plan.tls);
      const table = await tableFor(plan);
      const old = current;
      current = table;
      inForce = plan;
      void old.retire().then(() => tables.delete(old));
      if (certificate) {
        server.useCertificate(certificate);
        watch(plan.tls!);
      }
      const changed: string[] = NEED_RESTART.filter((name) => plan[name] !== started[name]);
      if (!plan.tls !== !started.tls) changed.push('tls');
      for (const name of changed) log(`RESTART_NEEDED: proxy.${name} keeps its value until a restart`);
      metrics?.reload({ result: 'ok' });
      log('Reloaded');
    } catch (thrown) {
      metrics?.reload({ result: 'failed' });
      log(`RELOAD_FAILED: ${(thrown as Error).message} The old config stays.`);
      // The signal may have come to rotate it.
      if (inForce.audit)
        await auditLog.open(inForce.audit.file).catch(({ message }) => log(`RELOAD_FAILED: ${message}`));
    }
  }

  // One at a time, so that the last reading wins.
  let reloading = Promise.resolve();
  return {
    url,
    reload(read) {
      reloading = reloading.then(() => reload(read));
      return reloading;
    },
    async drain() {
      const error = new CommitHorizonError(
        'UPSTREAM_FAILED',
        `The ${current.forwards ? 'proxy' : 'service'} is shutting down`,
      );
      stopWatching?.();
      for (const table of tables) table.drain();
      await server.drain(inForce.drainMs, () => {
        for (const table of tables) table.failAll(error);
      });
      await current.retire();
      // The report of a request that was cut off comes a turn later.
      await nextTurn();
      await auditLog.flush();
    },
  };
}
