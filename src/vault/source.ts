// A vault as a stream sees it: where its placeholders stand, and what each becomes there.

import type { Detector } from '../detect/detector.js';
import type { Action } from '../detect/operators.js';
import type {
  Fate,
  Placeholder,
  PlaceholderMatch,
  PlaceholderReader,
  PlaceholderSource,
} from '../detect/placeholders.js';
import type { FindingPlace } from '../detect/types.js';
import { type Entry, escapeJson } from './entries.js';
import type { Issued } from './issued.js';
import type { OffsetMap } from './offsets.js';
import { type MessageRole, VAULT_FIELDS, type VaultOptions } from './options.js';
import { hasCode, Reader, type Setting } from './reader.js';

export type RestorePolicy = Pick<VaultOptions, 'restoreRoles' | 'restoreTools' | 'neverRestore'>;

const ANSWER_ROLES: readonly MessageRole[] = VAULT_FIELDS.restoreRoles.default;

export class VaultSource implements PlaceholderSource {
  constructor(
    private readonly issued: Issued,
    /** Of the vault's scanner, whose operators a value gets that is not restored. */
    private readonly detector: Detector,
    private readonly policy: RestorePolicy,
    private readonly documents: readonly (OffsetMap | undefined)[],
    readonly restores: boolean,
  ) {}

  open(report: (match: PlaceholderMatch) => void): PlaceholderReader {
    return new Reader(this.issued, (start, end, entry, setting) => {
      const entity = entry?.entity ?? 'PLACEHOLDER';
      const action = this.detector.actionFor(entity);
      report({
        entity,
        start,
        end,
        score: 1,
        action,
        placeholder: this.placeholderOf(entry, setting, action),
      });
    });
  }

  mayBeIn(text: string): boolean {
    return hasCode(text);
  }

  mayBeNumber(start: string): boolean {
    return this.restores && this.issued.entries.hasNumbers && this.issued.liveStart(start, 0) === 0;
  }

  offsetInDocument(document: number, offset: number, edge: 'start' | 'end'): number {
    return (this.restores ? this.documents[document]?.move(offset, edge, 'plain') : undefined) ?? offset;
  }

  private placeholderOf(entry: Entry | undefined, setting: Setting, action: Action): Placeholder {
    return {
      value: entry?.value ?? '',
      operator: action.name,
      isIssued: entry !== undefined,
      isNumber: entry?.isNumber === true && setting === 'plain',
      fateAt: (place) =>
        !this.restores ? 'left' : entry === undefined ? 'unknown' : this.fateOf(entry, place),
      write: (fate, finding) => {
        const { value, spelling } = entry!;
        if (fate === 'restored') return setting === 'in string' ? (spelling ?? escapeJson(value)) : value;
        const replacement = action.replace(value, finding);
        return setting === 'plain'
          ? replacement
          : setting === 'quoted'
            ? JSON.stringify(replacement)
            : escapeJson(replacement);
      },
    };
  }

  private fateOf({ entity, holders }: Entry, { tool }: FindingPlace): Fate {
    const { restoreRoles = ANSWER_ROLES, restoreTools, neverRestore = [] } = this.policy;
    const isAllowed =
      tool === undefined
        ? holders.some((holder) => restoreRoles.includes(holder === 'call' ? 'assistant' : holder))
        : (restoreTools?.includes(tool) ?? true);
    const isBarred = neverRestore.some((name) => name.toUpperCase() === entity.toUpperCase());
    return isAllowed && !isBarred ? 'restored' : 'withheld';
  }
}
