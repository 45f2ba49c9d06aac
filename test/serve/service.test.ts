import { once } from 'node:events';
import { request } from 'node:http';
import { request as secureRequest } from 'node:https';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { bufferedBytes, setProcessLimits } from '../../src/exchange/budget.js';
import { cli, startServerCommand } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import { auditLines, scratchPath } from '../support/adapters.js';
import { certificateFor, hasOpenssl } from '../support/certificate.js';
import { eventually, JSON_TYPE, send } from '../support/upstream.js';
import { SSN } from '../support/wire.js';
import { serve } from './support.js';

const save = scratchFiles();
const type = (name) => ({ 'content-type': name });

describe('/redact', () => {
  it.each([
    ['text/plain', `SSN ${SSN}\n`, 'SSN <US_SSN>\n', 'text/plain; charset=utf-8'],
    ['text/html', `<b>${SSN}</b>`, '<b><US_SSN></b>', 'text/plain; charset=utf-8'],
    ['application/json', `"${SSN}"`, '"<US_SSN>"', 'application/json'],
    [
      'application/vnd.api+json',
      '{ "password": "Tr4vel9Kite",\r\n "id": 12345678901234567890123, "é": 1.0 }',
      '{ "password": "<PASSWORD>",\r\n "id": 12345678901234567890123, "é": 1.0 }',
      'application/json',
    ],
    [
      'application/x-www-form-urlencoded',
      '{"ssn":{"value":412557301}}',
      '{"ssn":{"value":"<US_SSN>"}}',
      'text/plain; charset=utf-8',
    ],
    [
      'application/x-ndjson',
      '{"ssn":1}\n\n[412557301]\n',
      '{"ssn":1}\n\n[412557301]\n',
      'application/x-ndjson',
    ],
  ])('gives %s back with only its findings changed', async (name, body, text, answerType) => {
    expect(await (await serve()).raw('/redact', body, type(name))).toMatchObject({
      status: 200,
      text,
      headers: type(answerType),
    });
  });

  it('reads other encodings, and compression', async () => {
    const { raw } = await serve();
    expect(
      (await raw('/redact', Buffer.from(`é ${SSN}`, 'utf16le'), type('text/plain; charset=utf-16le'))).text,
    ).toBe('é <US_SSN>');
    expect((await raw('/redact', gzipSync(SSN), { 'content-encoding': 'gzip' })).text).toBe('<US_SSN>');
  });

  it("runs the config's operators", async () => {
    const { post } = await serve({ scanner: { operators: { US_SSN: 'block', EMAIL_ADDRESS: 'remove' } } });
    expect((await post('/redact', ['ana@norvale.com'])).body).toEqual(['']);
    expect(await post('/redact', [SSN])).toMatchObject({ status: 400, body: { code: 'BLOCKED' } });
  });
});

