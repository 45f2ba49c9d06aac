import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { CommitHorizonError, describeThrown } from '../../core/errors.js';
import type { Finding } from '../../detect/types.js';
import { nerFailed } from './failure.js';
import { Gate } from './gate.js';
import type { Reply, Request, Settings, WorkerData } from './messages.js';
import type { LocalNerProgress } from './options.js';

interface Call {
  texts: readonly string[];
  resolve(findings: Finding[][]): void;
  reject(error: CommitHorizonError): void;
}

/** The same file from src/ and from dist/: a worker cannot run TypeScript. */
const WORKER = join(__dirname, '../../../dist/ner/local/worker.js');

const gates = new Set<Gate>();
function shutGates(): void {
  for (const gate of gates) gate.shut();
}

const aborted = (): CommitHorizonError => nerFailed('the call was aborted.');
const closed = (): CommitHorizonError => nerFailed('the model is closed. Call localNer again for a new one.');

/** The main thread's side of the worker. Calls wait here, where an abort can still take them back. */
export class ModelThread {
  /** What the model has labels for, once it has answered. */
  entities: readonly string[] | undefined = undefined;
  private live?: { worker: Worker; gate: Gate };
  private readonly waiting = new Set<Call>();
  /** The call that the worker has. It stays here after an abort, until the worker replies. */
  private running?: Call;
  private closing?: Promise<void>;

  constructor(
    private readonly settings: Settings,
    private readonly onProgress: (progress: LocalNerProgress) => void,
  ) {}

  find(texts: readonly string[], signal?: AbortSignal): Promise<Finding[][]> {
    if (this.closing) return Promise.reject(closed());
    if (signal?.aborted) return Promise.reject(aborted());
    let abort: () => void;
    return new Promise<Finding[][]>((resolve, reject) => {
      const call = { texts, resolve, reject };
      abort = () => this.drop(call, aborted());
      signal?.addEventListener('abort', abort);
      this.waiting.add(call);
      this.sendNext();
    }).finally(() => signal?.removeEventListener('abort', abort));
  }

  /** The worker is asked to leave, never terminated: see `Gate`. */
  close(): Promise<void> {
    this.closing ??= new Promise((resolve) => {
      for (const call of this.waiting) this.drop(call, closed());
      if (this.running) this.drop(this.running, closed());
      if (!this.live) return resolve();
      this.live.worker.once('exit', () => resolve()).ref();
      this.live.worker.postMessage('close' satisfies Request);
    });
    return this.closing;
  }

  private drop(call: Call, error: CommitHorizonError): void {
    this.waiting.delete(call);
    if (call === this.running && this.live) this.live.gate.isCancelled = true;
    call.reject(error);
  }

  private sendNext(): void {
    if (this.running || this.closing) return;
    const [call] = this.waiting;
    if (!call) {
      this.live?.worker.unref();
      return;
    }
    this.waiting.delete(call);
    try {
      this.live ??= this.start();
    } catch (thrown) {
      call.reject(nerFailed(`cannot start a thread (${describeThrown(thrown)}). Allow worker threads.`));
      this.sendNext();
      return;
    }
    this.running = call;
    this.live.gate.isCancelled = false;
    this.live.worker.ref();
    this.live.worker.postMessage(call.texts satisfies Request);
  }

  private finish(outcome: Finding[][] | CommitHorizonError): void {
    if (Array.isArray(outcome)) this.running?.resolve(outcome);
    else this.running?.reject(outcome);
    this.running = undefined;
    this.sendNext();
  }

  private start(): { worker: Worker; gate: Gate } {
    // The runtime reads the process's own environment, which a worker cannot change.
    process.env.ORT_DISABLE_TELEMETRY = '1';
    const gate = new Gate();
    const workerData: WorkerData = { settings: this.settings, flags: gate.flags };
    // Some of the parent's flags, such as --input-type, would stop a worker from starting.
    const worker = new Worker(WORKER, { workerData, execArgv: [] });
    if (gates.size === 0) process.on('exit', shutGates);
    gates.add(gate);

    let cause = 'it exited';
    worker.on('error', (thrown: NodeJS.ErrnoException) => {
      cause = thrown?.code ?? describeThrown(thrown);
    });
    worker.on('message', (reply: Reply) => {
      if ('entities' in reply) this.entities = reply.entities;
      if ('progress' in reply) this.onProgress(reply.progress);
      else if ('findings' in reply) this.finish(reply.findings);
      else if ('error' in reply) this.finish(new CommitHorizonError(reply.error.code, reply.error.message));
    });
    worker.on('exit', () => {
      gates.delete(gate);
      if (gates.size === 0) process.off('exit', shutGates);
      this.live = undefined;
      const error = nerFailed(`the model's thread stopped (${cause}). The next call starts it again.`);
      for (const call of this.waiting) this.drop(call, error);
      this.finish(error);
    });
    return { worker, gate };
  }
}
