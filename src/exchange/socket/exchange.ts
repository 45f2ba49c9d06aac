// An exchange on a socket: one response, with all that the client has sent, and the server has said aside, since the
// last one began. In shadow mode it gets copies.

import { asOwnError, type CommitHorizonError } from '../../core/errors.js';
import { type Stage, Watching } from '../../core/stage.js';
import type { Work } from '../../core/work.js';
import type { NameSource } from '../../detect/names.js';
import { wholeMessages } from '../../formats/codecs/codec.js';
import type { Format } from '../../formats/table.js';
import type { JsonNode } from '../../json/node.js';
import type { NamesOptions } from '../../ner/exchange.js';
import type { Vault } from '../../vault/vault.js';
import { Share } from '../budget.js';
import { Exchange, type JsonRequest } from '../exchange.js';
import type { RequestHead } from '../http.js';
import { UNKNOWN_IN_HTTP } from '../options.js';
import type { Policy } from '../policy.js';
import { Redaction, type RedactionContext, type ResponseSettings } from '../redaction.js';
import { RequestStep } from '../request.js';
import type { RequestContext } from '../request-context.js';
import type { SocketState } from './shared.js';

const settingsFor = (table: Format | undefined): ResponseSettings => ({
  table,
  codec: wholeMessages,
  unknown: UNKNOWN_IN_HTTP.default,
});

interface Message extends Pick<RequestContext, 'goesOn' | 'root'>, Pick<NamesOptions, 'readText'> {}

/** The way of one stream's messages. */
export interface Scanning {
  stage: Stage<Uint8Array>;
  redaction: Redaction;
}

export class SocketExchange extends Exchange {
  constructor(
    policy: Policy,
    head: RequestHead,
    private readonly socket: SocketState,
  ) {
    super(policy, { ...head, socket });
  }

  /** Why it has stopped. */
  get error(): CommitHorizonError | undefined {
    return this.state.error;
  }

  get isBlank(): boolean {
    return this.reporter?.isBlank ?? true;
  }

  get endOfAnswer(): string | undefined {
    return this.redaction?.endOfAnswer;
  }

  /** Only with `mask`. It reports to this exchange until another asks for it. */
  get socketVault(): Vault {
    const { policy, scanner, head } = this;
    return this.socket.vaultFor(scanner, () => policy.vaults!.vaultFor(scanner, head.headers ?? {})).vault;
  }

  /** Undefined without a model. */
  askModel<Result>(work: (names: NameSource) => Work<Result>): Promise<Result> | undefined {
    return this.socket.openNames(this.policy)?.whole(work, this.scanner.observer);
  }

  /** For the opening request: resolves once that is masked, which in shadow mode is after it has gone out. */
  async opened(): Promise<void> {
    await this.shadow?.masked();
  }

  /** One at a time. Gives the masked JSON, or undefined if that goes as it came. Throws if it is refused. */
  async forwardMessage(
    { read, format, history }: JsonRequest,
    { goesOn, root, readText }: Message,
  ): Promise<Buffer | undefined> {
    const { policy, scanner, reporter, socket } = this;
    const [names, share, release] = [
      socket.openNames(policy, readText),
      new Share(),
      this.state.holdReport(),
    ];
    const { signal } = this.head;
    const request = new RequestStep({
      policy,
      scanner,
      reporter,
      names,
      share,
      socket,
      goesOn,
      root,
      signal,
      headers: {},
    });
    try {
      const masked = await (policy.vaults
        ? request.maskJson(read(), format, history)
        : request.passJson(read, format));
      socket.userTurn = (await this.userTurnOf(request, names)) ?? socket.userTurn;
      this.request = request;
      return masked;
    } finally {
      share.close();
      release();
    }
  }

  /** A piece of the user's sound or video has gone on. */
  countMedia(): void {
    this.scanner.observer?.audioFrame();
  }

  countUnscanned(): void {
    this.reporter?.count('unscannedBodies');
  }

  /** Undefined if there is nothing to wait for. The message must not leave before the provider's history is saved. */
  saveUnderNameIn(root: JsonNode): Promise<void> | undefined {
    return this.request.latest?.saveUnderNameIn?.(root);
  }

  /** For the messages of its response, which the provider may have a `name` for. */
  response(
    sink: Stage<Uint8Array>,
    table: Format | undefined,
    name: string | undefined,
    onUnknown?: () => void,
  ): Scanning {
    this.state.answered({ 'x-request-id': name });
    this.userTurn = this.socket.userTurn;
    const redaction = this.redactionWith(settingsFor(table));
    return {
      stage: redaction.stream(this.state.closing(sink), { tellsFailures: true, onUnknown }),
      redaction,
    };
  }

  /** For messages that are not the model's, and so are not moderated. */
  aside(sink: Stage<Uint8Array>, table: Format | undefined): Scanning {
    const release = this.state.holdReport();
    const redaction = new Redaction({
      ...this.contextWith(settingsFor(table)),
      moderation: undefined,
      reporter: undefined,
      onStop: (error) => this.stop(error, 'response'),
    });
    return { stage: redaction.stream(new Watching(sink, release, release)), redaction };
  }

  /** Returns it as one of our errors. */
  stop(thrown: unknown, direction: 'request' | 'response'): CommitHorizonError {
    const error = asOwnError(thrown);
    if (this.reporter) this.reporter.direction = direction;
    this.state.stop(error);
    return error;
  }

  /** For one that gets no response. */
  finish(state: 'ended' | 'aborted'): void {
    this.state.finish(state);
  }

  protected override contextWith(settings: ResponseSettings | undefined): RedactionContext {
    return { ...super.contextWith(settings), names: this.socket.openNames(this.policy) };
  }
}
