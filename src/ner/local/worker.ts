// The worker thread's entry. Nothing imports it.
import { parentPort, workerData } from 'node:worker_threads';
import { CommitHorizonError, describeThrown } from '../../core/errors.js';
import { MODEL_ENTITIES } from '../../detect/names.js';
import type { Finding } from '../../detect/types.js';
import { nerFailed } from './failure.js';
import { findIn } from './finder.js';
import { Gate } from './gate.js';
import { type LoadedModel, loadModel } from './load.js';
import type { Reply, Request, WorkerData } from './messages.js';
import type { Reporter } from './store.js';

const REPORT_EVERY_MS = 100;

const { settings, flags } = workerData as WorkerData;
const gate = new Gate(flags);
const send = (reply: Reply): void => parentPort!.postMessage(reply);
let model: LoadedModel | undefined;

const report: Reporter = (step, file) => {
  let nextAt = 0;
  return (done, total) => {
    if (done !== total && performance.now() < nextAt) return;
    nextAt = performance.now() + REPORT_EVERY_MS;
    send({ progress: { model: settings.model, step, file, done, total } });
  };
};

function failure(thrown: unknown): CommitHorizonError {
  if (thrown instanceof CommitHorizonError) return thrown;
  // Loading sees no text, so its messages are safe to pass on. Those of a run are not.
  return nerFailed(
    model
      ? `${settings.model} failed with ${describeThrown(thrown)}. Check that its vocabulary and config.json belong to its weights.`
      : `cannot load ${settings.model}: ${(thrown as Error).message}. Check its files, and that ${settings.cacheDir} is writable and has room.`,
  );
}

async function serve(request: Request): Promise<void> {
  if (request === 'close') {
    await model?.release();
    // This ends the thread only.
    process.exit();
  }
  try {
    model ??= await loadModel(settings, gate, report);
    const findings: Finding[][] = [];
    for (const text of request) findings.push(await findIn(text, model, settings.minScore));
    send({ findings, entities: MODEL_ENTITIES.filter((entity) => model!.labels.includes(entity)) });
  } catch (thrown) {
    const { code, message } = failure(thrown);
    send({ error: { code, message } });
  }
}

// 'close' can arrive during a call, and must wait for it.
let served = Promise.resolve();
parentPort!.on('message', (request: Request) => {
  served = served.then(() => serve(request));
});
