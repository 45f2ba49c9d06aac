import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it, vi } from 'vitest';
import { failure, folderOf, found, onnxModel, open, startHub, tinyModel } from './support-local.js';

const DIST = join(__dirname, '../../dist');
const slowModel = () => folderOf(onnxModel({ products: 10 }));
/** So many windows of the slow model that a test which waited for them would time out. */
const ENDLESS = 'the '.repeat(500_000);

async function openWithWorker(model) {
  const [[worker], ner] = await Promise.all([once(process, 'worker'), open({ model })]);
  return { worker, ner };
}

describe('calls', () => {
  it('are answered each with its own findings', async () => {
    const ner = await open({ model: folderOf(tinyModel()), threads: 2 });
    const answers = await Promise.all([ner.find(['Ada', 'in Paris']), ner.find([]), ner.find(['the'])]);
    expect(answers).toMatchObject([[[{ start: 0, end: 3 }], [{ start: 3, end: 8 }]], [], [[]]]);
    await expect(ner.find('Ada' as never)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  });

  it('are rejected on abort, and cost no more work', async () => {
    const { worker, ner } = await openWithWorker(slowModel());
    const sent = vi.spyOn(worker, 'postMessage');
    const abort = new AbortController();
    const calls = [ner.find([ENDLESS], abort.signal), ner.find(['Jean'], abort.signal)];
    const next = found(ner, 'Ada');
    abort.abort();
    calls.push(ner.find(['Paris'], abort.signal));
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(failure(/aborted/))));
    expect(await next).toEqual(['PERSON:Ada']);
    expect(sent).toHaveBeenCalledTimes(2);
  });

  it('are rejected when the worker dies, and the next one starts another', async () => {
    const { worker, ner } = await openWithWorker(folderOf(tinyModel()));
    worker.terminate();
    const calls = [ner.find(['Ada']), ner.find(['Jean'])];
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(failure(/thread stopped/))));
    expect(await found(ner, 'Ada')).toEqual(['PERSON:Ada']);
  });

  it('fail without their text when the model does, and the model goes on', async () => {
    const files = tinyModel();
    const ner = await open({ model: folderOf({ ...files, 'vocab.txt': `${files['vocab.txt']}\nGrace` }) });
    const error = await ner.find(['Grace']).catch((thrown) => thrown);
    expect(error).toMatchObject(failure(/failed with Error. Check that its vocabulary .* weights.$/));
    expect(error.stack).not.toContain('Grace');
    expect(await found(ner, 'Ada')).toEqual(['PERSON:Ada']);
  });

  it('are rejected by close, which leaves other models working', async () => {
    const model = slowModel();
    const [first, second] = await Promise.all([open({ model }), open({ model })]);
    const calls = [first.find([ENDLESS]), first.find(['Ada'])];
    const closing = first.close();
    calls.push(first.find(['Ada']));
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(failure(/is closed/))));
    await closing;
    expect(await found(second, 'Ada')).toEqual(['PERSON:Ada']);
    await second.close();
    expect(await found(await open({ model }), 'Ada')).toEqual(['PERSON:Ada']);
  });
});

describe('the process', () => {
  /** Runs `body` in a new process. `busy()` resolves while the worker is inside the runtime. */
  async function run(body, { dist = DIST, model = slowModel() } = {}) {
    const program = `
      const { localNer } = await import(${JSON.stringify(join(dist, 'ner/local/index.js'))});
      const load = () => localNer(${JSON.stringify({ model, cacheDir: folderOf() })});
      const busy = async (ner) => {
        ner.find(['the '.repeat(20000)]).catch(() => {});
        await new Promise((resolve) => setTimeout(resolve, 300));
      };
      ${body}`;
    const {
      code = 0,
      signal,
      stdout,
      stderr,
    } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      timeout: 60_000,
      env: { ...process.env, NODE_PATH: '', ORT_DISABLE_TELEMETRY: '' },
    }).catch((thrown) => thrown);
    return { ended: signal ?? code, stdout, stderr };
  }

  it('ends by itself with an idle model, with telemetry off and no runtime on its main thread', async () => {
    const body = `
      const [[{ entity }]] = await (await load()).find(['Ada']);
      const loaded = Object.keys((await import('node:module')).default._cache);
      console.log(entity, process.env.ORT_DISABLE_TELEMETRY, loaded.some((path) => path.includes('onnxruntime')));`;
    expect(await run(body)).toEqual({ ended: 0, stdout: 'PERSON 1 false\n', stderr: '' });
  });

  it.each([
    ['exit during a run', 'await busy(await load()); process.exit(7);'],
    ['exit during two runs', 'await busy(await load()); await busy(await load()); process.exit(7);'],
    ['exit during a load', 'load(); setTimeout(() => process.exit(7), 120);'],
    ['exit while closing', 'const ner = await load(); await busy(ner); ner.close(); process.exit(7);'],
    [
      'close during a run',
      'const ner = await load(); await busy(ner); await ner.close(); process.exitCode = 7;',
    ],
    ['a load after a close', 'await (await load()).close(); await busy(await load()); process.exit(7);'],
  ])('ends cleanly on %s', async (_, body) => {
    expect(await run(body)).toEqual({ ended: 7, stdout: '', stderr: '' });
  });

  it('is told how to install the runtime, before any download', async () => {
    const hub = await startHub(tinyModel());
    const dist = join(folderOf(), 'dist');
    cpSync(DIST, dist, { recursive: true });
    const { stdout } = await run('await load().catch((error) => console.log(error.message));', {
      dist,
      model: 'some-owner/tiny',
    });
    expect(stdout).toContain('npm install onnxruntime-node');
    expect(hub.requests).toEqual([]);
  });
});
