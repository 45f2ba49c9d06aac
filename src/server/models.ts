import type { NerConfig } from '../ner/described.js';
import type { Ner } from '../ner/model.js';

/** A server's models. Routes with the same settings share one, also across reloads, and so share its cache. */
export class Models {
  private readonly loaded = new Map<string, { ner: Ner; users: Set<object> }>();

  /** One call at a time. */
  async use(config: NerConfig, user: object): Promise<Ner> {
    const key = JSON.stringify(config);
    if (!this.loaded.has(key)) {
      const { createNer } = await import('../ner/described.js');
      this.loaded.set(key, { ner: await createNer(config), users: new Set() });
    }
    const { ner, users } = this.loaded.get(key)!;
    users.add(user);
    return ner;
  }

  async release(user: object): Promise<void> {
    for (const [key, { ner, users }] of this.loaded) {
      if (!users.delete(user) || users.size > 0) continue;
      this.loaded.delete(key);
      await ner.close?.();
    }
  }
}
