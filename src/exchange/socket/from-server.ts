// The server's messages on their way to the client. Each finds the stream that it belongs to.

import { asBuffer } from '../../core/decode.js';
import { asOwnError, CommitHorizonError } from '../../core/errors.js';
import { DISCARD, type Stage, type Stop } from '../../core/stage.js';
import { atOnce } from '../../core/work.js';
import { FINISH, isMarker, latin1View, PAUSE, startsLikeJson } from '../../formats/codecs/envelope.js';
import { NOTICE } from '../../formats/sockets/notice.js';
import type { Course, Router, Silence } from '../../formats/sockets/protocol.js';
import type { JsonNode } from '../../json/node.js';
import { asMessage, type SessionContext } from './context.js';
import type { Scanning, SocketExchange } from './exchange.js';
import { Order, Track } from './order.js';

const MAX_STREAMS = 256;
/** For what no protocol has. Its key is no id of a provider's. */
const FALLBACK: Course = { is: 'response', key: '\0', table: undefined, pauseMs: 500 };
/** A stream with no last message is over after this long a pause. A moderator releases none of it before. */
const END_MS = { usual: 30_000, moderated: 1000 };
/** How much longer than its stream's pause the start of a value waits for the rest. */
const IN_VALUE_MS = 5000;

/** The messages with one key. Once it has stopped, the rest of them are dropped. */
interface Stream extends Scanning {
  course: Course;
  exchange: SocketExchange;
  track: Track;
  hasStopped: boolean;
  silence: NodeJS.Timeout | undefined;
  /** How far the silence has gone. */
  pause: 'none' | 'in value' | 'settled';
}

export interface FromServerHost {
  /** Messages have left, or a stream has ended. */
  onMoved(): void;
  /** Messages are waiting to be read. */
  isBehind(): boolean;
  /** Text streams that no format knows. */
  onUnknown?: (() => void) | undefined;
}

export class FromServer {
  readonly order: Order;
  /** Those that may get more input, by key. */
  private readonly open = new Map<string, Stream>();
  /** Those that may give more output. */
  private readonly unfinished = new Set<Stream>();
  private latest: Stream | undefined = undefined;
  private latestResponse: Stream | undefined = undefined;
  private router: Router | undefined = undefined;

  constructor(
    private readonly session: SessionContext,
    private readonly host: FromServerHost,
  ) {
    this.order = new Order(host.onMoved);
  }

  /** All that has come has left. */
  get isIdle(): boolean {
    return this.unfinished.size === 0;
  }

  get hasOpenStream(): boolean {
    return [...this.open.values()].some(({ hasStopped }) => !hasStopped);
  }

  /** Takes a message that only goes on with the text of the last, which needs no parsing. */
  offer(message: Uint8Array, isBinary: boolean): boolean {
    const { latest, order } = this;
    if (latest?.stage.offer === undefined || latest.hasStopped || isBinary !== latest.track.isBinary)
      return false;
    order.expect(latest.track);
    if (latest.stage.offer(message)) {
      if (latest.silence !== undefined) this.heardFrom(latest);
      return true;
    }
    order.retract(latest.track);
    return false;
  }

  /** The next message must wait for the result. Throws what ends the session. */
  take(message: Uint8Array, isBinary: boolean): Promise<void> | undefined {
    const { session } = this;
    const root = atOnce(session.reading(message, isBinary));
    if (root === 'binary') session.allowBinary('upstream');
    if (root === 'binary' || message.length === 0) return void this.pass(message, isBinary);
    if (root === undefined && startsLikeJson(latin1View(message)))
      throw new CommitHorizonError('MALFORMED_FRAME', "The upstream's message is broken JSON");
    this.router ??= session.protocol?.openRouter();
    const course = (root && this.router?.(root, (key) => this.open.has(key))) ?? FALLBACK;
    if (course === 'answers our cancel') return undefined;
    const silenced = course.silences && this.open.get(course.silences.key);
    if (silenced) this.silence(silenced, course.silences!.how);
    const known = course.key === undefined ? undefined : this.open.get(course.key);
    const stream = known ?? this.begin(course, root);
    const push = (): Promise<void> | undefined => this.push(stream, message, isBinary, course);
    if (known !== undefined || course.name === undefined) return push();
    session.state.noteResponse(course.name);
    const saving = stream.exchange.saveUnderNameIn(root!);
    if (saving === undefined) return push();
    return saving.catch((thrown) => this.stop(stream, asOwnError(thrown))).then(push);
  }

