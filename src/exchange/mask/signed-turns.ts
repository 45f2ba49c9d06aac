// Without `mask`, a request changes in one way only: a signed turn that we edited goes back as the provider wrote it.

import { randomBytes } from 'node:crypto';
import { CommitHorizonError } from '../../core/errors.js';
import { inSlices, type Signal, type Work } from '../../core/work.js';
import type { RequestTable } from '../../formats/request.js';
import { parsingRequest } from '../../formats/walk-request.js';
import type { JsonNode } from '../../json/node.js';
import { createScanner, type Scanner } from '../../scanner.js';
import { Conversation } from '../../vault/mask/conversation.js';
import { type Memory, Recall } from '../../vault/memory/recall.js';
import { ResponseMemory } from '../../vault/memory/response-memory.js';
import { SignedEdits } from '../../vault/memory/signed-edits.js';
import { includesAny, SIGNED } from '../../vault/memory/signed-parts.js';
import { MemoryStore } from '../../vault/stores/memory.js';
import { Records } from '../../vault/stores/records.js';
import { DEFAULT_TTL_MS } from './options.js';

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

  /** Undefined if nothing changes, or if the request cannot be read. */
  async undo(
    utf8: Buffer,
    choosing: (root: JsonNode) => Work<RequestTable>,
    signal: Signal,
  ): Promise<Buffer | undefined> {
    if (!(await inSlices(includesAny(utf8, SIGNED), signal))) return undefined;
    this.scanner ??= createScanner({ entities: [] });
    const vault = this.scanner.vault({ key: this.#key });
    try {
      const root = await inSlices(parsingRequest(utf8), signal);
      const table = await inSlices(choosing(root), signal);
      const walk = await inSlices(vault.walk(root, table), signal);
      const recall = await Recall.of(this.memory, walk.turns, utf8, signal);
      if (!recall.hasEdits) return undefined;
      const { utf8: undone } = await inSlices(
        vault.maskJson(new Conversation(utf8), walk, { recall }),
        signal,
      );
      return undone === utf8 ? undefined : undone;
    } catch (thrown) {
      if (thrown instanceof CommitHorizonError) return undefined;
      throw thrown;
    }
  }
}
