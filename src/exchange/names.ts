// The option `ner`. Its code is loaded only by those who have a model.

import { CommitHorizonError } from '../core/errors.js';
import type { FieldsOf } from '../core/shape.js';
import type { Stage } from '../core/stage.js';
import type { NameSource } from '../detect/names.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Ner } from '../ner/model.js';
import type { Scanner } from '../scanner.js';
import type { Vault } from '../vault/vault.js';
import { configuredFor, INSTANCE_OR_OFF } from './configured.js';

export interface NerOption {
  /**
   * A model that finds names and places, from commit-horizon/ner. Default: that of the `ner` section of the
   * scanner's config, which `false` switches off.
   */
  ner?: Ner | false | undefined;
}

export const NER_FIELD: FieldsOf<NerOption> = { ner: INSTANCE_OR_OFF };

/** The model that an adapter is to use. Checks at once, so that a mistake does not wait for the first exchange. */
export function nerOf(
  scanner: Scanner,
  { ner = configuredFor(scanner).ner?.() }: NerOption,
): Ner | undefined {
  if (!ner) return undefined;
  if (typeof ner.find !== 'function') {
    const hint =
      ner instanceof Promise ? 'It is a promise: await localNer() first.' : 'It has no method find.';
    throw new CommitHorizonError('INVALID_OPTION', `Option ner must be a model. ${hint}`);
  }
  startNames(ner);
  return ner;
}

/** For one exchange. */
export function startNames(ner: NerOption['ner']): NamesExchange | undefined {
  if (!ner) return undefined;
  const { NamesExchange } = require('../ner/exchange.js') as typeof import('../ner/exchange.js');
  return new NamesExchange(ner);
}

/** A vault may leave the model off its response. */
export const forResponse = (
  names: NamesExchange | undefined,
  vault: Vault | undefined,
): NamesExchange | undefined => (vault?.readsNames === false ? undefined : names);

/** With a model, `open` is called twice. What it makes for the scout must have no effects. */
export function openStage<Chunk, Output>(
  scanner: Scanner,
  names: NamesExchange | undefined,
  open: (scanner: Scanner, isScout: boolean) => Stage<Chunk, Output>,
): Stage<Chunk, Output> {
  return (
    names?.streamed((source) => open(scanner.withNames(source), source.isScout), scanner.observer) ??
    open(scanner, false)
  );
}

/** With a model, `work` runs twice, the first time for the scout. */
export async function readWhole<Result>(
  scanner: Scanner,
  names: NamesExchange | undefined,
  work: (scanner: Scanner, source?: NameSource) => Result,
): Promise<Result> {
  return names
    ? names.whole((source) => work(scanner.withNames(source), source), scanner.observer)
    : work(scanner);
}
