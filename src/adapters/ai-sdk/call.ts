// One call to a model, as an exchange.

import { CommitHorizonError } from '../../core/errors.js';
import { through } from '../../core/outlet.js';
import type { Stage } from '../../core/stage.js';
import { Exchange } from '../../exchange/exchange.js';
import { inLowerCase } from '../../exchange/http.js';
import type { Policy } from '../../exchange/policy.js';
import type { ResponseSettings } from '../../exchange/redaction.js';
import { aiSdkModel, aiSdkPrompt } from '../../formats/ai-sdk.js';
import { asObject } from '../../formats/table.js';
import { toReadableStream } from '../readable-stream.js';
import { blockedResult, type Generated, GeneratedLines } from './generated.js';
import { historyOfCall } from './history.js';
import { type Part, PartStage } from './parts.js';
import { toPlain, withChanges } from './plain.js';

type Headers = Record<string, string | undefined>;

export interface CallParameters {
  prompt: unknown;
  tools?: unknown;
  responseFormat?: unknown;
  stopSequences?: unknown;
  abortSignal?: { readonly aborted: boolean } | undefined;
  providerOptions?: Record<string, unknown> | undefined;
  headers?: Headers | undefined;
}

/** With `mask`, the model is called here, with other parameters. */
export interface ModelCall {
  params?: CallParameters;
  model?: { provider: string; doGenerate(params: never): unknown; doStream(params: never): unknown };
}

const SETTINGS: ResponseSettings = { table: aiSdkModel, keepAliveMs: 0 };

const isName = (value: unknown): value is string => typeof value === 'string' && value !== '';

export class Call {
  private readonly exchange: Exchange;
  private readonly provider: string;
  /** The options that name history which the provider keeps. */
  private readonly openai: Record<string, unknown>;

  constructor(
    policy: Policy,
    private readonly given: ModelCall,
  ) {
    const { headers = {}, abortSignal, providerOptions } = given.params ?? {};
    this.exchange = new Exchange(policy, {
      headers: inLowerCase(headers),
      signal: abortSignal as AbortSignal,
    });
    this.provider = given.model?.provider ?? '';
    this.openai = asObject(providerOptions?.openai ?? providerOptions?.azure);
  }

  async send<Result>(
    unchanged: () => PromiseLike<Result>,
    method: 'doGenerate' | 'doStream',
  ): Promise<Result> {
    const changed = await this.changedParameters();
    try {
      const result = await (changed ? this.given.model![method](changed as never) : unchanged());
      const { response } = result as { response?: Pick<CallParameters, 'headers'> };
      await this.exchange.answered(inLowerCase(response?.headers ?? {}));
      return result as Result;
    } catch (thrown) {
      throw await this.failed(thrown);
    }
  }

  async generated(result: Generated): Promise<Generated> {
    await this.noteId(result.response?.id);
    const lines = new GeneratedLines(result);
    try {
      const redacted = await this.exchange.frames(lines, SETTINGS);
      return redacted ? lines.read(redacted) : result;
    } catch (thrown) {
      if (thrown instanceof CommitHorizonError && thrown.code === 'BLOCKED') return blockedResult(result);
      throw thrown;
    }
  }

  streamed(source: ReadableStream<Part>): ReadableStream<Part> {
    const reader = source.getReader();
    const build = (sink: Stage<Part>): Stage<Part> =>
      new PartStage(sink, (next) => this.exchange.stream(next, SETTINGS));
    const cancel = (reason: unknown): void => void reader.cancel(reason).catch(() => {});
    return toReadableStream(through(() => this.parts(reader), build, cancel));
  }

  /** Undefined if they go as they came. Throws if the call is refused. */
  private async changedParameters(): Promise<CallParameters | undefined> {
    const { params } = this.given;
    const { prompt, tools, responseFormat, stopSequences, providerOptions } = params ?? {};
    const given = { prompt, tools, responseFormat, stopSequences, providerOptions };
    let plain: unknown;
    const json = await this.exchange.forwardJson({
      read() {
        plain = toPlain(given);
        return Buffer.from(JSON.stringify(plain));
      },
      format: aiSdkPrompt,
      history: historyOfCall(prompt, this.openai),
    });
    const headers = this.changedHeaders(params?.headers ?? {});
    if (json === undefined && headers === undefined) return undefined;
    const edited = json && (withChanges(given, plain, JSON.parse(json.toString())) as object);
    return { ...params!, ...(headers && { headers }), ...edited };
  }

  /** Undefined if they go as they came. Their names keep their letter case. */
  private changedHeaders(given: Headers): Headers | undefined {
    const kept = this.exchange.withoutScope(given);
    const masked = this.exchange.maskedHeaders as Headers;
    if (Object.keys(masked).length === 0) return kept;
    return Object.fromEntries(
      Object.entries(kept ?? given).map(([name, value]) => [name, masked[name.toLowerCase()] ?? value]),
    );
  }

  private async *parts(reader: ReadableStreamDefaultReader<Part>): AsyncGenerator<Part> {
    const fail = async (thrown: unknown): Promise<never> => {
      throw await this.failed(thrown);
    };
    for (;;) {
      const { done, value } = await reader.read().catch(fail);
      if (done) return;
      if (value.type === 'response-metadata') await this.noteId(value.id);
      yield value;
    }
  }

  private async noteId(id: unknown): Promise<void> {
    const isKept = isName(id) && (this.provider.endsWith('responses') || id.startsWith('resp'));
    if (isKept && this.openai.store !== false) await this.exchange.keptAs(id);
  }

  /** The error for the caller. A provider's quotes its response, as in `responseBody`. */
  private async failed(thrown: unknown): Promise<unknown> {
    const plain = toPlain(thrown);
    const json: string | undefined = JSON.stringify(plain);
    const redacted = await this.exchange.threw(thrown, json, SETTINGS);
    if (redacted instanceof Error) return redacted;
    return redacted === json ? thrown : withChanges(thrown, plain, JSON.parse(redacted!));
  }
}