  /** The reason for a close as the client may get it: empty if a value blocks it, or the scan fails. */
  redactReason(reason: string): Promise<string> {
    return new Promise((resolve) => {
      let redacted = '';
      const { stage } = this.session.exchange.aside(
        {
          ...DISCARD,
          push(message) {
            redacted = JSON.parse(asBuffer(message).toString()).message;
          },
          end: (stop) => resolve(stop === undefined ? redacted : ''),
        },
        NOTICE.table,
      );
      stage.push(asMessage({ message: reason }));
      stage.end();
    });
  }

  /** No more messages come. With an `error`, each open stream ends as failed. */
  end(error: CommitHorizonError | undefined): void {
    for (const stream of [...this.open.values()]) {
      if (error !== undefined && !stream.hasStopped) this.stop(stream, error);
      this.endInput(stream);
    }
  }

  /** The client has left. */
  abort(): void {
    for (const stream of [...this.unfinished]) stream.stage.abort();
    for (const { silence } of this.open.values()) clearTimeout(silence);
    this.open.clear();
    this.unfinished.clear();
    this.order.clear();
    this.latest = undefined;
  }

  private pass(message: Uint8Array, isBinary: boolean): void {
    const track = new Track(this.session.host.toClient);
    track.isBinary = isBinary;
    this.order.put(track, message);
  }

  private begin(course: Course, first: JsonNode | undefined): Stream {
    const { session, order } = this;
    if (this.open.size >= MAX_STREAMS)
      throw new CommitHorizonError('LIMIT_EXCEEDED', `The session has more than ${MAX_STREAMS} open streams`);
    const { toClient } = session.host;
    const trailed = course.trails ? this.latestResponse : undefined;
    const track = new Track(
      trailed ? (...given) => void (trailed.hasStopped || toClient(...given)) : toClient,
    );
    const isResponse = course.is === 'response';
    const exchange = isResponse ? session.exchangeFor(course.key) : session.exchange;
    const sink: Stage<Uint8Array> = {
      push: (message) => void (isMarker(message) || order.put(track, message)),
      end: (stop) => this.finish(stream, stop, isResponse ? first : undefined),
      abort() {},
      ready: () => undefined,
    };
    const scanning = isResponse
      ? exchange.response(sink, course.table, course.name, this.host.onUnknown)
      : exchange.aside(sink, course.table);
    const stream: Stream = {
      course,
      exchange,
      track,
      ...scanning,
      hasStopped: false,
      silence: undefined,
      pause: 'none',
    };
    if (course.key !== undefined) this.open.set(course.key, stream);
    if (isResponse) this.latestResponse = stream;
    this.unfinished.add(stream);
    return stream;
  }

  private push(
    stream: Stream,
    message: Uint8Array,
    isBinary: boolean,
    { isLast, lastUnlessMs }: Course,
  ): Promise<void> | undefined {
    const { course, track, stage } = stream;
    if (!track.isOpen) return undefined;
    if (!stream.hasStopped) {
      track.isBinary = isBinary;
      this.latest = stream;
      this.order.expect(track);
      if (isLast || course.key === undefined) this.order.endInput(track);
      stage.push(message);
    }
    if (isLast || course.key === undefined) this.endInput(stream, true);
    else this.heardFrom(stream, lastUnlessMs);
    return stream.hasStopped || !track.isOpen ? undefined : stage.ready();
  }

