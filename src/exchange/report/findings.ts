import { createHmac } from 'node:crypto';
import { detached } from '../../core/detached.js';
import { identityOf } from '../../detect/allowed-values.js';
import { KnownValues } from '../../detect/known-values.js';
import type { ChannelFinding } from '../../detect/types.js';
import { addon } from '../../native.js';
import type { ReportedFinding } from './report.js';

/** For each direction. Later findings are still counted, by entity and operator. */
const MAX_PLACES = 128;
/** What is remembered of values; a longer one is no id or key. */
const MAX_VALUES = 4096;
const MAX_VALUE_LENGTH = 256;
const FINGERPRINT_LENGTH = 16;

/** Stored reports are compared by it, so it changes only with the report's version. */
function fingerprintOf(key: string, entity: string, value: string): string {
  const identity = identityOf(addon.fold(value).trim());
  return createHmac('sha256', key)
    .update(`fingerprint 1\0${entity === 'EMAIL_ADDRESS' ? identity.toLowerCase() : identity}`)
    .digest('hex')
    .slice(0, FINGERPRINT_LENGTH);
}

/** The findings of one direction of an exchange, grouped. */
export class FindingTally {
  /** To keep them out of the report's names. */
  readonly values = new KnownValues();
  private readonly groups = new Map<string, ReportedFinding>();

  constructor(
    private readonly direction: ReportedFinding['direction'],
    private readonly fingerprintKey: string | undefined,
  ) {}

  get isEmpty(): boolean {
    return this.groups.size === 0;
  }

  add(
    { entity, channel, tool, path }: ChannelFinding,
    operator: string,
    value: string,
    isEcho: boolean,
  ): void {
    const { direction, groups, values, fingerprintKey } = this;
    if (value !== '' && value.length <= MAX_VALUE_LENGTH && values.size < MAX_VALUES)
      values.add(detached(value), entity);
    const kind = { direction, entity, operator, ...(isEcho && { echoesRequest: true as const }) };
    const placed = {
      ...kind,
      channel,
      ...(tool !== undefined && { tool }),
      ...(path !== undefined && { path }),
      ...(fingerprintKey && { fingerprint: fingerprintOf(fingerprintKey, entity, value) }),
    };
    const placedKey = JSON.stringify(placed);
    const isListed = groups.size < MAX_PLACES || groups.has(placedKey);
    const key = isListed ? placedKey : JSON.stringify(kind);
    // A path's own string would keep all of its request alive.
    const group: ReportedFinding = groups.get(key) ?? { ...JSON.parse(key), count: 0 };
    group.count++;
    groups.set(key, group);
  }

  /** `clean` gets each name that a client or a model has chosen. */
  list(clean: (name: string) => string): ReportedFinding[] {
    return Array.from(this.groups.values(), (group) => {
      const finding = { ...group };
      for (const name of ['channel', 'tool', 'path'] as const)
        if (group[name]) finding[name] = clean(group[name]);
      return finding;
    });
  }
}
