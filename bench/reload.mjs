// The proxy's command under SIGHUP. Each reload compiles other recognizers, and every output is checked.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { printTable } from './measure.mjs';
import { answerOf, frame } from './proxy-load.mjs';

const ROUNDS = 4;
const RELOADS = 20;
const STREAMS_PER_RELOAD = 25;
/** Runs inside the proxy. Native state is freed a turn after its collection. */
const PROBE = `process.on('message', async () => {
  for (let pass = 0; pass < 4; pass++) await new Promise((done) => setTimeout(done, 50, gc()));
  process.send(process.memoryUsage());
});
process.channel.unref();`;

export async function reloadRows() {
  const waiting = [];
  const upstream = createServer((request, response) => {
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .write(frame(`${request.url} is ana@nor`));
    waiting.push(response);
  });
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  const folder = mkdtempSync(join(tmpdir(), 'commit-horizon-'));
  const [config, file] = [join(folder, 'config.json'), join(folder, 'audit.jsonl')];
  let policy = 0;
  const writeConfig = () => {
    const settings = {
      recognizers: [{ entity: 'TICKET', patterns: [`TK${policy}-\\d{6}`] }],
      operators: { EMAIL_ADDRESS: { type: 'replace', value: `policy ${policy}` } },
      proxy: { port: 0, upstream: `http://127.0.0.1:${upstream.address().port}`, audit: { file } },
    };
    writeFileSync(config, JSON.stringify(settings));
  };
  writeConfig();
  const proxy = fork(
    fileURLToPath(new URL('../dist/cli/main.js', import.meta.url)),
    ['proxy', '--config', config],
    {
      execArgv: ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(PROBE)}`],
      silent: true,
    },
  );
  const url = String(await once(proxy.stdout, 'data'))
    .trim()
    .split(' ')
    .at(-1);
  const log = createInterface(proxy.stderr);
  // It first says what is on.
  await once(log, 'line');
  const memory = async () => {
    proxy.send('memory');
    const [{ heapUsed, external, rss }] = await once(proxy, 'message');
    return { live: (heapUsed + external) / 2 ** 20, rss: rss / 2 ** 20 };
  };

  const start = await memory();
  const rows = [{ after: 'the start', 'heap and native MiB': start.live, 'RSS MiB': start.rss }];
  for (let round = 1; round <= ROUNDS; round++) {
    const checks = [];
    const reloadMs = [];
    for (let reload = 0; reload < RELOADS; reload++) {
      for (let stream = 0; stream < STREAMS_PER_RELOAD; stream++) {
        const path = `/client-${checks.length}`;
        const expected = `${path} is policy ${policy}.`;
        const [response] = await once(
          get(url + path, { agent: false, signal: AbortSignal.timeout(60_000) }),
          'response',
        );
        checks.push(text(response).then((output) => assert.equal(answerOf(output), expected)));
      }
      policy++;
      writeConfig();
      const signalled = performance.now();
      proxy.kill('SIGHUP');
      assert.match(String(await once(log, 'line')), /Reloaded$/);
      reloadMs.push(performance.now() - signalled);
    }
    const busy = await memory();
    for (const response of waiting.splice(0)) response.end(`${frame('vale.com.')}data: [DONE]\n\n`);
    await Promise.all(checks);
    await sleep(200);
    const { live, rss } = await memory();
    assert.equal(readFileSync(file, 'utf8').split('\n').length - 1, round * checks.length);
    rows.push({
      after: `round ${round}`,
      'heap and native MiB': live,
      'RSS MiB': rss,
      'over round 1': `${(live / (rows[1]?.['heap and native MiB'] ?? live)).toFixed(2)}×`,
      'RSS with all open': busy.rss,
      'median reload ms': reloadMs.sort((a, b) => a - b)[RELOADS / 2],
    });
  }
  proxy.kill();
  await once(proxy, 'exit');
  upstream.close();
  rmSync(folder, { recursive: true });
  printTable(`Rounds of ${RELOADS * STREAMS_PER_RELOAD} open streams and ${RELOADS} reloads`, rows);
}
