// A vault as a stream sees it: where its placeholders stand, and what each becomes there.

import { escapeJson, type OffsetMap } from '../core/offsets.js';
import type { Detector } from '../detect/detector.js';
import type { Action } from '../detect/operators.js';
import type { Placeholder, PlaceholderMatch, RestoreAction } from '../detect/placeholders.js';
import type { PlaceholderSource } from '../detect/sources.js';
import type { FindingPlace } from '../detect/types.js';
import type { Entry } from './entries.js';
import { hasCode, PlaceholderFinder, type Quoting } from './finder.js';
import type { Issued } from './issued.js';
import { type MessageRole, VAULT_FIELDS, type VaultOptions } from './options.js';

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

  open(report: (match: PlaceholderMatch) => void): PlaceholderFinder {
    return new PlaceholderFinder(this.issued, (start, end, entry, quoting) => {
      const entity = entry?.entity ?? 'PLACEHOLDER';
      const action = this.detector.actionFor(entity);
      report({
        entity,
        start,
        end,
        score: 1,
        action,
        placeholder: this.placeholderOf(entry, quoting, action),
      });
    });
  }

  findIn(text: string): PlaceholderMatch[] {
    const matches: PlaceholderMatch[] = [];
    this.open((match) => matches.push(match)).settle(text);
    return matches;
  }

  mayBeIn(text: string): boolean {
    return hasCode(text);
  }

  mayBeNumber(start: string): boolean {
    return this.restores && this.issued.entries.hasNumbers && this.issued.liveStart(start, 0) === 0;
  }

  offsetInDocument(document: number, offset: number, edge: 'start' | 'end'): number {
    return (this.restores ? this.documents[document]?.toOriginal(offset, edge) : undefined) ?? offset;
  }

  private placeholderOf(entry: Entry | undefined, quoting: Quoting, action: Action): Placeholder {
    return {
      value: entry?.value ?? '',
      operator: action.name,
      isIssued: entry !== undefined,
      isNumber: entry?.isNumber === true && quoting === 'plain',
      restoreActionAt: (place) =>
        !this.restores ? 'left' : entry === undefined ? 'unknown' : this.restoreActionOf(entry, place),
      write: (restoreAction, finding) => {
        const { value, spelling } = entry!;
        if (restoreAction === 'restored')
          return quoting === 'in string' ? (spelling ?? escapeJson(value)) : value;
        const replacement = action.replace(value, finding);
        return quoting === 'plain'
          ? replacement
          : quoting === 'quoted'
            ? JSON.stringify(replacement)
            : escapeJson(replacement);
      },
    };
  }

  private restoreActionOf({ entity, holders }: Entry, { tool }: FindingPlace): RestoreAction {
    const { restoreRoles = ANSWER_ROLES, restoreTools, neverRestore = [] } = this.policy;
    const isAllowed =
      tool === undefined
        ? holders.some((holder) => restoreRoles.includes(holder === 'call' ? 'assistant' : holder))
        : (restoreTools?.includes(tool) ?? true);
    const isBarred = neverRestore.some((name) => name.toUpperCase() === entity.toUpperCase());
    return isAllowed && !isBarred ? 'restored' : 'withheld';
  }
}
