// The options of the adapters that stand inside a client.

import { CommitHorizonError } from '../core/errors.js';
import type { Fields } from '../core/shape.js';
import { ROUTE_FIELDS, type RouteSettings } from '../proxy/settings.js';
import type { Scanner } from '../scanner.js';
import type { MaskOptions } from './mask/options.js';
import { Vaults } from './mask/vaults.js';
import { type AdapterOptions, checkAdapter } from './options.js';
import type { Policy } from './transit.js';

export interface ResponseOptions extends AdapterOptions, RouteSettings {}

export interface ClientOptions extends Omit<ResponseOptions, 'userTurn'> {
  /** Masks each request, and restores its response. */
  mask?: MaskOptions;
}

export interface Client<Options> {
  policy: Policy;
  allowUnscanned: readonly string[];
  /** As they were given. */
  options: Options;
}

/** `ownFields` may have `mask` and `userTurn`; any other is left to the adapter. */
export function checkClient<Options extends ClientOptions & ResponseOptions>(
  scanner: Scanner,
  given: Options | undefined,
  ownFields: Fields,
): Client<Options> {
  const checked = checkAdapter(scanner, given, { ...ROUTE_FIELDS, ...ownFields });
  const { allowUnscanned = [], moderator, mask, userTurn, ...rest } = checked;
  if (mask && rest.vault)
    throw new CommitHorizonError(
      'INVALID_OPTION',
      'Option mask makes a vault for each request, so leave out vault.',
    );
  const options = Object.fromEntries(
    Object.entries(rest).filter(([name]) => !Object.hasOwn(ownFields, name)),
  );
  const vaults = mask && new Vaults(scanner, mask, rest.shadow);
  return {
    policy: { scanner, options, vaults, moderator: moderator || undefined, userTurn },
    allowUnscanned,
    options: checked,
  };
}
