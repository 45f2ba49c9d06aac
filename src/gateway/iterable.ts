import { wrongArgument } from '../errors.js';
import type { Scanner } from '../scanner.js';
import type { TextStream } from '../stream/text-stream.js';
import type { StreamOptions } from '../stream/types.js';
import { checkScanner } from './options.js';

type Strings = AsyncIterable<string> | Iterable<string>;

async function* redact(text: TextStream, source: Strings): AsyncGenerator<string, void, undefined> {
  try {
    for await (const delta of source) {
      const safe = text.push(delta);
      if (safe !== '') yield safe;
      if (text.error !== undefined) throw text.error;
    }
    const rest = text.end();
    if (rest !== '') yield rest;
    if (text.error !== undefined) throw text.error;
  } finally {
    text.abort();
  }
}

/** Redacts the deltas of one text. After a block or a failure it yields what was safe, then throws. */
export function redactIterable(
  scanner: Scanner,
  source: Strings,
  options?: StreamOptions,
): AsyncGenerator<string, void, undefined> {
  checkScanner(scanner);
  if (!(Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source))) {
    throw wrongArgument('source', 'an iterable of strings', source);
  }
  return redact(scanner.text(options), source);
}
