import { applyEdits } from '../core/edits.js';
import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import type { OffsetMap } from '../core/offsets.js';
import { patching } from '../core/rewrite.js';
import { atOnce, type Work } from '../core/work.js';
import { entityNames } from '../detect/catalogue.js';
import { checkEntityName, type Detector, emptyDetector } from '../detect/detector.js';
import type { PendingFinding } from '../detect/findings.js';
import { MODEL_ENTITIES, type NameSource } from '../detect/names.js';
import type { Formats } from '../formats/index.js';
import type { History, RequestTable } from '../formats/request.js';
import {
  choosingRequestFormat,
  type RequestFormatName,
  unknownRequest,
  variantOf,
} from '../formats/requests.js';
import { decodeRequest, parsingRequest, RequestWalk } from '../formats/walk-request.js';
import type { JsonNode } from '../json/node.js';
import { checkOptions } from '../options/index.js';
import { checkWhole } from '../stream/media.js';
import type { Observer } from '../stream/observer.js';
import { Session } from '../stream/session.js';
import type { StreamSettings } from '../stream/settings.js';
import { TEXT_CHANNEL } from '../stream/text-stream.js';
import type { StreamState } from '../stream/types.js';
import { resolveRequestFormat } from '../wire/options.js';
import { checkBytes } from '../wire/stream.js';
import { Entries } from './entries.js';
import { Conversation } from './mask/conversation.js';
import type { Earlier, Prose } from './mask/earlier.js';
import { Masker } from './mask/masker.js';
import { Replays } from './mask/replays.js';
import { REQUEST_CHANNEL, RequestMasking } from './mask/request.js';
import { TextCache } from './mask/text-cache.js';
import type { Recall } from './memory/recall.js';
import { signedParts } from './memory/signed-parts.js';
import { VAULT_FIELDS, type VaultOptions } from './options.js';
import { nameOf } from './placeholder.js';
import { RequestProvenance } from './provenance.js';
import type { Lexicon } from './restore/finder.js';
import { ContainedCodes, codesIn, codesOutside, ForeignNames } from './restore/foreign.js';
import { Issued } from './restore/issued.js';
import { type SourceTask, VaultSource } from './restore/source.js';

export interface RequestStats {
  /** Places that got a placeholder. */
  findings: number;
  /** Images, sound and files, which leave as they are. */
  unscannedFiles: number;
}

export interface RequestResult {
  /** The masked request or, unless `state` is `ended`, the provider's error object, to answer the client with. */
  body: Uint8Array;
  state: StreamState;
  error: CommitHorizonError | undefined;
  stats: Readonly<RequestStats>;
  /** The format that was named or detected. */
  format: RequestFormatName | undefined;
}

/** What a stream does: all that the options say, or one of the two halves that stand around moderation. */
export type VaultStage = 'both' | 'redact' | 'restore';

/** What a scanner lends its vaults. */
export interface VaultHost {
  detector: Detector;
  settings: StreamSettings;
  formats: Formats;
  observer: Required<Observer> | undefined;
}

interface Shared extends VaultHost, Lexicon {
  options: Omit<VaultOptions, 'key' | 'scope'>;
  documents: (OffsetMap | undefined)[];
  cache: TextCache;
  /** Set with `responses: 'auto'`. */
  provenance: RequestProvenance | undefined;
  /** The model has a source that the client cannot see. Undefined, which counts as true, until a request is read. */
  isPrivate: boolean | undefined;
}

/** What an exchange has for masking, besides the scanner. */
export interface MaskAids {
  names?: NameSource | undefined;
  recall?: Recall | undefined;
  /** For a socket's message that goes on from those before it. */
  earlier?: Earlier | undefined;
}

export interface MaskedJson {
  utf8: Buffer;
  files: number;
  lastProse(): Prose | undefined;
  userText(): Work<string>;
}

const namesByDetector = new WeakMap<Detector, ForeignNames>();

function placeholderNames(detector: Detector): ForeignNames {
  if (!namesByDetector.has(detector))
    namesByDetector.set(
      detector,
      new ForeignNames([...entityNames(), ...MODEL_ENTITIES, ...detector.spans.keys()].map(nameOf)),
    );
  return namesByDetector.get(detector)!;
}

/** The values of one request, and their placeholders. Make one with `scanner.vault`. */
export class Vault {
  readonly #shared: Shared;
  readonly #stage: VaultStage;

  /** @internal */
  constructor(shared: Shared, stage: VaultStage) {
    this.#shared = shared;
    this.#stage = stage;
  }

  /** Replaces each finding, and each value that it knows already. Throws BLOCKED on a blocking finding. */
  mask(text: string): string {
    if (typeof text !== 'string') throw wrongArgument('text', 'a string', text);
    const masker = this.#masker(this.#maskingSession());
    const origin = { channel: TEXT_CHANNEL, counted: true };
    const findings = masker.find(text, undefined);
    // Each run of the turn uses up its list.
    return applyEdits(text, 0, atOnce(masker.turn(() => masker.applying(findings.slice(), text, origin))));
  }

