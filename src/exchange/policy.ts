// The options of an adapter or a route, checked and defaulted once for all its exchanges.

import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import { type Fields, type FieldsOf, type Shape, TEXT } from '../core/shape.js';
import type { Moderator } from '../moderation/moderator.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Ner } from '../ner/model.js';
import { checkOptions } from '../options/index.js';
import { STREAM_FIELDS } from '../options/shapes.js';
import { Scanner } from '../scanner.js';
import type { StreamOptions } from '../stream/types.js';
import { checkVault, VAULT_FIELD, type Vault, type VaultOption } from '../vault/vault.js';
import {
  formatField,
  RELAY_FIELDS,
  REPLY_FIELD,
  type RelaySettings,
  type ReplyOption,
} from '../wire/options.js';
import { MASK_OPTIONS, type MaskOptions } from './mask/options.js';
import { Vaults } from './mask/vaults.js';
import { REPORT_FIELDS, type ReportOptions } from './report/report.js';

/** What every adapter takes. */
export interface CommonOptions extends StreamOptions, ReportOptions {
  /**
   * A model that finds names and places, from commit-horizon/ner. Default: that of the `ner` section of the
   * scanner's config, which `false` switches off.
   */
  ner?: Ner | false | undefined;
  /**
   * From `createModerator` in commit-horizon/moderation. It judges the redacted text. Default: that of the
   * `moderation` section of the scanner's config, which `false` switches off.
   */
  moderator?: Moderator | false | undefined;
}

export interface UserTurnOption {
  /** Context for the moderator's scorers, passed to them as it is. */
  userTurn?: string | undefined;
}

export interface MaskOption {
  /** Masks each request, and restores its response. */
  mask?: MaskOptions | undefined;
}

export interface RouteSettings {
  /** Paths whose responses and requests pass as they are when they cannot be scanned. `*` stands for one segment. */
  allowUnscanned?: string[];
}

/** Of the adapters that take a provider's bytes. */
export interface AdapterOptions
  extends CommonOptions,
    RelaySettings,
    ReplyOption,
    VaultOption,
    UserTurnOption {
  /** Called when a response is blocked, fails or is refused. The client is told in any case. Not in shadow mode. */
  onStop?: (error: CommitHorizonError) => void;
}

export interface ResponseOptions extends AdapterOptions, RouteSettings {}

/** Of the adapters that stand inside a client. */
export interface ClientOptions extends Omit<ResponseOptions, 'userTurn'>, MaskOption {}

export interface PolicyOptions extends ResponseOptions, MaskOption {
  /** Set if responses come still compressed. */
  maxDecompressedBytes?: number;
}

/** What the sections of a loaded config describe. Each is made when an adapter first needs it, and then shared. */
export interface Configured {
  moderator?(isShadow: boolean): Moderator;
  ner?(): Ner;
}

export const ROUTE_FIELDS: FieldsOf<RouteSettings> = {
  allowUnscanned: {
    kind: 'list',
    item: { kind: 'string', pattern: /^\/[^\s?#]*$/u, expected: 'a path, such as "/v1/audio/speech"' },
    about:
      'Paths whose responses and requests pass as they are when they cannot be scanned. * stands for one segment.',
  },
};

const INSTANCE_OR_OFF: Shape = { kind: 'either', shapes: [{ kind: 'instance' }, { kind: 'boolean' }] };
const COMMON: Fields = {
  ...STREAM_FIELDS,
  ...REPORT_FIELDS,
  ner: INSTANCE_OR_OFF,
  moderator: INSTANCE_OR_OFF,
};
const ON_STOP: Fields = { onStop: { kind: 'function' } };
const BYTES: Fields = { ...COMMON, ...RELAY_FIELDS, ...REPLY_FIELD, ...VAULT_FIELD, ...ON_STOP };
const CLIENT: Fields = { ...BYTES, ...ROUTE_FIELDS, mask: MASK_OPTIONS };
const { thinking, tools, splitFrames } = RELAY_FIELDS;

/** What each adapter takes. */
export const ADAPTER_FIELDS = {
  createFetch: { ...CLIENT, fetch: { kind: 'function' } },
  createAwsPlugin: CLIENT,
  createAiSdkMiddleware: { ...COMMON, ...ON_STOP, thinking, tools, splitFrames, mask: MASK_OPTIONS },
  redactResponse: { ...BYTES, ...ROUTE_FIELDS, userTurn: TEXT },
  transform: { ...BYTES, userTurn: TEXT },
  redactIterable: { ...COMMON, ...VAULT_FIELD, userTurn: TEXT },
} satisfies Record<string, Fields>;

const pick = <Options>(options: object, fields: Fields): Options =>
  Object.fromEntries(
    Object.entries(options).filter(([name, value]) => value !== undefined && Object.hasOwn(fields, name)),
  ) as Options;

function checkModerator(moderator: CommonOptions['moderator']): Moderator | undefined {
  if (moderator === false || moderator === undefined) return undefined;
  if (typeof moderator.checkBody === 'function') return moderator;
  throw new CommitHorizonError('INVALID_OPTION', 'Option moderator must be the result of createModerator().');
}

function checkNer(ner: CommonOptions['ner']): Ner | undefined {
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
  readonly onStop: AdapterOptions['onStop'];
  readonly maxBufferBytes: number;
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
    this.maxBufferBytes = options.maxBufferBytes ?? scanner.maxBufferBytes;
    this.maxDecompressedBytes = options.maxDecompressedBytes;
    this.unscannedRoutes = (options.allowUnscanned ?? []).map((route) => route.split('/'));
    // It checks the model's own settings.
    this.openNames();
  }

  static of(adapter: keyof typeof ADAPTER_FIELDS, scanner: Scanner, given: object | undefined): Policy {
    if (!(scanner instanceof Scanner))
      throw wrongArgument('scanner', 'the result of createScanner()', scanner);
    const fields: Fields = ADAPTER_FIELDS[adapter];
    const format = fields.format && {
      format: formatField(scanner.formats.responses.map(({ name }) => name)),
    };
    const options = checkOptions<PolicyOptions>({ ...fields, ...format }, given);
    // Nothing is stopped in shadow mode.
    return new Policy(scanner, options.shadow ? { ...options, onStop: undefined } : options);
  }

  /** For one exchange. The model's code is loaded only by those who have one. */
  openNames(): NamesExchange | undefined {
    if (this.ner === undefined) return undefined;
    const { NamesExchange } = require('../ner/exchange.js') as typeof import('../ner/exchange.js');
    return new NamesExchange(this.ner);
  }

  /** `*` in a route stands for one segment, and so for no escaped separator. */
  allowsUnscanned(path: string | undefined): boolean {
    const segments = path?.split('/') ?? [];
    const fits = (part: string, at: number): boolean =>
      part === '*' ? segments[at] !== '' && !/%2f|%5c|%25|\\/i.test(segments[at]!) : part === segments[at];
    return this.unscannedRoutes.some((parts) => parts.length === segments.length && parts.every(fits));
  }
}
