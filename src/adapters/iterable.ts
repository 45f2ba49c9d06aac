import { wrongArgument } from '../core/errors.js';
import { through } from '../core/outlet.js';
import type { Stage } from '../core/stage.js';
import { Exchange } from '../exchange/exchange.js';
import type { OptionsFor } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import type { Scanner } from '../scanner.js';

async function* toGenerator(texts: AsyncIterable<string>): AsyncGenerator<string, void, undefined> {
  for await (const text of texts) yield text;
}

/** Redacts the deltas of one text. After a block or a failure it yields what was safe, then throws. */
export function redactIterable(
  scanner: Scanner,
  source: AsyncIterable<string> | Iterable<string>,
  options?: OptionsFor<'redactIterable'>,
): AsyncGenerator<string, void, undefined> {
  const policy = Policy.of('redactIterable', scanner, options);
  if (!(Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source)))
    throw wrongArgument('source', 'an iterable of strings', source);
  const build = (sink: Stage<string>): Stage<string> => new Exchange(policy).text(sink);
  return toGenerator(through(() => source, build));
}
