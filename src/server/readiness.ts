import type { Ner } from '../ner/model.js';
import { within } from '../vault/stores/deadline.js';
import type { VaultStore } from '../vault/stores/store.js';

const PROBE_MS = 3000;

interface Probe {
  name: 'store' | 'model';
  ask(signal: AbortSignal): unknown;
}

async function answers({ ask }: Probe): Promise<boolean> {
  const asking = new AbortController();
  try {
    await within(PROBE_MS, Promise.resolve(ask(asking.signal)), () => new Error());
    return true;
  } catch {
    asking.abort();
    return false;
  }
}

/** Asks what every request depends on. Upstreams and scorers are not asked: they may charge, and all replicas share their failures. */
export class Readiness {
  private readonly probes = new Map<object, Probe>();
  private asking: Promise<string[]> | undefined = undefined;

  watchStore(store: VaultStore): void {
    this.probes.set(store, { name: 'store', ask: () => store.get('ready') });
  }

  watchModel(ner: Ner): void {
    this.probes.set(ner, { name: 'model', ask: (signal) => ner.find(['Hello.'], signal) });
  }

  /** The names of what is down. Callers that come at once share one round. */
  check(): Promise<string[]> {
    this.asking ??= this.ask().finally(() => {
      this.asking = undefined;
    });
    return this.asking;
  }

  private async ask(): Promise<string[]> {
    const probes = [...this.probes.values()];
    const results = await Promise.all(probes.map(answers));
    return [...new Set(probes.filter((_, at) => !results[at]).map(({ name }) => name))];
  }
}
