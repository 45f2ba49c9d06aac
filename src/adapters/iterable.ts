import { wrongArgument } from '../core/errors.js';
import { drive, type Stage } from '../core/stage.js';
import { GatedStage } from '../exchange/gated-stage.js';
import { brokeOff, isAbort } from '../exchange/http.js';
import {
  aroundGate,
  MODERATOR_FIELD,
  ModerationStage,
  type ModeratorOption,
  USER_TURN_FIELD,
  type UserTurnOption,
} from '../exchange/moderation.js';
import { forResponse, NER_FIELD, type NerOption, openStage, startNames } from '../exchange/names.js';
import { checkScanner, withoutReportOptions, withProtections } from '../exchange/options.js';
import { Audit } from '../exchange/report/audit.js';
import { REPORT_FIELDS, type ReportOptions } from '../exchange/report/report.js';
import { supervised } from '../exchange/report/stage.js';
import { checkOptions } from '../options/index.js';
import type { Scanner } from '../scanner.js';
import { STREAM_FIELDS, type StreamOptions } from '../stream/settings.js';
import type { TextStream } from '../stream/text-stream.js';
import { checkVault, VAULT_FIELD, type VaultOption } from '../vault/vault.js';

type Strings = AsyncIterable<string> | Iterable<string>;
type IterableOptions = StreamOptions &
  VaultOption &
  NerOption &
  ModeratorOption &
  UserTurnOption &
  ReportOptions;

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
  const fields = {
    ...STREAM_FIELDS,
    ...VAULT_FIELD,
    ...NER_FIELD,
    ...MODERATOR_FIELD,
    ...USER_TURN_FIELD,
    ...REPORT_FIELDS,
  };
  const checked = withProtections(scanner, checkOptions<IterableOptions>(fields, options));
  const { ner, moderator, userTurn, ...rest } = withoutReportOptions(checked);
  const names = forResponse(startNames(ner), checkVault(rest.vault));
  const audit = Audit.start(scanner, checked);
  const own = audit?.scanner ?? scanner;
  const open = (settings: typeof rest): Stage<string> =>
    openStage(own, names, (reader) => toStage(reader.text(settings)));
  const gated = (moderation: ModerationStage): Stage<string> => {
    const { redacting, restoring } = aroundGate(rest);
    return new GatedStage({
      redacting: open(redacting),
      openGate: (output) => moderation.openTextGate(output),
      restoring: restoring && toStage(own.text(restoring)),
    });
  };
  const stage = moderator
    ? gated(new ModerationStage(moderator, userTurn, (audit ?? checked).requestId, {}))
    : open(rest);
  return drive(supervised(stage, audit, checked.shadow), audit ? auditing(source, audit) : source);
}
