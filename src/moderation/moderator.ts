import { wrongArgument } from '../core/errors.js';
import { through } from '../core/outlet.js';
import { type Fields, TEXT, WORDS } from '../core/shape.js';
import { bothReady, type Input, type Stage, type Stop } from '../core/stage.js';
import { BUILT_IN_FORMATS, type Formats } from '../formats/index.js';
import type { Format } from '../formats/table.js';
import { checkOptions } from '../options/index.js';
import { type Clock, realClock } from '../services/clock.js';
import { RELAY_FIELDS } from '../wire/options.js';
import { checkBytes } from '../wire/stream.js';
import type { ModerationEvent } from './reducer.js';
import { EventStream, type ModeratedStream, type ModerationOptions } from './review/event-stream.js';
import { type ModerationStats, Monitor, observerProblem } from './review/monitor.js';
import { Panel, ROLES } from './review/panel.js';
import { POLICY, PolicyRules } from './review/policy.js';
import type { Engine, ReviewContext } from './review/review.js';
import {
  MODERATOR_FIELDS,
  type ModeratorOptions,
  refuse,
  settingsOf,
  settingsProblem,
} from './review/settings.js';
import {
  checkBody,
  checkFrames,
  type GatedStream,
  WireGate,
  type WireModerationOptions,
} from './wire/gate.js';
import { TextGate } from './wire/text-gate.js';

type Tokens = AsyncIterable<string> | Iterable<string>;

const CONTEXT_FIELDS: Fields = { userTurn: TEXT, requestId: WORDS };
const STREAM_FIELDS: Fields = { ...CONTEXT_FIELDS, policy: POLICY };
const WIRE_FIELDS: Fields = { ...CONTEXT_FIELDS, ...RELAY_FIELDS, onStop: { kind: 'function' } };

const isIterable = (value: unknown): boolean =>
  typeof value === 'object' && value !== null && (Symbol.asyncIterator in value || Symbol.iterator in value);

function checkModeratorOptions(given: ModeratorOptions): void {
  const options = checkOptions<ModeratorOptions>(MODERATOR_FIELDS, given);
  for (const role of ROLES) {
    const scorer = options[role];
    if (scorer === undefined && role !== 'scorer') continue;
    if (typeof scorer?.score === 'function' && typeof scorer.name === 'string') continue;
    refuse({ path: [role], message: 'must be a scorer: an object with a name and a score function.' });
  }
  refuse(settingsProblem(options) ?? observerProblem(options.observer));
}

/** Scorers and a policy. Make one and share it: the windows of all its streams are scored together. */
export class Moderator {
  /** @internal */
  readonly engine: Engine;

  /** @internal */
  constructor(options: ModeratorOptions, clock: Clock) {
    checkModeratorOptions(options);
    this.engine = {
      settings: settingsOf(options),
      rules: new PolicyRules(options.policy),
      panel: new Panel(options, clock),
      monitor: new Monitor(options.observer, options.onIncident),
      clock,
    };
  }

  /** Counts over all its streams. */
  get stats(): Readonly<ModerationStats> {
    return this.engine.monitor.stats;
  }

  /** A stream that is pushed tokens, and calls `onEvent`. Its last event is always one `final`. */
  stream(onEvent: (event: ModerationEvent) => void, options?: ModerationOptions): ModeratedStream {
    if (typeof onEvent !== 'function') throw wrongArgument('onEvent', 'a function', onEvent);
    return new EventStream(this.engine, checkOptions(STREAM_FIELDS, options), onEvent);
  }

  /**
   * The events for a source of tokens. A function is given the signal that cancels generation. If the
   * source throws, so does the result, after its `final`.
   */
  events(
    source: Tokens | ((signal: AbortSignal) => Tokens | Promise<Tokens>),
    options?: ModerationOptions,
  ): AsyncIterableIterator<ModerationEvent> {
    if (typeof source !== 'function' && !isIterable(source))
      throw wrongArgument('source', 'an iterable of tokens, or a function that returns one', source);
    let stream: ModeratedStream;
    const open = async (): Promise<Tokens> => {
      const tokens = typeof source === 'function' ? await source(stream.signal) : source;
      if (!isIterable(tokens)) throw wrongArgument("The source's result", 'an iterable of tokens', tokens);
      return tokens;
    };
    return through(open, (sink: Stage<ModerationEvent>): Stage<string> => {
      let failure: Stop | undefined;
      stream = this.stream((event) => {
        sink.push(event);
        if (event.type !== 'final') return;
        sink.end(failure ?? (event.verdict === 'pass' ? undefined : { error: stream.error, isTold: true }));
      }, options);
      return {
        push: (token) => void stream.push(token),
        ready: () => bothReady(stream.ready(), sink),
        end(stop) {
          failure = stop;
          if (stop === undefined) stream.end();
          else stream.abort();
        },
        abort: () => stream.abort(),
      };
    });
  }

  /** Gates a provider's streamed bytes. A block or a failure ends them in the provider's own way. */
  wire(
    chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    options?: WireModerationOptions,
  ): AsyncIterableIterator<Uint8Array> {
    if (!isIterable(chunks) || chunks instanceof Uint8Array)
      throw wrongArgument('chunks', 'an iterable of Uint8Arrays', chunks);
    const checked = checkOptions<WireModerationOptions>(WIRE_FIELDS, options);
    return through(
      (): Input<Uint8Array> => chunks,
      (sink) => this.openGate(checked, sink),
    );
  }

  /** @internal */
  openGate(options: WireModerationOptions, next: Stage<Uint8Array>, gated?: GatedStream): Stage<Uint8Array> {
    return new WireGate(this.engine, options, next, gated);
  }

  /** @internal */
  openTextGate(context: ReviewContext, next: Stage<string>): Stage<string> {
    return new TextGate(this.engine, context, next);
  }

  /** The final check of a response that was not streamed. Rejects with BLOCKED, or with the failure. */
  checkBody(body: Uint8Array, options?: WireModerationOptions): Promise<void> {
    checkBytes('body', body);
    return this.judgeBody(body, checkOptions<WireModerationOptions>(WIRE_FIELDS, options), BUILT_IN_FORMATS);
  }

  /** @internal */
  judgeBody(body: Uint8Array, options: WireModerationOptions, formats: Formats): Promise<void> {
    return checkBody(this.engine, body, options, formats);
  }

  /** @internal The final check of a whole response that is not bytes. */
  judgeFrames(frames: readonly Uint8Array[], options: WireModerationOptions, format: Format): Promise<void> {
    return checkFrames(this.engine, frames, options, format);
  }
}

export function createModerator(options: ModeratorOptions): Moderator {
  return new Moderator(options, realClock);
}
