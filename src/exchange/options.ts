import { type CommitHorizonError, wrongArgument } from '../core/errors.js';
import type { Fields } from '../core/shape.js';
import { checkOptions } from '../options/index.js';
import { Scanner } from '../scanner.js';
import { STREAM_FIELDS, type StreamOptions } from '../stream/settings.js';
import { checkVault, VAULT_FIELD, type VaultOption } from '../vault/vault.js';
import type { WireFormat, WireOptions } from '../wire/index.js';
import {
  formatField,
  RELAY_FIELDS,
  REPLY_FIELD,
  type RelaySettings,
  type ReplyOption,
} from '../wire/options.js';
import { MODERATOR_FIELD, type ModeratorOption, moderatorOf, type UserTurnOption } from './moderation.js';
import { NER_FIELD, type NerOption, nerOf } from './names.js';
import { REPORT_FIELDS, type ReportOptions } from './report/report.js';

export interface AdapterOptions
  extends StreamOptions,
    RelaySettings,
    ReplyOption,
    VaultOption,
    NerOption,
    ModeratorOption,
    UserTurnOption,
    ReportOptions {
  /** Called when a response is blocked, fails or is refused. The client is told in any case. Not in shadow mode. */
  onStop?: (error: CommitHorizonError) => void;
}

export function checkScanner(scanner: Scanner): void {
  if (!(scanner instanceof Scanner)) throw wrongArgument('scanner', 'the result of createScanner()', scanner);
}

export function withoutReportOptions<Options extends ReportOptions>(
  options: Options,
): Omit<Options, keyof ReportOptions> {
  const {
    shadow: _shadow,
    onReport: _onReport,
    fingerprintKey: _key,
    requestId: _id,
    route: _route,
    ...rest
  } = options;
  return rest;
}

/** The options with the model and the moderator that apply: their own, or else those of the scanner's config. */
export function withProtections<Options extends NerOption & ModeratorOption & ReportOptions>(
  scanner: Scanner,
  options: Options,
): Options {
  return { ...options, moderator: moderatorOf(scanner, options), ner: nerOf(scanner, options) };
}

/** Checks at once, so that a mistake does not wait for the first response. */
export function checkAdapter<Options extends AdapterOptions>(
  scanner: Scanner,
  options: Options | undefined,
  ownFields: Fields = {},
): Options {
  checkScanner(scanner);
  const format = formatField(scanner.formats.responses.map(({ name }) => name));
  const checked = checkOptions<Options>(
    {
      ...STREAM_FIELDS,
      ...RELAY_FIELDS,
      format,
      ...REPLY_FIELD,
      ...VAULT_FIELD,
      ...NER_FIELD,
      ...MODERATOR_FIELD,
      ...REPORT_FIELDS,
      onStop: { kind: 'function' },
      ...ownFields,
    },
    options,
  );
  checkVault(checked.vault);
  return { ...withProtections(scanner, checked), ...(checked.shadow && { onStop: undefined }) };
}

/** The arguments of `scanner.wire` and `scanner.body`. */
export function wireArguments(
  options: AdapterOptions,
): [WireFormat | 'auto', StreamOptions & WireOptions & VaultOption & ReplyOption] {
  const {
    format = 'auto',
    keepAliveMs: _keepAliveMs,
    onStop: _onStop,
    ner: _ner,
    moderator: _moderator,
    userTurn: _userTurn,
    ...rest
  } = withoutReportOptions(options);
  return [format, rest];
}
