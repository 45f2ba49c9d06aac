// A vault as a stream sees it: where its placeholders stand, and what each becomes there.

import type { Respell } from '../../core/edits.js';
import { CommitHorizonError } from '../../core/errors.js';
import { escapeJson, type OffsetMap } from '../../core/offsets.js';
import type { Detector } from '../../detect/detector.js';
import type { Action } from '../../detect/operators.js';
import type { Placeholder, PlaceholderMatch, Replacing, RestoreAction } from '../../detect/placeholders.js';
import type { PlaceholderSource } from '../../detect/sources.js';
import type { ChannelFinding, FindingPlace } from '../../detect/types.js';
import type { Entry } from '../entries.js';
import { VAULT_FIELDS, type VaultOptions } from '../options.js';
import { CODE_LENGTH } from '../placeholder.js';
import { isNumberAt } from '../places/json-types.js';
import { restoredAt, writtenAt } from '../places/places.js';
import { isOrganisationContact } from './contacts.js';
import { type Found, hasCode, type Lexicon, type Looking, PlaceholderFinder } from './finder.js';

export type RestorePolicy = Pick<
  VaultOptions,
  'responses' | 'restoreRoles' | 'restoreTools' | 'neverRestore'
>;

/** `settle` is the stage before a moderator, which does all but the restoring itself. */
export type SourceTask = 'mask' | 'settle' | 'restore';

const MAY_BE_CODE = new RegExp(`[a-zA-Z\\d]{${CODE_LENGTH - 1}}`);

const isAuto = ({ responses = VAULT_FIELDS.responses.default }: RestorePolicy): boolean =>
  responses === 'auto';

function mayRestore(policy: RestorePolicy, entry: Entry, { tool }: FindingPlace): boolean {
  const { restoreRoles, restoreTools, neverRestore = [] } = policy;
  if (neverRestore.some((name) => name.toUpperCase() === entry.entity.toUpperCase())) return false;
  if (tool !== undefined) return restoreTools?.includes(tool) ?? true;
  const roles: readonly string[] = restoreRoles ?? VAULT_FIELDS.restoreRoles.default;
  if (entry.holders.some((holder) => roles.includes(holder === 'call' ? 'assistant' : holder))) return true;
  return restoreRoles === undefined && isAuto(policy) && isOrganisationContact(entry);
}

/** It waits in a stream's queue, so its value and the text around it stand in private fields. */
class FoundPlaceholder implements Placeholder {
  readonly #found: Found;

  constructor(
    found: Found,
    private readonly action: Action,
    private readonly policy: RestorePolicy,
    private readonly task: SourceTask,
  ) {
    this.#found = found;
  }

  get value(): string {
    return this.#found.entry?.value ?? '';
  }

  get operator(): string {
    return this.action.name;
  }

  get isIssued(): boolean {
    return this.#found.entry !== undefined;
  }

  get isHeld(): boolean {
    return this.isIssued || this.#found.isInvented;
  }

  isNumberAt({ path }: FindingPlace): boolean {
    const { entry, surroundings } = this.#found;
    return entry !== undefined && surroundings.depth === 0 && isNumberAt(entry, '', path);
  }

  restoreActionAt(place: FindingPlace): RestoreAction {
    const { entry, isInvented, isInImageUrl } = this.#found;
    if (this.task === 'mask') return 'left';
    if (isInvented) return 'invented';
    if (entry === undefined) return this.task === 'settle' ? 'left' : 'unknown';
    if ((isInImageUrl && place.tool === undefined) || !mayRestore(this.policy, entry, place))
      return 'withheld';
    return this.task === 'settle' ? 'left' : 'restored';
  }

  write(restoreAction: Replacing, finding: ChannelFinding): string {
    const { entry, name, isQuoted, surroundings } = this.#found;
    if (restoreAction === 'invented') {
      if (finding.tool === undefined) return `<${name}>`;
      const message = `A tool call has a placeholder of ${name} that stands for no value of the request`;
      throw new CommitHorizonError('UNKNOWN_PLACEHOLDER', message);
    }
    if (restoreAction === 'restored') {
      if (!isQuoted) return restoredAt(entry!, surroundings, finding);
      return isNumberAt(entry!, surroundings.before, finding.path) ? entry!.value : `"${entry!.value}"`;
    }
    let replacement = this.action.replace(entry!.value, finding);
    if (isQuoted) return JSON.stringify(replacement);
    for (let depth = surroundings.depth; depth > 0; depth--) replacement = escapeJson(replacement);
    return replacement;
  }

  respeller(): Respell | undefined {
    const { entry, surroundings } = this.#found;
    if (entry?.writings === undefined) return undefined;
    let { depth } = surroundings;
    return (before, _written, after) => {
      depth++;
      return writtenAt(entry, { before, after, depth }, true, (each) => each === depth);
    };
  }
}

export class VaultSource implements PlaceholderSource {
  private readonly looking: Looking;

  constructor(
    private readonly lexicon: Lexicon,
    /** Of the vault's scanner, whose operators a value gets that is not restored. */
    private readonly detector: Detector,
    private readonly policy: RestorePolicy,
    private readonly documents: readonly (OffsetMap | undefined)[],
    private readonly task: SourceTask,
  ) {
    this.looking = task === 'mask' ? 'request' : isAuto(policy) ? 'invented' : 'issued';
  }

  get restores(): boolean {
    return this.task === 'restore';
  }

  open(report: (match: PlaceholderMatch) => void): PlaceholderFinder {
    return new PlaceholderFinder(this.lexicon, this.looking, (found) => {
      const { start, end, entry } = found;
      const entity = entry?.entity ?? 'PLACEHOLDER';
      const action = this.detector.actionFor(entity);
      const placeholder = new FoundPlaceholder(found, action, this.policy, this.task);
      report({ entity, start, end, score: 1, action, placeholder });
    });
  }

  findIn(text: string): PlaceholderMatch[] {
    const matches: PlaceholderMatch[] = [];
    this.open((match) => matches.push(match)).settle(text);
    return matches;
  }

  mayBeIn(text: string): boolean {
    return this.task === 'mask' ? hasCode(text, this.lexicon.issued.entries) : MAY_BE_CODE.test(text);
  }

  mayBeNumber(start: string): boolean {
    const { issued } = this.lexicon;
    if (!this.restores || !issued.entries.hasNumbers) return false;
    if (start === '') return true;
    const mayStart = /^[a-z]/i.test(start) && ((issued.firsts >>> (start.charCodeAt(0) & 31)) & 1) === 1;
    const reading = mayStart ? issued.readAt(start, 0, false) : undefined;
    return typeof reading === 'object' ? reading.end === start.length : reading !== undefined;
  }

  offsetInDocument(document: number, offset: number, edge: 'start' | 'end'): number {
    return (this.restores ? this.documents[document]?.toOriginal(offset, edge) : undefined) ?? offset;
  }
}
