// With `responses: 'auto'`, where a value in a response came from decides whether it is redacted.

import { joins } from '../detect/known-values.js';
import type { Leaving, Provenance, ToolInput } from '../detect/provenance.js';
import type { Holder } from '../formats/request.js';
import { VAULT_FIELDS, type VaultOptions } from './options.js';

/** Each is searched for in all the request, so the answers are kept. */
const MAX_ANSWERS = 1024;

export class RequestProvenance implements Provenance {
  #shown: string[] = [];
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
    this.#shown.push(text);
    if (this.#answers.size > 0) this.#answers.clear();
  }

  leaves(entity: string, value: string, input: ToolInput | undefined): Leaving | undefined {
    const { restoreTools, neverRestore = [] } = this.options;
    if (neverRestore.some((name) => name.toUpperCase() === entity.toUpperCase())) return undefined;
    if (input !== undefined && restoreTools?.includes(input.tool!) === false) return undefined;
    if (this.wasShown(value)) return 'shown';
    return input === undefined || input.hasOwnMode || this.isPrivate() ? undefined : 'made up';
  }

  private wasShown(value: string): boolean {
    if (this.#answers.size >= MAX_ANSWERS) this.#answers.clear();
    if (this.#shown.length > 1) this.#shown = [this.#shown.join('\0')];
    const [text = ''] = this.#shown;
    let isShown = this.#answers.get(value);
    for (let at = -1; isShown === undefined; ) {
      at = text.indexOf(value, at + 1);
      if (at < 0 || value === '') isShown = false;
      else if (!joins(text, at) && !joins(text, at + value.length)) isShown = true;
    }
    this.#answers.set(value, isShown);
    return isShown;
  }
}