describe('bad input', () => {
  it.each([
    ['/analyze', `{"text": "${SSN}`, JSON_TYPE, 400, /not valid JSON/],
    ['/anonymize', SSN, JSON_TYPE, 400, /not valid JSON/],
    ['/redact', `{"text": ${SSN}}`, JSON_TYPE, 400, /not valid JSON/],
    ['/redact', `1\n${SSN}`, type('application/jsonl'), 400, /Line 2 is not valid JSON/],
    ['/analyze', `"${SSN}"`, JSON_TYPE, 400, /must be an object/],
    ['/redact', '['.repeat(200), JSON_TYPE, 413, /128 levels/],
    ['/analyze', '['.repeat(9000), JSON_TYPE, 413, /128 levels/],
    ['/redact', Buffer.from(SSN, 'utf16le'), {}, 415, /not UTF-8/],
    ['/redact', SSN, type('multipart/form-data; boundary=x'), 415, /upload/],
    ['/redact', gzipSync(Buffer.alloc(1 << 25, 'a')), { 'content-encoding': 'gzip' }, 413, /maxBufferBytes/],
    ['/redact', SSN, { 'content-length': String(17 << 20) }, 413, /maxBufferBytes/],
    [`/${SSN}`, '', {}, 404, /no such path/],
    ['/health', '', {}, 405, /takes GET/],
  ])(
    '%# at %s gets an error with its cause, its id in the log, and none of the text',
    async (path, body, headers, status, message) => {
      const { raw, log } = await serve();
      const answer = await raw(path, body, headers);
      expect([answer.status, JSON.parse(answer.text).error]).toEqual([
        status,
        expect.stringMatching(message),
      ]);
      expect(log).toEqual([expect.stringContaining(`requestId=${answer.headers['x-request-id']}]`)]);
      expect(answer.text + log).not.toContain(SSN);
      await eventually(() => expect(bufferedBytes()).toBe(0));
    },
  );

  function startUpload(url) {
    const upload = request(`${url}/redact`, { method: 'POST', agent: false }).on('error', () => {});
    upload.write('a'.repeat(100_000));
    return upload;
  }

  it('is 408 for an upload that goes silent', async () => {
    const [response] = await once(startUpload((await serve({ timeoutMs: 50 })).url), 'response');
    expect(response.statusCode).toBe(408);
  });

  it('is 503 for a body past the budget while another fills it, and 200 after', async () => {
    const { url, raw } = await serve();
    setProcessLimits({ maxTotalBufferBytes: 150_000 });
    onTestFinished(() => setProcessLimits({}));
    const upload = startUpload(url);
    await eventually(() => expect(bufferedBytes()).toBe(100_000));
    const redact = () => raw('/redact', 'a '.repeat(35_000), type('text/plain'));
    expect(await redact()).toMatchObject({
      status: 503,
      text: expect.stringContaining('maxTotalBufferBytes'),
    });
    upload.destroy();
    await eventually(() => expect(bufferedBytes()).toBe(0));
    expect((await redact()).status).toBe(200);
  });

  it('frees the budget of a client that leaves, and logs nothing', async () => {
    const { url, log } = await serve();
    const upload = startUpload(url);
    await eventually(() => expect(bufferedBytes()).toBe(100_000));
    upload.destroy();
    await eventually(async () =>
      expect((await send(`${url}/metrics`)).text).toContain('{route="/redact",status="499"} 1'),
    );
    expect([bufferedBytes(), log]).toEqual([0, []]);
  });
});

describe('the service', () => {
  it('counts and reports what it finds', async () => {
    const file = await scratchPath('audit.jsonl');
    const { url, post } = await serve({ audit: { file } });
    await post('/analyze', { text: SSN, correlation_id: 'trace-1' });
    await post('/redact', { ssn: SSN });
    await send(`${url}/health`);
    const { text } = await send(`${url}/metrics`);
    expect(text).toContain('commit_horizon_findings_total{entity="US_SSN"} 2');
    expect(text).toContain('commit_horizon_proxy_requests_total{route="/analyze",status="200"} 1');
    await eventually(() => expect(auditLines(file)).toHaveLength(2));
    expect(auditLines(file)).toMatchObject([
      {
        requestId: 'trace-1',
        path: '/analyze',
        status: 200,
        findings: [{ direction: 'request', entity: 'US_SSN' }],
      },
      { path: '/redact', state: 'ended', findings: [{ operator: 'replace', path: '$.ssn' }] },
    ]);
  });

  it.skipIf(process.platform === 'win32')(
    "runs on loopback from the proxy's config, reloads and drains",
    async () => {
      const proxy = 'proxy: { upstream: "http://127.0.0.1:9", mask: { key: { env: NO_SUCH_KEY } } }';
      const config = save(proxy);
      const { child, url, log } = await startServerCommand('serve', ['--config', config]);
      const redact = async () => (await send(`${url}/redact`, { method: 'POST', body: SSN })).text;
      expect([new URL(url).hostname, await redact()]).toEqual(['127.0.0.1', '<US_SSN>']);
      save(`${proxy}\noperators: { US_SSN: remove }`);
      child.kill('SIGHUP');
      await eventually(() => expect(log.at(-1)).toContain('Reloaded'));
      expect(await redact()).toBe('');
      child.kill('SIGTERM');
      expect((await once(child, 'exit'))[0]).toBe(0);
    },
  );

  it.skipIf(!hasOpenssl)('serves HTTPS from the TLS flags', async () => {
    const { cert, certFile, keyFile } = certificateFor('IP:127.0.0.1');
    const { url } = await startServerCommand('serve', ['--tls-cert', certFile, '--tls-key', keyFile]);
    const asked = secureRequest(`${url}/redact`, { method: 'POST', ca: cert, agent: false }).end(SSN);
    const [response] = await once(asked, 'response');
    expect((await response.toArray()).join('')).toBe('<US_SSN>');
  });

  it('does not start on half of the TLS flags', async () => {
    expect(await cli(['serve', '--tls-key', 'key.pem'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('go together'),
    });
  });
});
