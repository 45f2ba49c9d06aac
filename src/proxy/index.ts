import { setImmediate as nextTurn } from 'node:timers/promises';
import { CommitHorizonError } from '../core/errors.js';
import { setProcessLimits } from '../exchange/budget.js';
import { MemoryStore } from '../vault/stores/memory.js';
import { AuditLog } from './audit-log.js';
import { createProxyMetrics } from './metrics.js';
import { Models } from './models.js';
import { logError, type RoutePlan, RouteTable, type Services } from './routes.js';
import { ProxyServer } from './server.js';
import { PROXY_DEFAULTS, type ProcessSettings } from './settings.js';

export interface ProxyPlan extends ProcessSettings {
  routes: readonly RoutePlan[];
}

export interface RunningProxy {
  url: string;
  /** Never rejects: if `read` throws or its plan is bad, that is logged and the old plan stays. */
  reload(read: () => ProxyPlan | Promise<ProxyPlan>): Promise<void>;
  drain(): Promise<void>;
}

type Log = (line: string) => void;

const NEED_RESTART = ['host', 'port', 'metrics'] as const;

/** Throws what `startProxy` would for the routes. It listens to nothing, connects to nothing and loads no model. */
export async function checkPlan({ routes }: ProxyPlan): Promise<void> {
  const services = { log() {}, metrics: undefined, store: new MemoryStore(), models: undefined };
  await (await RouteTable.build(routes, services, {})).retire();
}

/** `log` gets a line for each request that goes wrong. It has no query, header or body, which may hold a key. */
export async function startProxy(first: ProxyPlan, log: Log): Promise<RunningProxy> {
  const started = { ...PROXY_DEFAULTS, ...first };
  const metrics = started.metrics ? createProxyMetrics() : undefined;
  const services: Services = { log, metrics, store: new MemoryStore(), models: new Models() };
  const auditLog = new AuditLog(log, metrics?.lostAuditLine);
  /** The current table, and older ones that still have requests. */
  const tables = new Set<RouteTable>();
  let inForce = started;

  async function tableFor({ routes, audit, maxTotalBufferBytes }: ProxyPlan): Promise<RouteTable> {
    const reports = audit && { onReport: auditLog.add.bind(auditLog), fingerprintKey: audit.fingerprintKey };
    const table = await RouteTable.build(routes, services, reports ?? {});
    try {
      if (audit) await auditLog.open(audit.file);
    } catch (thrown) {
      await table.retire();
      throw thrown;
    }
    for (const { prefix, shadow } of routes)
      if (shadow) log(`SHADOW: ${prefix || '/'} passes everything unchanged`);
    setProcessLimits({ maxTotalBufferBytes });
    tables.add(table);
    return table;
  }

  let current = await tableFor(first);
  const server = new ProxyServer({
    routes: () => current,
    onError: (error) => logError(services, error),
    metrics: metrics?.registry,
  });

  async function reload(read: () => ProxyPlan | Promise<ProxyPlan>): Promise<void> {
    try {
      const plan = { ...PROXY_DEFAULTS, ...(await read()) };
      const table = await tableFor(plan);
      const old = current;
      current = table;
      inForce = plan;
      void old.retire().then(() => tables.delete(old));
      for (const name of NEED_RESTART)
        if (plan[name] !== started[name])
          log(`RESTART_NEEDED: proxy.${name} keeps its value until a restart`);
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
    url: await server.listen(started.host, started.port),
    reload(read) {
      reloading = reloading.then(() => reload(read));
      return reloading;
    },
    async drain() {
      const error = new CommitHorizonError('UPSTREAM_FAILED', 'The proxy is shutting down');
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
