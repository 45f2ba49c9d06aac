import type { OptionsFor } from '../../exchange/options.js';
import { Policy } from '../../exchange/policy.js';
import type { Scanner } from '../../scanner.js';
import { Call, type ModelCall } from './call.js';
import type { Generated } from './generated.js';
import type { Part } from './parts.js';

export interface MiddlewareOptions extends OptionsFor<'createAiSdkMiddleware'> {}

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
  const policy = Policy.of('createAiSdkMiddleware', scanner, options);
  return {
    specificationVersion: 'v3',
    async wrapGenerate(given) {
      const call = new Call(policy, given);
      const result = await call.send(given.doGenerate, 'doGenerate');
      return (await call.generated(result as Generated)) as typeof result;
    },
    async wrapStream(given) {
      const call = new Call(policy, given);
      const result = await call.send(given.doStream, 'doStream');
      return { ...result, stream: call.streamed(result.stream as ReadableStream<Part>) };
    },
  };
}
