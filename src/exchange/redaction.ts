// What happens to the content of one response: [the model's look-ahead?, redact, moderate?, restore?].

import { asOwnError, type CommitHorizonError } from '../core/errors.js';
import { DISCARD, type Stage } from '../core/stage.js';
import { asWork, atOnce, inSlices, type Work } from '../core/work.js';
import type { Codec } from '../formats/codecs/codec.js';
import type { WireFormat } from '../formats/index.js';
import type { Format } from '../formats/table.js';
import type { Moderator } from '../moderation/moderator.js';
import type { WireModerationOptions } from '../moderation/wire/gate.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import { LARGE_BYTES } from '../stream/media.js';
import type { Session } from '../stream/session.js';
import type { StreamOptions } from '../stream/settings.js';
import { TextStage } from '../stream/stage.js';
import type { ResponseMemory } from '../vault/memory/response-memory.js';
import type { Vault } from '../vault/vault.js';
import { redactingBody } from '../wire/body.js';
import {
  DEFAULT_KEEP_ALIVE_MS,
  type Reading,
  type RelaySettings,
  type ReplyOption,
  readingOf,
} from '../wire/options.js';
import { WireStage } from '../wire/stage.js';
import { createWireStream, type WireStream } from '../wire/stream.js';
import type { Reporter } from './report/reporter.js';
import { Saving } from './saving.js';

export interface ResponseSettings extends RelaySettings, ReplyOption {
  /** In place of `format`, for frames that no provider sends. */
  table?: Format | undefined;
  /** For a transport that gives the framing. */
  codec?: Codec;
}

/** What an exchange lends its response. */
export interface RedactionContext {
  scanner: Scanner;
  stream: StreamOptions;
  settings: ResponseSettings;
  vault: Vault | undefined;
  /** Set if the response may come back in a request. */
  memory: ResponseMemory | undefined;
  names: NamesExchange | undefined;
  moderation: { moderator: Moderator; requestId: string; userTurn: string | undefined } | undefined;
  reporter: Reporter | undefined;
  onStop(error: CommitHorizonError): void;
}

/** A whole response as frames. `last` is scanned after them and not moderated, since it repeats them. */
export interface WholeFrames {
  frames: readonly Uint8Array[];
  last(isClean: boolean): Uint8Array;
}

export interface RedactedFrames {
  frames: Uint8Array[];
  isClean: boolean;
}

const UNSPLIT = { splitFrames: false } as const;
/** What the stage that restores reads has been held and split already. */
const AFTER_GATE = { ...UNSPLIT, tools: 'stream' } as const;

/** Throws what stops the stream. */
function readAll(wire: WireStream, chunks: Iterable<Uint8Array>): Uint8Array[] {
  const frames: Uint8Array[] = [];
  for (const chunk of chunks) if (wire.error === undefined) frames.push(...wire.push(chunk));
  if (wire.error === undefined) frames.push(...wire.end());
  if (wire.error !== undefined) throw wire.error;
  return frames;
}

/** Work on few bytes does not wait for its turn. */
const finish = <Result>(work: Work<Result>, bytes: number): Result | Promise<Result> =>
  bytes > LARGE_BYTES ? inSlices(work) : atOnce(work);

export class Redaction {
  private readonly names: NamesExchange | undefined;
  /** Scorers must see placeholders, so with a moderator a stage after it restores them. */
  private readonly vault: Vault | undefined;
  private readonly restoringVault: Vault | undefined;
  private latest: WireStream | undefined = undefined;

  constructor(private readonly context: RedactionContext) {
    const { vault, names, moderation } = context;
    this.names = vault?.readsNames === false ? undefined : names;
    this.vault = moderation ? vault?.forStage('redact') : vault;
    this.restoringVault = moderation && vault?.forStage('restore');
  }

  get format(): WireFormat | undefined {
    return this.latest?.format;
  }

  get endOfAnswer(): string | undefined {
    return this.latest?.endOfAnswer;
  }

  get awaitsRestOfValue(): boolean {
    try {
      return this.latest?.awaitsRestOfValue() ?? false;
    } catch {
      // A user's validator has thrown. Settling the text meets the same fault, and reports it.
      return false;
    }
  }

  /** For a provider's bytes. */
  stream(
    sink: Stage<Uint8Array>,
    own: { tellsFailures?: boolean; onUnknown?: (() => void) | undefined } = {},
  ): Stage<Uint8Array> {
    const { settings, moderation, reporter, onStop, memory } = this.context;
    const { keepAliveMs = DEFAULT_KEEP_ALIVE_MS } = settings;
    const wire = this.openWire(this.realScanner);
    const next = memory ? new Saving(memory, wire, () => this.reading(AFTER_GATE), sink) : sink;
    const options = { ...own, keepAliveMs, onStop };
    this.latest = wire;
    reporter?.follow(wire, moderation !== undefined);
    const restoring =
      this.restoringVault &&
      new WireStage(this.openRestoring(), next, { keepAliveMs, onStop, isInputSafe: true });
    const stage = moderation
      ? moderation.moderator.openGate(this.moderationOptions, restoring ?? next, {
          wire,
          options,
        })
      : new WireStage(wire, next, options);
    return this.behindModel(
      stage,
      (scout) => new WireStage(this.openWire(scout), DISCARD, { keepAliveMs: 0 }),
    );
  }

