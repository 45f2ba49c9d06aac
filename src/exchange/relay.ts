import { performance } from 'node:perf_hooks';
import type { CommitHorizonError } from '../core/errors.js';
import type { Stage } from '../core/stage.js';
import type { Scanner } from '../scanner.js';
import type { WireStream } from '../wire/index.js';
import { DEFAULT_KEEP_ALIVE_MS } from '../wire/options.js';
import { GatedStage } from './gated-stage.js';
import { AFTER_GATE, aroundGate, ModerationStage, USER_TURN_FIELD } from './moderation.js';
import { forResponse, openStage, startNames } from './names.js';
import { type AdapterOptions, checkAdapter, wireArguments } from './options.js';
import { Audit } from './report/audit.js';
import { supervised } from './report/stage.js';

/** A wire stream as the byte adapters use it: at most one chunk out for each chunk in, and keep-alives. */
export class Relay implements Stage<Uint8Array> {
  readonly wire: WireStream;
  private readonly keepAliveMs: number;
  /** When the client last got bytes, in milliseconds. Its read timeout runs from then. */
  private silentSince = performance.now();

  constructor(
    scanner: Scanner,
    private readonly options: AdapterOptions,
    /** A gate listens to the frames. It gets an empty chunk for each of upstream's, and sends the keep-alives. */
    private readonly isGated = false,
    audit?: Audit | undefined,
    private onUnknown?: (() => void) | undefined,
  ) {
    this.wire = scanner.wire(...wireArguments(options));
    audit?.follow(this.wire, isGated);
    this.keepAliveMs = (options.keepAliveMs ?? DEFAULT_KEEP_ALIVE_MS) || Infinity;
  }

  get error(): CommitHorizonError | undefined {
    return this.wire.error;
  }

  get hasToldClient(): boolean {
    return this.wire.hasToldClient;
  }

  push(chunk: Uint8Array): Uint8Array[] {
    const frames = this.wire.push(chunk);
    if (this.isGated) return this.send([new Uint8Array(0)]);
    return this.send(frames.length > 0 ? frames : this.keepAliveIfDue());
  }

  end(): Uint8Array[] {
    return this.send(this.wire.end());
  }

  fail(message: string): Uint8Array[] {
    return this.send(this.wire.fail(message));
  }

  abort(): void {
    this.wire.abort();
  }

  /** Driven by upstream's chunks and not by a timer, so a dead upstream still looks dead to the client. */
  private keepAliveIfDue(): Uint8Array[] {
    const isDue = performance.now() - this.silentSince >= this.keepAliveMs;
    const bytes = isDue ? this.wire.keepAlive() : undefined;
    return bytes === undefined ? [] : [bytes];
  }

  private send(frames: Uint8Array[]): Uint8Array[] {
    if (this.wire.error !== undefined) this.options.onStop?.(this.wire.error);
    if (this.onUnknown !== undefined && this.wire.stats.unknownFrames > 0) {
      this.onUnknown();
      this.onUnknown = undefined;
    }
    if (frames.length === 0) return frames;
    this.silentSince = performance.now();
    // Also a copy: frames may alias a chunk that its writer reuses.
    return [Buffer.concat(frames)];
  }
}

export const scoutRelay = (scanner: Scanner, options: AdapterOptions): Relay =>
  new Relay(scanner, { ...options, onStop: undefined });

/** The stage of a transform, which is one exchange. */
export function createRelay(scanner: Scanner, given: AdapterOptions | undefined): Stage<Uint8Array> {
  const checked = checkAdapter(scanner, given, USER_TURN_FIELD);
  const { moderator, userTurn, shadow } = checked;
  const audit = Audit.start(scanner, checked);
  const own = audit?.scanner ?? scanner;
  let relay!: Relay;
  const open = (options: AdapterOptions): Stage<Uint8Array> =>
    openStage(own, forResponse(startNames(options.ner), options.vault), (reader, isScout) => {
      if (isScout) return scoutRelay(reader, options);
      relay = new Relay(reader, options, Boolean(moderator), audit);
      return relay;
    });
  if (!moderator) return supervised(open(checked), audit, shadow);
  const moderation = new ModerationStage(moderator, userTurn, (audit ?? checked).requestId, checked);
  const { redacting, restoring } = aroundGate(checked);
  const stage = new GatedStage({
    redacting: open(redacting),
    openGate: (output) => moderation.openGate(relay.wire, scanner.formats, output),
    restoring: restoring && new Relay(own, { ...restoring, ...AFTER_GATE }),
    onStop: checked.onStop,
  });
  return supervised(stage, audit, shadow);
}
