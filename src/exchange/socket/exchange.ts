// An exchange on a socket: one response, with all that the client has sent, and the server has said aside, since the
// last one began. In shadow mode it gets copies.

import { asOwnError, type CommitHorizonError } from '../../core/errors.js';
import { type Stage, Watching } from '../../core/stage.js';
import { wholeMessages } from '../../formats/codecs/codec.js';
import type { Format } from '../../formats/table.js';
import type { JsonNode } from '../../json/node.js';
import { Share } from '../budget.js';
import { Exchange, type JsonRequest } from '../exchange.js';
import type { RequestHead } from '../http.js';
import { UNKNOWN_IN_HTTP } from '../options.js';
import type { Policy } from '../policy.js';
import { Redaction, type ResponseSettings } from '../redaction.js';
import { RequestStep } from '../request.js';
import type { SocketState } from './shared.js';

const settingsFor = (table: Format | undefined): ResponseSettings => ({
  table,
  codec: wholeMessages,
  unknown: UNKNOWN_IN_HTTP.default,
});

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

  /** For the opening request: resolves once that is masked, which in shadow mode is after it has gone out. */
  async opened(): Promise<void> {
    await this.shadow?.masked();
  }

  /** One at a time. Gives the masked JSON, or undefined if that goes as it came. Throws if it is refused. */
  async forwardMessage({ read, format, history }: JsonRequest, goesOn: boolean): Promise<Buffer | undefined> {
    const { policy, scanner, reporter, socket } = this;
    const [names, share, release] = [policy.openNames(), new Share(), this.state.holdReport()];
    const { signal } = this.head;
    const request = new RequestStep({
      policy,
      scanner,
      reporter,
      names,
      share,
      socket,
      goesOn,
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
  ): Stage<Uint8Array> {
    this.state.answered({ 'x-request-id': name });
    this.userTurn = this.socket.userTurn;
    const redaction = this.redactionWith(settingsFor(table));
    return redaction.stream(this.state.closing(sink), { tellsFailures: true, onUnknown });
  }

  /** For messages that are not the model's, and so are not moderated. */
  aside(sink: Stage<Uint8Array>, table: Format | undefined): Stage<Uint8Array> {
    const release = this.state.holdReport();
    const redaction = new Redaction({
      ...this.contextWith(settingsFor(table)),
      names: this.policy.openNames(),
      moderation: undefined,
      reporter: undefined,
      onStop: (error) => this.stop(error, 'response'),
    });
    return redaction.stream(new Watching(sink, release, release));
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
}
