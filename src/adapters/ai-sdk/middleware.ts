import { MASK_OPTIONS } from '../../exchange/mask/options.js';
import { Vaults } from '../../exchange/mask/vaults.js';
import { MODERATOR_FIELD } from '../../exchange/moderation.js';
import { NER_FIELD } from '../../exchange/names.js';
import { checkScanner, withProtections } from '../../exchange/options.js';
import { REPORT_FIELDS } from '../../exchange/report/report.js';
import { checkOptions } from '../../options/index.js';
import type { Scanner } from '../../scanner.js';
import { STREAM_FIELDS } from '../../stream/settings.js';
import { RELAY_FIELDS } from '../../wire/options.js';
import { Call, type MiddlewareOptions, type ModelCall } from './call.js';
import type { Part } from './parts.js';
import type { Generated } from './results.js';

export type { MiddlewareOptions };

/** Fits the AI SDK's `LanguageModelMiddleware`, without needing its types. */
export interface AiSdkMiddleware {
  readonly specificationVersion: 'v3';
  wrapGenerate<Result extends { content: unknown[] }>(
    call: ModelCall & {
      doGenerate(): PromiseLike<Result>;
    },
  ): Promise<Result>;
  wrapStream<Result extends { stream: unknown }>(
    call: ModelCall & { doStream(): PromiseLike<Result> },
  ): Promise<Result>;
}

/** Middleware for `wrapLanguageModel` of the Vercel AI SDK, versions 6 and 7. */
export function createAiSdkMiddleware(scanner: Scanner, options?: MiddlewareOptions): AiSdkMiddleware {
  checkScanner(scanner);
  const own = checkOptions<MiddlewareOptions>(
    {
      ...STREAM_FIELDS,
      ...REPORT_FIELDS,
      ...NER_FIELD,
      ...MODERATOR_FIELD,
      thinking: RELAY_FIELDS.thinking,
      tools: RELAY_FIELDS.tools,
      splitFrames: RELAY_FIELDS.splitFrames,
      onStop: { kind: 'function' },
      mask: MASK_OPTIONS,
    },
    options,
  );
  const checked = withProtections(scanner, own);
  const vaults = checked.mask && new Vaults(scanner, checked.mask, checked.shadow);
  return {
    specificationVersion: 'v3',
    async wrapGenerate(given) {
      const call = new Call(scanner, checked, given);
      const result = await call.send(given.doGenerate, 'doGenerate', vaults);
      return (await call.generated(result as Generated)) as typeof result;
    },
    async wrapStream(given) {
      const call = new Call(scanner, checked, given);
      const result = await call.send(given.doStream, 'doStream', vaults);
      return { ...result, stream: call.streamed(result.stream as ReadableStream<Part>) };
    },
  };
}
