// The proxy's routes, of one reading of the config.

import { CommitHorizonError } from '../core/errors.js';
import type { ChannelFinding } from '../detect/types.js';
import type { MaskSettings } from '../exchange/mask/options.js';
import { EXPIRED } from '../exchange/mask/vaults.js';
import { Policy } from '../exchange/policy.js';
import type { ReportOptions } from '../exchange/report/report.js';
import { safePath } from '../exchange/report/safe-text.js';
import type { Moderator } from '../moderation/moderator.js';
import type { ModeratorOptions } from '../moderation/review/settings.js';
import type { NerConfig } from '../ner/described.js';
import type { Ner } from '../ner/model.js';
import type { ScannerOptions } from '../scanner-options.js';
import { routablePath } from '../server/paths.js';
import { markOf, type Services, Table } from '../server/table.js';
import { FolderStore } from '../vault/stores/folder.js';
import { createRedisStore, type RedisStore } from '../vault/stores/redis/index.js';
import type { VaultStore } from '../vault/stores/store.js';
import { Route } from './route.js';
import { POLICY_FIELDS, type PolicySettings } from './settings.js';
import { afterPrefix, parseUpstream } from './target.js';

export interface RoutePlan extends PolicySettings {
  /** With no slash at its end, so '' takes every path. */
  prefix: string;
  upstream: string;
  scanner: ScannerOptions;
  mask?: MaskSettings | undefined;
  /** Routes with the same object share a moderator. */
  moderation?: ModeratorOptions | undefined;
  ner?: NerConfig | undefined;
  /** The store of a `mask` that names none, in place of memory. */
  recordFolder?: string | undefined;
}

/** Lines that are logged once for each path or tool. */
const MAX_NOTICES = 1024;

export class RouteTable extends Table {
  readonly forwards = true;
  /** Longest prefix first. */
  private readonly routes: { prefix: string; route: Route }[] = [];
  private readonly stores = new Map<string, RedisStore>();
  private readonly notices = new Set<string>();

  /** `memory` is the store of routes that name none. */
  private constructor(
    services: Services,
    private readonly memory: VaultStore,
  ) {
    super(services);
  }

  /** A table that fails here leaves nothing open. */
  static async build(
    plans: readonly RoutePlan[],
    services: Services,
    memory: VaultStore,
    reports: ReportOptions,
  ): Promise<RouteTable> {
    const table = new RouteTable(services, memory);
    // Shadow routes have their own, so that they cannot fill the queue of those that enforce.
    const [enforcing, shadowing] = [0, 1].map(() => new Map<ModeratorOptions | undefined, Moderator>());
    for (const plan of plans.toSorted((a, b) => b.prefix.length - a.prefix.length)) {
      const { prefix, moderation, shadow } = plan;
      const moderators = shadow ? shadowing! : enforcing!;
      try {
        if (moderation && !moderators.has(moderation))
          moderators.set(moderation, await table.moderatorFor(moderation, shadow));
        const ner = await table.modelFor(plan.ner, shadow);
        table.routes.push({ prefix, route: table.routeFor(plan, moderators.get(moderation), ner, reports) });
      } catch (thrown) {
        await table.retire();
        if (!(thrown instanceof CommitHorizonError) || prefix === '') throw thrown;
        throw new CommitHorizonError(thrown.code, `Route ${prefix}: ${thrown.message}`);
      }
    }
    return table;
  }

  find(url: string): { handler: Route; target: string } | undefined {
    for (const { prefix, route } of this.routes) {
      const target = afterPrefix(url, prefix);
      if (target !== undefined) return { handler: route, target };
    }
    return undefined;
  }

  override announce(): void {
    for (const { route } of this.routes)
      if (route.isShadow) this.services.log(`SHADOW: ${route.name} passes everything unchanged`);
  }

  override drain(): void {
    for (const { route } of this.routes) route.upstream.drain();
  }

  failAll(error: CommitHorizonError): void {
    for (const { route } of this.routes) route.upstream.failAll(error);
  }

  protected override close(): void {
    for (const { route } of this.routes) route.upstream.close();
    for (const store of this.stores.values()) store.close();
  }

  private async moderatorFor(options: ModeratorOptions, shadow: boolean | undefined): Promise<Moderator> {
    const { createModerator } = await import('../moderation/moderator.js');
    const { log, metrics } = this.services;
    return createModerator({
      observer: metrics?.moderationObserver(),
      onIncident: (incident) => log(`INCIDENT${markOf(shadow)}: ${JSON.stringify(incident)}`),
      ...options,
    });
  }

  private routeFor(
    plan: RoutePlan,
    moderator: Moderator | undefined,
    ner: Ner | undefined,
    reports: ReportOptions,
  ): Route {
    const { log } = this.services;
    const {
      prefix,
      upstream,
      scanner: scannerOptions,
      moderation: _moderation,
      ner: _ner,
      timeoutMs = POLICY_FIELDS.timeoutMs.default,
      maxDecompressedBytes = POLICY_FIELDS.maxDecompressedBytes.default,
      forwardSigV4 = POLICY_FIELDS.forwardSigV4.default,
      mask,
      ...settings
    } = plan;
    const scanner = this.scannerFor(scannerOptions);
    const store = mask && this.storeFor(mask, plan.recordFolder);
    if (store && !settings.shadow) this.readiness.watchStore(store);
    const onExpired = (): void => log(`EXPIRED_VAULT: ${EXPIRED}`);
    const onFinding = ({ tool, entity, isLeft }: ChannelFinding): void => {
      if (tool === undefined || isLeft || !scanner.edits(entity)) return;
      this.notice(
        `EDITED_CALL${markOf(settings.shadow)}: the input of ${JSON.stringify(tool)} had a value redacted. To leave a tool's input alone, set it to pass in tools`,
      );
    };
    const policy = new Policy(scanner, {
      ...settings,
      ...reports,
      mask: mask && { ...mask, store, onExpired },
      moderator,
      ner,
      route: prefix || '/',
      maxDecompressedBytes,
      logStop: (...stop) => this.logRefusal(...stop, settings.shadow),
      onFinding,
    });
    return new Route({
      prefix,
      upstream: parseUpstream(upstream),
      timeoutMs,
      forwardSigV4,
      policy,
      log,
      onUnknown: (path) =>
        this.notice(
          `UNKNOWN_TEXT: ${safePath(scanner, path)} streams text that no format knows. It is scanned by its keys`,
        ),
      redirectTarget: (url, from) => this.redirectTarget(url, from),
    });
  }

  private redirectTarget(url: URL, from: Route): string | undefined {
    for (const route of [from, ...this.routes.map((each) => each.route)]) {
      const target = route.canStandIn(from) ? route.targetOf(url) : undefined;
      if (target === undefined) continue;
      // A longer prefix, or a path of the proxy's own, could take the request that the client then sends.
      const sent = target.split('#', 1)[0]!;
      if (routablePath(sent) !== undefined && this.find(sent)?.handler === route) return target;
    }
    return undefined;
  }

  private storeFor({ store: options }: MaskSettings, folder: string | undefined): VaultStore {
    if (options === undefined) return folder === undefined ? this.memory : new FolderStore(folder);
    const key = JSON.stringify(options);
    if (!this.stores.has(key)) this.stores.set(key, createRedisStore(options));
    return this.stores.get(key)!;
  }

  private notice(line: string): void {
    if (this.notices.has(line) || this.notices.size >= MAX_NOTICES) return;
    this.notices.add(line);
    this.services.log(line);
  }
}
