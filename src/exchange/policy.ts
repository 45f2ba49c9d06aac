// The options of an adapter or a route, checked and defaulted once for all its exchanges.

import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import type { Fields } from '../core/shape.js';
import type { Moderator } from '../moderation/moderator.js';
import type { NamesExchange, NamesOptions } from '../ner/exchange.js';
import type { Ner } from '../ner/model.js';
import { checkOptions } from '../options/index.js';
import { Scanner } from '../scanner.js';
import type { BufferLimits } from '../stream/media.js';
import { overrideSettings, STREAM_FIELDS, type StreamOptions } from '../stream/settings.js';
import { checkVault, type Vault } from '../vault/vault.js';
import {
  formatField,
  RELAY_FIELDS,
  REPLY_FIELD,
  type RelaySettings,
  type ReplyOption,
} from '../wire/options.js';
import type { MaskOptions } from './mask/options.js';
import { Vaults } from './mask/vaults.js';
import { type Adapter, fieldsOf, type ResponseOptions } from './options.js';
import { REPORT_FIELDS, type ReportOptions } from './report/report.js';

export interface PolicyOptions extends ResponseOptions {
  mask?: MaskOptions | undefined;
  /** Set if responses come still compressed. */
  maxDecompressedBytes?: number;
  /** For a server's log. The path and the id are as the client wrote them. */
  logStop?(error: CommitHorizonError, path: string, requestId: string): void;
}

/** What the sections of a loaded config describe. Each is made when an adapter first needs it, and then shared. */
export interface Configured {
  moderator?(isShadow: boolean): Moderator;
  ner?(): Ner;
}

const pick = <Options>(options: object, fields: Fields): Options =>
  Object.fromEntries(
    Object.entries(options).filter(([name, value]) => value !== undefined && Object.hasOwn(fields, name)),
  ) as Options;

function checkModerator(moderator: PolicyOptions['moderator']): Moderator | undefined {
  if (moderator === false || moderator === undefined) return undefined;
  if (typeof moderator.checkBody === 'function') return moderator;
  throw new CommitHorizonError('INVALID_OPTION', 'Option moderator must be the result of createModerator().');
}

function checkNer(ner: PolicyOptions['ner']): Ner | undefined {
  if (!ner || typeof ner.find === 'function') return ner || undefined;
  const hint = ner instanceof Promise ? 'It is a promise: await localNer() first.' : 'It has no method find.';
  throw new CommitHorizonError('INVALID_OPTION', `Option ner must be a model. ${hint}`);
}

export class Policy {
  readonly stream: StreamOptions;
  readonly wire: RelaySettings & ReplyOption;
  readonly report: ReportOptions;
  readonly isShadow: boolean;
  /** The caller's own, or with `mask` what makes one for each request. */
  readonly vault: Vault | undefined;
  readonly vaults: Vaults | undefined;
  readonly ner: Ner | undefined;
  readonly moderator: Moderator | undefined;
  readonly userTurn: string | undefined;
  readonly onStop: PolicyOptions['onStop'];
  readonly logStop: PolicyOptions['logStop'];
  readonly limits: BufferLimits;
  readonly maxDecompressedBytes: number | undefined;
  private readonly unscannedRoutes: string[][];

  /** The options have their shapes. Any other mistake throws here, and does not wait for the first exchange. */
  constructor(
    readonly scanner: Scanner,
    options: PolicyOptions,
  ) {
    const configured: Configured = scanner.configured ?? {};
    if (options.mask && options.vault)
      throw new CommitHorizonError(
        'INVALID_OPTION',
        'Option mask makes a vault for each request, so leave out vault.',
      );
    this.stream = pick(options, STREAM_FIELDS);
    this.wire = pick(options, { ...RELAY_FIELDS, ...REPLY_FIELD });
    this.report = pick(options, REPORT_FIELDS);
    this.isShadow = options.shadow ?? false;
    this.vault = checkVault(options.vault);
    this.vaults = options.mask && new Vaults(scanner, options.mask, this.isShadow);
    this.moderator = checkModerator(options.moderator ?? configured.moderator?.(this.isShadow));
    this.ner = checkNer(options.ner ?? configured.ner?.());
    this.userTurn = options.userTurn;
    this.onStop = options.onStop;
    this.logStop = options.logStop;
    this.limits = overrideSettings(scanner.settings, this.stream);
    this.maxDecompressedBytes = options.maxDecompressedBytes;
    this.unscannedRoutes = (options.allowUnscanned ?? []).map((route) => route.split('/'));
    // It checks the model's own settings.
    this.openNames();
  }

  static of(adapter: Adapter, scanner: Scanner, given: object | undefined): Policy {
    if (!(scanner instanceof Scanner))
      throw wrongArgument('scanner', 'the result of createScanner()', scanner);
    const fields = fieldsOf(adapter);
    const format = fields.format && {
      format: formatField(scanner.formats.responses.map(({ name }) => name)),
    };
    const options = checkOptions<PolicyOptions>({ ...fields, ...format }, given);
    // Nothing is stopped in shadow mode.
    return new Policy(scanner, options.shadow ? { ...options, onStop: undefined } : options);
  }

  /** For one exchange. The model's code is loaded only by those who have one. */
  openNames(options?: NamesOptions): NamesExchange | undefined {
    if (this.ner === undefined) return undefined;
    const { NamesExchange } = require('../ner/exchange.js') as typeof import('../ner/exchange.js');
    return new NamesExchange(this.ner, options);
  }

  /** `*` in a route stands for one segment, and so for no escaped separator. */
  allowsUnscanned(path: string | undefined): boolean {
    const segments = path?.split('/') ?? [];
    const fits = (part: string, at: number): boolean =>
      part === '*' ? segments[at] !== '' && !/%2f|%5c|%25|\\/i.test(segments[at]!) : part === segments[at];
    return this.unscannedRoutes.some((parts) => parts.length === segments.length && parts.every(fits));
  }
}