  /** Gives the placeholders in an answer their values. It redacts nothing else. */
  restore(text: string): string {
    if (typeof text !== 'string') throw wrongArgument('text', 'a string', text);
    const session = new Session(
      emptyDetector().withPlaceholders(this.#source('restore')),
      this.#shared.settings,
    );
    return applyEdits(text, 0, session.scanValue(text, TEXT_CHANNEL));
  }

  /** Masks the JSON body of a request. Content never makes it throw. */
  request(bytes: Uint8Array, format: RequestFormatName | 'auto' = 'auto'): RequestResult {
    checkBytes('body', bytes);
    const { formats } = this.#shared;
    const named = resolveRequestFormat(formats, format);
    let table = named;
    const session = this.#maskingSession();
    const stats = { findings: 0, unscannedFiles: 0 };
    let body = bytes;
    try {
      checkWhole(session.settings, 'The request', bytes);
      const { utf8, encode } = decodeRequest(bytes);
      const read = (conversation: Conversation): MaskedJson => {
        const root = atOnce(parsingRequest(conversation.abridged));
        table = atOnce(named ? variantOf(named, root) : choosingRequestFormat(formats.requests, root, ''));
        const walk = atOnce(this.walk(root, table, conversation));
        if (!atOnce(this.fitting(conversation, walk))) return read(conversation.whole);
        return atOnce(this.maskJson(conversation, walk, {}, session));
      };
      const masked = read(atOnce(this.abridging(utf8)));
      stats.unscannedFiles = masked.files;
      if (masked.utf8 !== utf8) body = encode(masked.utf8);
      session.finish();
    } catch (thrown) {
      session.stop(thrown);
      body = Buffer.from(JSON.stringify((table ?? unknownRequest).refusal(session.error!, 400)));
    }
    stats.findings = session.stats.findings;
    const name = table === unknownRequest ? undefined : table?.name;
    return { body, state: session.state, error: session.error, stats, format: name };
  }

  /** @internal Leaves out the turns that an earlier request has had too, unless it `readsAll`, as a model must. */
  *abridging(utf8: Buffer, readsAll = false): Work<Conversation> {
    const { cache, detector } = this.#shared;
    return readsAll || detector.names ? new Conversation(utf8) : yield* Conversation.of(utf8, cache);
  }

  /** @internal Call after `walk`. If it gives false, the conversation must be read whole. */
  fitting(
    conversation: Conversation,
    walk: RequestWalk,
    history?: Partial<History>,
    recall?: Recall,
  ): Work<boolean> {
    const { cache, isPrivate } = this.#shared;
    const { state } = cache;
    const context = JSON.stringify([state, isPrivate, history?.earlier, history?.optional]);
    return conversation.fitting(walk, state === undefined ? undefined : context, recall);
  }

  /** @internal Reads a request, for `maskJson`. */
  *walk(root: JsonNode, format: RequestTable, conversation?: Conversation): Work<RequestWalk> {
    const { detector } = this.#maskingSession();
    const clean = new Set<string>();
    this.#shared.isPrivate ||=
      format.hasPrivateSource === undefined || (yield* format.hasPrivateSource(root));
    return yield* RequestWalk.of(
      root,
      format,
      (key) => clean.has(key) || (detector.isClean(key) && !!clean.add(key)),
      conversation,
    );
  }

  /** @internal Gives the same array if nothing changes. Throws if the request is blocked or cannot be masked. */
  *maskJson(
    conversation: Conversation,
    walk: RequestWalk,
    { names, recall, earlier }: MaskAids,
    session = this.#maskingSession(names),
  ): Work<MaskedJson> {
    const { contained, provenance } = this.#shared;
    const masker = this.#masker(session, recall);
    const replays = conversation.replays && new Replays(masker, contained, conversation.replays);
    const masking = yield* RequestMasking.of(walk, masker, earlier, replays);
    const { documents, files } = masking;
    this.#shared.documents = documents;
    const { text: body, bytes } = walk.root.source;
    const codes = names?.isScout ? [] : yield* codesIn(bytes!, body);
    const ownCodes = codes.length === 0 ? codes : yield* codesOutside(codes, yield* signedParts(walk.turns));
    yield* contained.addingBody(body, ownCodes);
    const { utf8, skipped } = conversation;
    for (const stretch of skipped) {
      contained.addFrom(utf8, stretch.codes);
      if (provenance !== undefined) yield* provenance.notingUnread(utf8, stretch);
    }
    if (provenance !== undefined) yield* provenance.packing();
    if (replays) yield* conversation.remembering(walk, replays, masking.rounds, ownCodes, recall);
    const edits = conversation.editsOf(masking.edits, replays?.edits ?? []);
    const masked = edits.length === 0 ? utf8 : yield* patching(utf8, edits);
    return { utf8: masked, files, lastProse: () => masking.lastProse, userText: () => masking.userText() };
  }

  /** @internal For the headers and the query, whose secrets are meant for the provider. */
  personalMasker(recall: Recall | undefined): (text: string, label: string, path: string) => string {
    const masker = this.#masker(this.#maskingSession(), recall);
    masker.holder = 'system';
    masker.leaves = 'secrets';
    return (text, label, path) => {
      const origin = { channel: REQUEST_CHANNEL, counted: true, path: masker.reportable(path) };
      return applyEdits(
        text,
        0,
        atOnce(masker.turn(() => masker.editingArguments(text, origin, false, label))),
      );
    };
  }

  /** @internal The findings and the known values in a text, with nothing noted or reported. */
  valuesIn(text: string): Work<PendingFinding[]> {
    return this.#masker(this.#maskingSession()).valuesIn(text);
  }

  /** @internal For a user's value that no one string of a request shows. Throws if it is blocked. */
  maskValue(value: string, found: PendingFinding): string {
    const masker = this.#masker(this.#maskingSession());
    const origin = { channel: REQUEST_CHANNEL, counted: true };
    const masking = () => masker.applying([{ ...found, start: 0, end: value.length }], value, origin);
    return applyEdits(value, 0, atOnce(masker.turn(masking)));
  }

  /** @internal */
  get entries(): Entries {
    return this.#shared.issued.entries;
  }

  /** @internal The model has a source that the client cannot see, or may have one. */
  get isPrivate(): boolean {
    return this.#shared.isPrivate ?? true;
  }

  set isPrivate(isPrivate: boolean) {
    this.#shared.isPrivate = isPrivate;
  }

  /** @internal The scanner finds all of the value with no context. */
  standsAlone(value: string): boolean {
    return this.#shared.detector.find(value).some(({ start, end }) => end - start === value.length);
  }

  /** @internal */
  get stage(): VaultStage {
    return this.#stage;
  }

  /** @internal Nothing is looked for but placeholders. */
  get onlyRestores(): boolean {
    return this.#stage === 'restore' || this.#shared.options.responses === 'restore';
  }

  /** @internal The option `ner` applies to its response. */
  get readsNames(): boolean {
    const { provenance, options } = this.#shared;
    return this.#stage !== 'restore' && (provenance ? this.isPrivate : options.responses === 'redact');
  }

  /** @internal For a socket's next message. What it finds goes there from now on, and what is old is let go. */
  goOn({ settings, observer }: Pick<VaultHost, 'settings' | 'observer'>): void {
    Object.assign(this.#shared, { settings, observer });
    this.#shared.provenance?.forgetOld();
    this.#shared.contained.forgetOld();
  }

  /** @internal */
  forStage(stage: VaultStage): Vault {
    return new Vault(this.#shared, stage);
  }

  /** @internal What a stream of the scanner with that detector looks for. */
  over(detector: Detector): Detector {
    return (this.onlyRestores ? emptyDetector() : detector).withPlaceholders(
      this.#source(this.#stage === 'redact' ? 'settle' : 'restore', detector.names),
      this.#shared.provenance,
    );
  }

  #source(task: SourceTask, names?: NameSource): VaultSource {
    const { detector, options, documents } = this.#shared;
    return new VaultSource(this.#shared, detector.withNames(names), options, documents, task);
  }

  #maskingSession(names?: NameSource): Session {
    const { detector, settings } = this.#shared;
    return new Session(detector.withNames(names).withPlaceholders(this.#source('mask')), settings);
  }

  #masker(session: Session, recall?: Recall): Masker {
    const { provenance, observer, cache } = this.#shared;
    const onMasked = (entity: string): void => observer?.masked(entity);
    return new Masker(session, { entries: this.entries, provenance, recall, cache, onMasked });
  }
}

export function createVault(host: VaultHost, given: VaultOptions): Vault {
  const { key, scope = '', ...options } = checkOptions<VaultOptions>(VAULT_FIELDS, given);
  if (key === undefined) throw new CommitHorizonError('INVALID_OPTION', 'Option key is required.');
  for (const name of options.neverRestore ?? [])
    checkEntityName('neverRestore', name, host.detector.spans.keys());
  const entries = new Entries(key, scope);
  const cache = new TextCache(host.detector, key, scope, entries.known);
  const lexicon = {
    issued: new Issued(entries),
    foreign: placeholderNames(host.detector),
    contained: new ContainedCodes(),
  };
  const isAuto = (options.responses ?? VAULT_FIELDS.responses.default) === 'auto';
  const provenance = isAuto ? new RequestProvenance(options, () => vault.isPrivate) : undefined;
  const vault: Vault = new Vault(
    { ...host, ...lexicon, options, documents: [], cache, provenance, isPrivate: undefined },
    'both',
  );
  return vault;
}

export function checkVault(vault: Vault | undefined): Vault | undefined {
  if (vault === undefined || vault instanceof Vault) return vault;
  throw new CommitHorizonError('INVALID_OPTION', 'Option vault must be the result of scanner.vault().');
}