  text(next: Stage<string>): Stage<string> {
    const { moderation, onStop, scanner, stream } = this.context;
    const open = (reader: Scanner, vault: Vault | undefined) => reader.text({ ...stream, vault });
    const restoring =
      this.restoringVault &&
      new TextStage(open(scanner, this.restoringVault), next, { onStop, isInputSafe: true });
    const gate = moderation?.moderator.openTextGate(this.moderationOptions, restoring ?? next);
    const stage = new TextStage(open(this.realScanner, this.vault), gate ?? next, { onStop });
    return this.behindModel(stage, (scout) => new TextStage(open(scout, this.vault), DISCARD));
  }

  /** The first half for a response that was not streamed. Throws what stops it. */
  async redactBody(bytes: Uint8Array): Promise<{ body: Uint8Array; isUnknown: boolean }> {
    const { reporter } = this.context;
    const { body, error, stats, format } = await this.readWhole(
      (scanner) => redactingBody(this.openSession(scanner, this.vault), this.reading(), bytes),
      bytes.length,
    );
    if (reporter && format) reporter.format = format;
    if (error !== undefined) throw error;
    return { body, isUnknown: stats.unknownFrames > 0 };
  }

  /** The second half, for what `redactBody` gave. */
  async moderateBody(redacted: Uint8Array): Promise<Uint8Array> {
    const { moderation, scanner } = this.context;
    await moderation?.moderator.judgeBody(redacted, this.moderationOptions, scanner.formats);
    if (this.restoringVault === undefined) return redacted;
    const session = this.openSession(scanner, this.restoringVault);
    const { body, error } = await finish(
      redactingBody(session, this.reading(AFTER_GATE), redacted),
      redacted.length,
    );
    if (error !== undefined) throw error;
    return body;
  }

  /** Throws what stops the response. */
  async frames(whole: WholeFrames): Promise<RedactedFrames> {
    const { moderation, reporter, settings } = this.context;
    const redacted = await this.readWhole((scanner) =>
      asWork(() => {
        const wire = this.openWire(scanner, UNSPLIT);
        reporter?.follow(wire, true);
        function* all(): Generator<Uint8Array> {
          yield* whole.frames;
          yield whole.last(wire.stats.findings === 0);
        }
        return { frames: readAll(wire, all()), isClean: wire.stats.findings === 0 };
      }),
    );
    await moderation?.moderator.judgeFrames(
      redacted.frames.slice(0, -1),
      this.moderationOptions,
      settings.table!,
    );
    await this.save();
    return this.restoringVault
      ? { ...redacted, frames: readAll(this.openRestoring(), redacted.frames) }
      : redacted;
  }

  /** For a whole response, which must not leave until this resolves. */
  async save(): Promise<void> {
    await this.context.memory?.save();
  }

  /** The JSON of a provider's error, which may quote the response, or else our own error if that stops it. */
  async error(json: string): Promise<string | CommitHorizonError> {
    const wire = this.latest ?? this.openWire(this.realScanner);
    this.context.reporter?.follow(wire, true);
    const redact = (stream: WireStream): string | CommitHorizonError => {
      try {
        return stream.redactQuote(json);
      } catch (thrown) {
        return asOwnError(thrown);
      } finally {
        if (stream !== this.latest) stream.abort();
      }
    };
    return this.readWhole((scanner, isScout) =>
      asWork(() => redact(isScout ? this.openWire(scanner) : wire)),
    );
  }

  /** With a model, `work` runs for scouts first. */
  private async readWhole<Result>(
    work: (scanner: Scanner, isScout: boolean) => Work<Result>,
    bytes = 0,
  ): Promise<Result> {
    const scanner = this.context.scanner.withJournal(this.context.memory);
    if (this.names === undefined) return finish(work(scanner, false), bytes);
    return this.names.unordered(
      (source) => work(scanner.withNames(source), source.isScout),
      scanner.observer,
    );
  }

  private behindModel<Chunk extends string | Uint8Array>(
    stage: Stage<Chunk>,
    openScout: (scanner: Scanner) => Stage<Chunk>,
  ): Stage<Chunk> {
    const { names } = this;
    const { scanner } = this.context;
    return names?.lookahead(openScout(scanner.withNames(names.scout)), stage, scanner.observer) ?? stage;
  }

  private get realScanner(): Scanner {
    return this.context.scanner.withJournal(this.context.memory).withNames(this.names?.source);
  }

  private get moderationOptions(): WireModerationOptions {
    const { format, incremental, thinking, unknown, keepAliveMs } = this.context.settings;
    const { userTurn, requestId } = this.context.moderation!;
    return { format, incremental, thinking, unknown, keepAliveMs, userTurn, requestId };
  }

  private reading(own?: RelaySettings): Reading {
    const { settings, scanner } = this.context;
    const reading = readingOf(scanner.formats, settings.format ?? 'auto', { ...settings, ...own });
    return { ...reading, format: settings.table ?? reading.format, codec: settings.codec };
  }

  private openSession(scanner: Scanner, vault: Vault | undefined): Session {
    return scanner.openSession({ ...this.context.stream, vault });
  }

  private openWire(scanner: Scanner, own?: RelaySettings): WireStream {
    return createWireStream(this.openSession(scanner, this.vault), this.reading(own));
  }

  private openRestoring(): WireStream {
    return createWireStream(
      this.openSession(this.context.scanner, this.restoringVault),
      this.reading(AFTER_GATE),
    );
  }
}
