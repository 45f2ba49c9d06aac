// The option `moderator`. It is imported as a type only, so that redaction alone loads none of its code.

import { randomUUID } from 'node:crypto';
import { CommitHorizonError } from '../core/errors.js';
import { type FieldsOf, TEXT } from '../core/shape.js';
import type { Formats } from '../formats/index.js';
import type { Moderator } from '../moderation/moderator.js';
import type { FrameSource, GateOutput, Redaction, WireModerationOptions } from '../moderation/wire/gate.js';
import type { Scanner } from '../scanner.js';
import type { VaultOption } from '../vault/vault.js';
import type { WireStream } from '../wire/index.js';
import type { RelaySettings } from '../wire/options.js';
import { configuredFor, INSTANCE_OR_OFF } from './configured.js';
import type { HeaderMap } from './http.js';

export interface ModeratorOption {
  /**
   * From `createModerator` in commit-horizon/moderation. It judges the redacted text. Default: that of the
   * `moderation` section of the scanner's config, which `false` switches off.
   */
  moderator?: Moderator | false | undefined;
}

export interface UserTurnOption {
  /** Context for the moderator's scorers, passed to them as it is. */
  userTurn?: string | undefined;
}

export const MODERATOR_FIELD: FieldsOf<ModeratorOption> = { moderator: INSTANCE_OR_OFF };
export const USER_TURN_FIELD: FieldsOf<UserTurnOption> = { userTurn: TEXT };

const REQUEST_ID = /^[\w.:-]{1,128}$/;

/** The moderator that an adapter is to use. */
export function moderatorOf(
  scanner: Scanner,
  { moderator, shadow = false }: ModeratorOption & { shadow?: boolean },
): Moderator | undefined {
  if (moderator === false) return undefined;
  if (moderator === undefined) return configuredFor(scanner).moderator?.(shadow);
  if (typeof moderator.checkBody === 'function') return moderator;
  throw new CommitHorizonError('INVALID_OPTION', 'Option moderator must be the result of createModerator().');
}

/** The options of the stages before and after a gate. Scorers must see placeholders, so the second restores them. */
export function aroundGate<Options extends VaultOption>(
  options: Options,
): { redacting: Options; restoring: Options | undefined } {
  const { vault } = options;
  return {
    redacting: vault ? { ...options, vault: vault.forStage('redact') } : options,
    restoring: vault && { ...options, vault: vault.forStage('restore') },
  };
}

/** For the stage that restores: what it reads has been held and split already. */
export const AFTER_GATE = { tools: 'stream', splitFrames: false } as const;

/** The second stage of one response. It reads what redaction has released. */
export class ModerationStage {
  /** The given id if it is usable. If not, `headers` gives the client ours, to match an incident by. */
  readonly headers: HeaderMap;
  private readonly options: WireModerationOptions;
  /** A vault has redaction pass signed thinking without reading it, though the client gets it. */
  private readonly missesThinking: boolean;

  constructor(
    private readonly moderator: Moderator,
    userTurn: string | undefined,
    givenId: string | undefined,
    { format, incremental, thinking, unknown, keepAliveMs, vault }: RelaySettings & VaultOption,
  ) {
    const requestId = givenId !== undefined && REQUEST_ID.test(givenId) ? givenId : randomUUID();
    this.headers = requestId === givenId ? {} : { 'x-request-id': requestId };
    this.options = { format, incremental, thinking, unknown, keepAliveMs, userTurn, requestId };
    this.missesThinking = vault !== undefined && thinking !== 'keep';
  }

  stream(
    wire: WireStream,
    formats: Formats,
    pace: AsyncIterable<Uint8Array>,
    onStop: WireModerationOptions['onStop'],
  ) {
    return this.moderator.gate(pace, { ...this.options, onStop }, this.redaction(wire, formats));
  }

  openGate(wire: WireStream, formats: Formats, output: GateOutput<Uint8Array>) {
    return this.moderator.openGate(this.options, output, this.redaction(wire, formats));
  }

  openTextGate(output: GateOutput<string>) {
    return this.moderator.openTextGate(this.options, output);
  }

  checkBody(body: Uint8Array, formats: Formats): Promise<void> {
    return this.moderator.judgeBody(body, this.options, formats);
  }

  checkFrames(read: FrameSource): Promise<void> {
    return this.moderator.judgeFrames(this.options, read);
  }

  private redaction(wire: WireStream, formats: Formats): Redaction {
    return { wire, rereadWith: this.missesThinking ? formats : undefined };
  }
}
