import { appended, type VaultStore } from './store.js';

const MAX_BYTES = 64 * 1024 * 1024;
/** Bytes of the objects around a value. */
const RECORD_OVERHEAD = 256;

interface Group {
  id: string;
  /** Oldest first. */
  names: Set<string>;
  bytes: number;
}

interface Kept {
  /** It is ASCII, so a unit is a byte. */
  value: string;
  expiresAt: number;
  group: Group;
}

/** Groups of one rank differ in size by less than a factor of two. */
const rankOf = ({ bytes }: Group): number => 32 - Math.clz32(bytes);

/** The default store. When it is full, the largest group loses its oldest records, so no scope crowds out another. */
export class MemoryStore implements VaultStore {
  /** Oldest first. */
  private readonly records = new Map<string, Kept>();
  private readonly groups = new Map<string, Group>();
  private readonly byRank = Array.from({ length: 33 }, () => new Set<Group>());
  private bytes = 0;

  constructor(private readonly maxBytes = MAX_BYTES) {}

  get isEmpty(): boolean {
    return this.records.size === 0;
  }

  async get(name: string): Promise<string | undefined> {
    return this.live(name);
  }

  async set(name: string, value: string, ttlMs: number, id = ''): Promise<void> {
    const now = Date.now();
    this.drop(name);
    const group = this.groups.get(id) ?? { id, names: new Set(), bytes: 0 };
    this.records.set(name, { value, expiresAt: now + ttlMs, group });
    group.names.add(name);
    this.resize(group, value.length + RECORD_OVERHEAD);
    for (const [oldest, { expiresAt }] of this.records) {
      if (expiresAt > now) break;
      this.drop(oldest);
    }
    while (this.bytes > this.maxBytes) {
      const [largest] = this.byRank.findLast(({ size }) => size > 0)!;
      const [oldest] = largest!.names;
      this.drop(oldest!);
    }
  }

  append(name: string, line: string, ttlMs: number, group: string, maxLength: number): Promise<void> {
    return this.set(name, appended(this.live(name) ?? '', line, maxLength), ttlMs, group);
  }

  async delete(name: string): Promise<void> {
    this.drop(name);
  }

  private live(name: string): string | undefined {
    const kept = this.records.get(name);
    return kept !== undefined && kept.expiresAt > Date.now() ? kept.value : undefined;
  }

  private drop(name: string): void {
    const kept = this.records.get(name);
    if (kept === undefined) return;
    this.records.delete(name);
    kept.group.names.delete(name);
    this.resize(kept.group, -kept.value.length - RECORD_OVERHEAD);
  }

  private resize(group: Group, bytes: number): void {
    this.byRank[rankOf(group)]!.delete(group);
    group.bytes += bytes;
    this.bytes += bytes;
    if (group.bytes === 0) this.groups.delete(group.id);
    else {
      this.groups.set(group.id, group);
      this.byRank[rankOf(group)]!.add(group);
    }
  }
}
