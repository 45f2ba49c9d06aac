import { asOwnError, CommitHorizonError } from '../../core/errors.js';
import type { Stage } from '../../core/stage.js';
import { GatedStage } from '../../exchange/gated-stage.js';
import { brokeOff, inLowerCase, isAbort } from '../../exchange/http.js';
import type { MaskOptions } from '../../exchange/mask/options.js';
import type { Vaults } from '../../exchange/mask/vaults.js';
import { AFTER_GATE, aroundGate, ModerationStage } from '../../exchange/moderation.js';
import { forResponse, openStage, readWhole, startNames } from '../../exchange/names.js';
import { type AdapterOptions, withoutReportOptions } from '../../exchange/options.js';
import { Audit } from '../../exchange/report/audit.js';
import type { ReportOptions } from '../../exchange/report/report.js';
import { supervised } from '../../exchange/report/stage.js';
import { afterHeadStart } from '../../exchange/shadow-copy.js';
import { readUserTurn } from '../../exchange/user-turn.js';
import { aiSdkModel, aiSdkPrompt } from '../../formats/ai-sdk.js';
import type { NamesExchange } from '../../ner/exchange.js';
import type { Scanner } from '../../scanner.js';
import type { Session } from '../../stream/session.js';
import type { StreamOptions } from '../../stream/settings.js';
import type { Vault } from '../../vault/vault.js';
import type { WireOptions } from '../../wire/options.js';
import { toTransformStream } from '../web-transform.js';
import { type CallParameters, type MaskedCall, maskCall, withoutScope } from './masking.js';
import { type Part, PartRedactor } from './parts.js';
import { toPlain } from './plain.js';
import {
  blockedResult,
  framesOf,
  type Generated,
  redactedError,
  redactGenerated,
  watchParts,
} from './results.js';

export interface MiddlewareOptions
  extends StreamOptions,
    ReportOptions,
    Pick<AdapterOptions, 'thinking' | 'tools' | 'splitFrames' | 'onStop' | 'ner' | 'moderator'> {
  /** Masks each prompt, and restores its answer. */
  mask?: MaskOptions;
}

/** With `mask`, the model is called here, with other parameters. */
export interface ModelCall {
  params?: CallParameters;
  model?: { provider: string; doGenerate(params: never): unknown; doStream(params: never): unknown };
}

/** Their thinking is signed, and a stream shows that only at its end. */
const SIGNING_PROVIDERS = /anthropic|bedrock/;

interface Redaction {
  session: Session;
  redactor: PartRedactor;
}

/** One call to a model. */
export class Call {
  private readonly audit: Audit | undefined;
  /** It reports to the audit. */
  private readonly scanner: Scanner;
  private masked: MaskedCall | undefined = undefined;
  private names: NamesExchange | undefined;
  /** Undefined in shadow mode if the prompt would have been refused. */
  private response: Redaction | undefined = undefined;
  private moderation: ModerationStage | undefined = undefined;
  private isStream = false;

  constructor(
    private readonly plainScanner: Scanner,
    private readonly options: MiddlewareOptions,
    private readonly given: ModelCall,
  ) {
    this.audit = Audit.start(plainScanner, options, { headers: inLowerCase(given.params?.headers ?? {}) });
    this.scanner = this.audit?.scanner ?? plainScanner;
    this.names = startNames(options.ner);
  }

  async send<Result>(
    unchanged: () => PromiseLike<Result>,
    method: 'doGenerate' | 'doStream',
    vaults: Vaults | undefined,
  ): Promise<Result> {
    const { params, model } = this.given;
    const { shadow } = this.options;
    const send = async (changed: CallParameters | undefined): Promise<Result> =>
      (changed ? model![method](changed as never) : unchanged()) as Result;
    const passing = shadow && vaults ? send(withoutScope(params!, vaults)) : undefined;
    if (passing) await afterHeadStart(passing);
    this.isStream = method === 'doStream';
    if (vaults === undefined || (await this.mask(vaults))) this.open();
    try {
      const [result, userTurn] = await Promise.all([passing ?? send(this.masked?.params), this.userTurn()]);
      const { response } = result as { response?: Pick<CallParameters, 'headers'> };
      this.audit?.replied(undefined, inLowerCase(response?.headers ?? {}));
      this.moderation = this.moderationWith(userTurn);
      return result;
    } catch (thrown) {
      throw await this.failed(thrown);
    }
  }

  async generated(result: Generated): Promise<Generated> {
    const checked = this.checked(result);
    // A dry run keeps no one waiting for a scorer.
    return this.options.shadow && this.moderation ? result : checked;
  }

  streamed(source: ReadableStream<Part>): ReadableStream<Part> {
    if (this.response === undefined) return source;
    const parts = watchParts(source, this.masked?.onResponse, (thrown) => this.failed(thrown));
    const stage = openStage(
      this.scanner,
      this.names,
      (scanner, isScout) => this.redactionFor(scanner, isScout).redactor,
    );
    return parts.pipeThrough(
      toTransformStream(supervised(this.gated(stage), this.audit, this.options.shadow)),
    );
  }

  private async checked(result: Generated): Promise<Generated> {
    const { audit } = this;
    if (this.response === undefined) return result;
    try {
      const redacted = await this.moderated(
        await this.readWhole(({ redactor, session }) => redactGenerated(redactor, session, result)),
      );
      await this.masked?.onResponse(redacted.response?.id);
      return this.options.shadow ? result : redacted;
    } catch (thrown) {
      audit?.stopped(asOwnError(thrown));
      if (this.options.shadow) return result;
      throw thrown;
    } finally {
      audit?.finish('ended');
    }
  }

