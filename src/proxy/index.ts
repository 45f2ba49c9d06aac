import { type RunningServer, startServer } from '../server/index.js';
import type { ProcessSettings } from '../server/settings.js';
import { MemoryStore } from '../vault/stores/memory.js';
import { type RoutePlan, RouteTable } from './routes.js';

export interface ProxyPlan extends ProcessSettings {
  routes: readonly RoutePlan[];
}

/** Throws what `startProxy` would for the routes. It listens to nothing, connects to nothing and loads no model. */
export async function checkPlan({ routes }: ProxyPlan): Promise<void> {
  const services = { log() {}, metrics: undefined, models: undefined };
  await (await RouteTable.build(routes, services, new MemoryStore(), {})).retire();
}

export function startProxy(first: ProxyPlan, log: (line: string) => void): Promise<RunningServer<ProxyPlan>> {
  const memory = new MemoryStore();
  return startServer(first, log, ({ routes }, services, reports) =>
    RouteTable.build(routes, services, memory, reports),
  );
}
