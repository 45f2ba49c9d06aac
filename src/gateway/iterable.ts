import { wrongArgument } from '../errors.js';
import { checkOptions } from '../options/index.js';
import { STREAM_FIELDS } from '../options/shapes.js';
import type { Scanner } from '../scanner.js';
import { drive, type Stage } from '../stream/stage.js';
import type { TextStream } from '../stream/text-stream.js';
import type { StreamOptions } from '../stream/types.js';
import { checkVault, VAULT_FIELD, type VaultOption } from '../vault/vault.js';
import { Audit } from './audit/audit.js';
import { REPORT_FIELDS, type ReportOptions } from './audit/report.js';
import { supervised } from './audit/stage.js';
import { brokeOff, isAbort } from './exchange.js';
import { checkNer, forResponse, NER_FIELD, type NerOption, openStage, startNames } from './names.js';
import { checkScanner, withoutReportOptions } from './options.js';

type Strings = AsyncIterable<string> | Iterable<string>;
type IterableOptions = StreamOptions & VaultOption & NerOption & ReportOptions;

const unlessEmpty = (text: string): string[] => (text === '' ? [] : [text]);

function toStage(text: TextStream): Stage<string> {
  return {
    push: (delta) => unlessEmpty(text.push(delta)),
    end: () => unlessEmpty(text.end()),
    abort: () => text.abort(),
    get error() {
      return text.error;
    },
  };
}

async function* auditing(source: Strings, audit: Audit): AsyncGenerator<string> {
  try {
    yield* source;
  } catch (thrown) {
    if (!isAbort(thrown)) audit.stopped(brokeOff(thrown));
    throw thrown;
  }
}

/** Redacts the deltas of one text. After a block or a failure it yields what was safe, then throws. */
export function redactIterable(
  scanner: Scanner,
  source: Strings,
  options?: IterableOptions,
): AsyncGenerator<string, void, undefined> {
  checkScanner(scanner);
  if (!(Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source))) {
    throw wrongArgument('source', 'an iterable of strings', source);
  }
  const checked = checkOptions<IterableOptions>(
    { ...STREAM_FIELDS, ...VAULT_FIELD, ...NER_FIELD, ...REPORT_FIELDS },
    options,
  );
  checkNer(scanner, checked);
  const { ner, ...rest } = withoutReportOptions(checked);
  const names = forResponse(startNames(ner), checkVault(rest.vault));
  const audit = Audit.start(scanner, checked);
  const stage = openStage(audit?.scanner ?? scanner, names, (reader) => toStage(reader.text(rest)));
  return drive(supervised(stage, audit, checked.shadow), audit ? auditing(source, audit) : source);
}