  private async userTurn(): Promise<string | undefined> {
    const { masked } = this;
    if (!this.options.moderator || this.response === undefined) return undefined;
    const prompt = JSON.stringify(toPlain({ prompt: (masked ?? this.given).params?.prompt }));
    // A masked prompt has no names left.
    return readUserTurn(this.plainScanner, masked ? undefined : this.names, prompt, aiSdkPrompt);
  }

  private moderationWith(userTurn: string | undefined): ModerationStage | undefined {
    const { options, masked, audit } = this;
    if (!options.moderator) return undefined;
    const settings = { thinking: options.thinking, keepAliveMs: 0, vault: masked?.vault };
    return new ModerationStage(options.moderator, userTurn, (audit ?? options).requestId, settings);
  }

  private gated(redacting: Stage<Part>): Stage<Part> {
    const { moderation, scanner } = this;
    if (moderation === undefined) return redacting;
    const { redactor } = this.response!;
    return new GatedStage({
      redacting,
      openGate: (output) =>
        redactor.gated((lines) => moderation.openGate(redactor.wire, scanner.formats, lines), output),
      restoring: this.restoring()?.redactor,
      onStop: (error) => this.stop(error),
    });
  }

  private async moderated(result: Generated): Promise<Generated> {
    if (this.moderation === undefined || this.response!.redactor.error !== undefined) return result;
    try {
      await this.moderation.checkFrames(framesOf(result, { thinking: this.options.thinking }));
    } catch (thrown) {
      const error = asOwnError(thrown);
      this.stop(error);
      if (error.code !== 'BLOCKED') throw error;
      return blockedResult(result);
    }
    const restoring = this.restoring();
    return restoring ? redactGenerated(restoring.redactor, restoring.session, result) : result;
  }

  /** False if shadow mode goes on with a prompt that would have been refused. */
  private async mask(vaults: Vaults): Promise<boolean> {
    const { audit, given } = this;
    if (audit) audit.direction = 'request';
    try {
      this.masked = await maskCall(vaults, given.params!, given.model!.provider, {
        audit,
        names: this.names,
      });
      return true;
    } catch (thrown) {
      const hasLeft = given.params!.abortSignal?.aborted && !(thrown instanceof CommitHorizonError);
      if (!hasLeft) this.stop(thrown as CommitHorizonError);
      audit?.finish(hasLeft ? 'aborted' : 'ended');
      if (this.options.shadow) return false;
      throw thrown;
    }
  }

  private open(): void {
    if (this.audit) Object.assign(this.audit, { direction: 'response', format: aiSdkModel.name });
    this.names = forResponse(this.names, this.masked?.vault);
    this.response = this.redactionFor(this.scanner.withNames(this.names?.source), false);
  }

  private readWhole<Result>(work: (redaction: Redaction) => Result): Promise<Result> {
    return readWhole(this.scanner, this.names, (scanner, source) =>
      work(this.redactionFor(scanner, source?.isScout)),
    );
  }

  /** The response has one, and each scout its own. */
  private redactionFor(scanner: Scanner, isScout = false): Redaction {
    if (!isScout && this.response !== undefined) return this.response;
    const options = { vault: this.masked?.vault };
    const { vault } = this.options.moderator ? aroundGate(options).redacting : options;
    return this.openRedaction(scanner, vault, isScout);
  }

  /** What follows moderation, if there is a vault. */
  private restoring(): Redaction | undefined {
    const { restoring } = aroundGate({ vault: this.masked?.vault });
    return restoring && this.openRedaction(this.scanner, restoring.vault, false, AFTER_GATE);
  }

  private openRedaction(
    scanner: Scanner,
    vault: Vault | undefined,
    isScout: boolean,
    own?: WireOptions,
  ): Redaction {
    const { masked, isStream } = this;
    const {
      thinking,
      tools,
      splitFrames,
      onStop: _onStop,
      mask: _mask,
      ner: _ner,
      moderator: _moderator,
      ...rest
    } = withoutReportOptions(this.options);
    const isSigned = masked && SIGNING_PROVIDERS.test(this.given.model!.provider);
    const wireOptions = {
      thinking: thinking ?? (isSigned ? 'keep' : 'redact'),
      tools,
      splitFrames: splitFrames && isStream,
      ...own,
    } as const;
    const session = scanner.openSession({ ...rest, vault });
    return {
      session,
      redactor: new PartRedactor(session, wireOptions, isScout ? undefined : (error) => this.stop(error)),
    };
  }

  private stop(error: CommitHorizonError): void {
    this.audit?.stopped(asOwnError(error));
    if (!this.options.shadow) this.options.onStop?.(error);
  }

  /** Returns the error for the caller. A provider's quotes its response, and ours has no scanned text. */
  private async failed(thrown: unknown): Promise<unknown> {
    const { audit } = this;
    const session = this.response?.session;
    const isScanned = session?.state === 'open' && !(thrown instanceof CommitHorizonError);
    const error = isScanned
      ? await this.readWhole((each) => redactedError(each.session, thrown))
      : (session?.error ?? thrown);
    if (!isAbort(thrown) && !this.given.params?.abortSignal?.aborted) audit?.stopped(brokeOff(error));
    session?.abort();
    audit?.finish('aborted');
    return this.options.shadow ? thrown : error;
  }
}
