// Without `mask`, a request changes in one way only: a signed turn that we edited goes back as the provider wrote it.

import { randomBytes } from 'node:crypto';
import { CommitHorizonError } from '../../core/errors.js';
import type { RequestFormat } from '../../formats/request.js';
import type { RequestJson } from '../../formats/walk-request.js';
import { createScanner, type Scanner } from '../../scanner.js';
import { type Memory, Recall } from '../../vault/memory/recall.js';
import { ResponseMemory } from '../../vault/memory/response-memory.js';
import { SignedEdits } from '../../vault/memory/signed-edits.js';
import { MemoryStore } from '../../vault/stores/memory.js';
import { Records } from '../../vault/stores/records.js';
import { DEFAULT_TTL_MS } from './options.js';

export interface SignedRequest extends Pick<RequestJson, 'utf8' | 'root'> {
  format: Pick<RequestFormat, 'paths'>;
}

/** One for the process, so that it outlasts an adapter that is made for each request, and a reload. */
let shared: SignedTurns | undefined;

export class SignedTurns {
  readonly #key = randomBytes(32).toString('hex');
  private readonly store = new MemoryStore();
  private readonly memory: Memory = {
    scope: '',
    edits: new SignedEdits(new Records(this.#key, this.store, DEFAULT_TTL_MS)),
  };
  /** It finds nothing. */
  private scanner: Scanner | undefined = undefined;

  static get shared(): SignedTurns {
    shared ??= new SignedTurns();
    return shared;
  }

  /** No request need be read. */
  get isEmpty(): boolean {
    return this.store.isEmpty;
  }

  openResponse(): ResponseMemory {
    return new ResponseMemory({ ...this.memory, standsAlone: () => true });
  }

  /** Undefined if nothing changes, or if `read` throws. */
  async undo(read: () => SignedRequest): Promise<Buffer | undefined> {
    this.scanner ??= createScanner({ entities: [] });
    const vault = this.scanner.vault({ key: this.#key });
    try {
      const { utf8, root, format } = read();
      const walk = vault.walk(root, format);
      const recall = await Recall.of(this.memory, walk.turns, utf8);
      const undone = recall.hasEdits ? vault.maskJson(utf8, walk, { recall }).utf8 : utf8;
      return undone === utf8 ? undefined : undone;
    } catch (thrown) {
      if (thrown instanceof CommitHorizonError) return undefined;
      throw thrown;
    }
  }
}
