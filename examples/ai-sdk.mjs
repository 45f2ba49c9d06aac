// node examples/ai-sdk.mjs
import { simulateReadableStream, streamText, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { createAiSdkMiddleware, createScanner } from 'commit-horizon';
import { DELTAS } from './fake-provider.mjs';

// In your code this is a provider's model, such as openai('gpt-4.1-mini').
const chunks = [
  { type: 'text-start', id: '0' },
  ...DELTAS.map((delta) => ({ type: 'text-delta', id: '0', delta })),
  { type: 'text-end', id: '0' },
  { type: 'finish', finishReason: { unified: 'stop' }, usage: { inputTokens: {}, outputTokens: {} } },
];
const providerModel = new MockLanguageModelV3({
  doStream: { stream: simulateReadableStream({ chunks, chunkDelayInMs: 20 }) },
});

const model = wrapLanguageModel({ model: providerModel, middleware: createAiSdkMiddleware(createScanner()) });

for await (const text of streamText({ model, prompt: 'Which card is on file?' }).textStream) {
  process.stdout.write(text);
}
console.log();
