// With `responses: 'auto'`, where a value in a response came from decides whether it is redacted.

import { encoding, joiningBytes, toUtf8 } from '../core/rewrite.js';
import { atOnce, bulkUnits, type Work } from '../core/work.js';
import { joins } from '../detect/known-values.js';
import type { Leaving, Provenance, ToolInput } from '../detect/provenance.js';
import type { Holder } from '../formats/request.js';
import { VAULT_FIELDS, type VaultOptions } from './options.js';

/** Each is searched for in all the request, so the answers are kept. */
const MAX_ANSWERS = 1024;
/** Holds the three characters on each side that show whether a value is part of a word. */
const CONTEXT_BYTES = 16;

export class RequestProvenance implements Provenance {
  /** The texts that were shown, with NUL between them. As UTF-8 they take no more than they did in the request. */
  readonly #packed: Buffer[] = [];
  /** Those that are not packed yet. Each may keep all of the request alive. */
  #short: string[] = [];
  #shortUnits = 0;
  readonly #long: string[] = [];
  readonly #answers = new Map<string, boolean>();
  private readonly roles: readonly string[];

  constructor(
    private readonly options: Pick<
      VaultOptions,
      'restoreRoles' | 'restoreTools' | 'neverRestore'
    > /** The model has a source that the client cannot see. */,
    private readonly isPrivate: () => boolean,
  ) {
    this.roles = options.restoreRoles ?? VAULT_FIELDS.restoreRoles.default;
  }

  /** For each text of the request. A call may repeat a value of the system prompt, which shows it to no one. */
  note(text: string, holder: Holder): void {
    if (holder === 'call' || !this.roles.includes(holder)) return;
    if (this.#answers.size > 0) this.#answers.clear();
    if (text.length > bulkUnits()) {
      this.#long.push(text);
      return;
    }
    this.#short.push(text);
    this.#shortUnits += text.length + 1;
    if (this.#shortUnits > bulkUnits()) this.packShort();
  }

  /** Call once a request is masked, to let go of it. */
  *packing(): Work {
    this.packShort();
    for (const text of this.#long.splice(0)) {
      const parts: Uint8Array[] = [];
      yield* encoding(text, parts);
      this.#packed.push(yield* joiningBytes(parts));
    }
  }

  leaves(entity: string, value: string, input: ToolInput | undefined): Leaving | undefined {
    const { restoreTools, neverRestore = [] } = this.options;
    if (neverRestore.some((name) => name.toUpperCase() === entity.toUpperCase())) return undefined;
    if (input !== undefined && restoreTools?.includes(input.tool!) === false) return undefined;
    if (this.wasShown(value)) return 'shown';
    return input === undefined || input.hasOwnMode || this.isPrivate() ? undefined : 'made up';
  }

  private packShort(): void {
    if (this.#short.length > 0) this.#packed.push(toUtf8(this.#short));
    this.#short = [];
    this.#shortUnits = 0;
  }

  private wasShown(value: string): boolean {
    if (this.#answers.size >= MAX_ANSWERS) this.#answers.clear();
    let isShown = this.#answers.get(value);
    if (isShown === undefined) {
      atOnce(this.packing());
      const bytes = Buffer.from(value);
      isShown = value !== '' && this.#packed.some((texts) => standsIn(texts, bytes, value));
      this.#answers.set(value, isShown);
    }
    return isShown;
  }
}

/** As a whole, and not as a part of a word or number. */
function standsIn(texts: Buffer, bytes: Buffer, value: string): boolean {
  for (let at = texts.indexOf(bytes); at >= 0; at = texts.indexOf(bytes, at + 1)) {
    const before = texts.toString('utf8', Math.max(0, at - CONTEXT_BYTES), at);
    const around =
      before + value + texts.toString('utf8', at + bytes.length, at + bytes.length + CONTEXT_BYTES);
    if (!joins(around, before.length) && !joins(around, before.length + value.length)) return true;
  }
  return false;
}
