import { execFile } from 'node:child_process';
import dns from 'node:dns';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { alibabaModeration, teiClassifier } from '../../src/moderation/scorers/index.js';
import { presidioNer } from '../../src/ner/presidio.js';
import { folderOf } from '../ner/support-local.js';
import { certificateFor, hasOpenssl } from '../support/certificate.js';
import { ALIBABA_KEYS, API_KEY, HARM, judgeWith, startAlibaba, startTei } from '../support/services.js';
import { respond, startUpstream } from '../support/upstream.js';

beforeEach(() => {
  for (const name of ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'])
    vi.stubEnv(name, undefined).stubEnv(name.toUpperCase(), undefined);
  // Every name is this machine, so none is looked up.
  const lookup = vi
    .spyOn(dns, 'lookup')
    .mockImplementation((_, options, done = options) =>
      process.nextTick(done, null, options.all ? [{ address: '127.0.0.1', family: 4 }] : '127.0.0.1', 4),
    );
  return () => {
    lookup.mockRestore();
    vi.unstubAllEnvs();
  };
});

const byName = (url) => url.replace('127.0.0.1', 'service.invalid');
const tei = (endpoint) => judgeWith(teiClassifier({ endpoint, apiKey: API_KEY }), { retries: 0 });

async function portOf(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

describe("the environment's proxy", () => {
  it.each([
    ['a scorer', (endpoint) => tei(endpoint)('text'), '/predict'],
    ['Alibaba', (endpoint) => judgeWith(alibabaModeration({ ...ALIBABA_KEYS, endpoint }))('text'), '/'],
    [
      'Presidio',
      (endpoint) =>
        presidioNer({ url: endpoint })
          .find(['text'])
          .catch(() => {}),
      '/analyze',
    ],
  ])('carries the calls of %s', async (_, call, path) => {
    const [service, outbound] = [await startUpstream(respond('')), await startUpstream(respond('', {}, 403))];
    vi.stubEnv('HTTP_PROXY', outbound.url);
    await call(byName(service.url));
    expect(outbound.requests).toMatchObject([
      { url: byName(service.url) + path, body: expect.stringContaining('text') },
    ]);
    expect(service.requests).toEqual([]);
  });

  it('gets nothing that is for this machine, or for a host in NO_PROXY', async () => {
    const [service, outbound] = [await startTei(), await startUpstream(respond(''))];
    vi.stubEnv('HTTP_PROXY', outbound.url);
    for (const host of ['127.0.0.1', 'localhost']) await tei(service.url.replace('127.0.0.1', host))(HARM);
    vi.stubEnv('NO_PROXY', '.invalid');
    await tei(byName(service.url))(HARM);
    expect([service.requests.length, outbound.requests.length]).toEqual([3, 0]);
  });

  it('is named, without its password, if it refuses a tunnel, and cannot hold a cancelled call', async () => {
    const controller = new AbortController();
    const answers = [
      (socket) => socket.end('HTTP/1.1 407 No\r\n\r\n'),
      (socket) => {
        onTestFinished(() => void socket.destroy());
        controller.abort();
      },
    ];
    const port = await portOf(createServer().on('connect', (_, socket) => answers.shift()(socket)));
    vi.stubEnv('HTTPS_PROXY', `http://user:hidden@127.0.0.1:${port}`);
    const endpoint = `https://service.invalid:${port}`;
    expect((await tei(endpoint)('text')).message).toMatch(
      /got no reply \(The outbound proxy refused the tunnel with HTTP 407\)$/,
    );
    await expect(teiClassifier({ endpoint }).score([{ text: 'a' }], controller.signal)).rejects.toThrow(
      /got no reply$/,
    );
  });

  it.skipIf(!hasOpenssl)("tunnels the model's download, which leaves the process free to end", async () => {
    const { cert, key, certFile } = certificateFor('DNS:service.invalid');
    const hub = await portOf(createSecureServer({ cert, key }, (_, response) => response.end('weights')));
    const asked = [];
    const outbound = await portOf(
      createServer().on('connect', ({ url }, near) => {
        asked.push(url);
        const far = connect(hub, '127.0.0.1').on('error', () => {});
        near.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
        near.pipe(far).pipe(near);
      }),
    );
    const path = join(folderOf(), 'file');
    const script = `require(process.argv[1]).download({ model: 'a/b', revision: 'c', file: 'd' }, process.argv[2], () => {})`;
    const env = {
      HTTPS_PROXY: `http://127.0.0.1:${outbound}`,
      HF_ENDPOINT: `https://service.invalid:${hub}`,
      NODE_EXTRA_CA_CERTS: certFile,
    };
    await promisify(execFile)(
      process.execPath,
      ['-e', script, join(__dirname, '../../dist/ner/local/download.js'), path],
      { env },
    );
    expect([asked, readFileSync(path, 'utf8')]).toEqual([[`service.invalid:${hub}`], 'weights']);
  });
});

it("a call to Alibaba is what its SDK's own client would send", async () => {
  const { default: Client, $OpenApiUtil: models } = require('@alicloud/openapi-core');
  const { url, requests, codes } = await startAlibaba();
  const [keys, content] = [{ ...ALIBABA_KEYS, securityToken: 'token' }, "a + b's (é*) ~&"];
  await judgeWith(alibabaModeration({ ...keys, endpoint: url }))(content);
  await new Client(new models.Config({ ...keys, endpoint: new URL(url).host, protocol: 'http' })).callApi(
    new models.Params({
      action: 'TextModerationPlus',
      version: '2022-03-02',
      method: 'POST',
      pathname: '/',
      authType: 'AK',
      style: 'RPC',
      reqBodyType: 'formData',
      bodyType: 'string',
    }),
    new models.OpenApiRequest({
      body: { Service: 'llm_response_moderation', ServiceParameters: JSON.stringify({ content }) },
    }),
    {},
  );
  const [ours, theirs] = requests.map(({ url, body, headers }) => ({
    url,
    body,
    headers: Object.entries(headers)
      .filter(([name]) => /^(x-acs-(?!credentials-provider)|host|content-type|accept$)/.test(name))
      .map(([name, value]) => [name, /date|nonce/.test(name) ? value.length : value])
      .sort(),
  }));
  expect(codes).toEqual([200, 200]);
  expect(ours).toEqual(theirs);
});