  private heardFrom(stream: Stream, lastUnlessMs?: number): void {
    const { pauseMs } = stream.course;
    if (pauseMs !== undefined && stream.silence !== undefined && stream.pause === 'none')
      return void stream.silence.refresh();
    clearTimeout(stream.silence);
    stream.silence = undefined;
    stream.pause = 'none';
    if (pauseMs !== undefined) this.afterSilence(stream, pauseMs, () => this.silence(stream, 'short'));
    else if (lastUnlessMs !== undefined)
      this.afterSilence(stream, lastUnlessMs, () => {
        this.mark(stream, FINISH);
        this.endInput(stream, true);
      });
  }

  private afterSilence(stream: Stream, ms: number, step: () => void): void {
    clearTimeout(stream.silence);
    // A message that is still waiting here has ended the silence.
    const timer = setTimeout(() => (this.host.isBehind() ? timer.refresh() : step()), ms);
    stream.silence = timer;
  }

  /** Settles the text that it holds. A value that goes on later loses its rest, unless the silence is the last. */
  private silence(stream: Stream, how: Silence): void {
    const { moderator, wire } = this.session.policy;
    const { course, exchange } = stream;
    // More messages would not show a format, and all before them would go on waiting.
    const isRefused =
      course.table === undefined && exchange.format === undefined && (wire.unknown ?? 'scan') !== 'scan';
    if (how === 'last' || isRefused) this.endInput(stream);
    if (how === 'last' || isRefused || stream.pause === 'settled') return;
    // Only its own latest message waits so. One after that may be what the client needs to go on.
    if (how === 'short' && (stream.pause === 'in value' || stream.redaction.awaitsRestOfValue)) {
      if (stream.pause === 'none') this.afterSilence(stream, IN_VALUE_MS, () => this.silence(stream, 'long'));
      stream.pause = 'in value';
      return;
    }
    stream.pause = 'settled';
    const isModerated = moderator !== undefined && course.is === 'response';
    this.afterSilence(stream, isModerated ? END_MS.moderated : END_MS.usual, () => this.endInput(stream));
    this.mark(stream, PAUSE);
  }

  private mark(stream: Stream, marker: Uint8Array): void {
    if (!stream.hasStopped) stream.stage.push(marker);
  }

  private endInput(stream: Stream, hasEnded = false): void {
    clearTimeout(stream.silence);
    // The user's words have no last message, so none is missing.
    if (!hasEnded && stream.course.is === 'aside')
      for (const marker of [PAUSE, FINISH]) this.mark(stream, marker);
    if (this.open.get(stream.course.key!) === stream) this.open.delete(stream.course.key!);
    if (this.latest === stream) this.latest = undefined;
    this.order.endInput(stream.track);
    if (!stream.hasStopped) stream.stage.end();
  }

  private stop(stream: Stream, error: CommitHorizonError): void {
    stream.hasStopped = true;
    stream.exchange.stop(error, 'response');
    stream.stage.end({ error });
  }

  /** All of its output has come. */
  private finish(stream: Stream, stop: Stop | undefined, first: JsonNode | undefined): void {
    const { session, order } = this;
    const { course, track, exchange } = stream;
    const answer = course.is === 'response' ? exchange.endOfAnswer : undefined;
    if (answer) session.state.earlier.noteProse(answer, 'assistant');
    if (stop !== undefined) {
      const error = exchange.stop(stop.error, 'response');
      stream.hasStopped = true;
      // It gets no more input, so a model's look-ahead would keep its scout and its questions.
      queueMicrotask(() => stream.stage.abort());
      session.finishIfStopped();
      // With no last message, nothing would show where the stopped text ends and the next begins.
      if (course.is === 'response' && course.pauseMs !== undefined) session.host.fail(error);
      else if (!stop.isTold) session.tell(error, 'response', (message) => order.put(track, message), first);
      const cancel = course.is === 'response' && track.isOpen && session.protocol?.cancel?.(course.key!);
      if (cancel) session.host.toServer(asMessage(cancel), false);
    }
    this.unfinished.delete(stream);
    order.end(track);
    this.host.onMoved();
  }
}
