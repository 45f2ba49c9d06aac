import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readConfig } from '../../src/config/index.js';
import { proxyPlanOf } from '../../src/config/proxy.js';
import { createFetch } from '../../src/index.js';
import { startProxy } from '../../src/proxy/index.js';
import { scratchFiles } from '../config/support.js';
import { auditLines, scratchPath } from '../support/adapters.js';
import { eventually, JSON_TYPE, respond, send, startUpstream } from '../support/upstream.js';
import { defaultScanner, SSN } from '../support/wire.js';
import { EMAIL, KEY } from '../vault/support.js';

const save = scratchFiles();
vi.stubEnv('MASK_KEY', KEY);
const mask = { key: { env: 'MASK_KEY' } };
const moderation = { scorer: { type: 'words', libraries: [{ name: 'goo', words: ['slime'] }] } };
const POST = {
  method: 'POST',
  headers: JSON_TYPE,
  body: JSON.stringify({ model: 'm', messages: [{ role: 'user', content: `I am ${EMAIL}` }] }),
};

async function proxyOf(settings) {
  const lines = [];
  const plan = await proxyPlanOf(readConfig(save(JSON.stringify({ proxy: settings }))), {}, {});
  const proxy = await startProxy({ ...plan, port: 0, drainMs: 0 }, (line) => lines.push(line));
  onTestFinished(() => proxy.drain());
  return { url: proxy.url, lines };
}

const redirecting = (location, status = 307) => startUpstream(respond('', { location }, status));

/** `first` redirects to `second`, which answers with a value. */
async function startTwo(status = 307) {
  const second = await startUpstream(respond(`SSN ${SSN}`));
  return { first: await redirecting(`${second.url}/v2/chat?key=k3y`, status), second };
}

describe('a redirect in the proxy', () => {
  it.each([
    ['/v1/next', '/a/next'],
    ['/v1', '/a'],
    ['/v1?q', '/a?q'],
    ['next?q#f', '/a/next?q#f'],
    ['../v2/next', '/b/next'],
  ])('to "%s" leads to %s', async (location, expected) => {
    const { url: upstream } = await redirecting(location);
    const routes = [
      { prefix: '/a', upstream: `${upstream}/v1` },
      { prefix: '/b', upstream: `${upstream}/v2` },
      { prefix: '/same-as-a', upstream: `${upstream}/v1` },
    ];
    const { url } = await proxyOf({ routes });
    expect(await send(`${url}/a/first`)).toMatchObject({ status: 307, headers: { location: expected } });
  });

  it('to the upstream of another route is masked and redacted there', async () => {
    const { first, second } = await startTwo();
    const { url } = await proxyOf({
      mask,
      upstream: first.url,
      routes: [{ prefix: '/b', upstream: second.url }],
    });
    expect(await (await fetch(`${url}/chat`, POST)).text()).toBe('SSN <US_SSN>');
    expect(second.requests).toMatchObject([{ url: '/v2/chat?key=k3y' }]);
    expect(String(second.requests[0].body)).toMatch(/I am .?EMAIL/);
  });

  it.each([300, 301, 302, 303, 307, 308])(
    'of status %i to no route gets 502 and the remedy',
    async (status) => {
      const { first, second } = await startTwo(status);
      const { url, lines } = await proxyOf({ mask, upstream: first.url });
      const response = await fetch(`${url}/chat`, POST);
      const text = await response.text();
      expect([response.status, response.headers.get('location'), second.requests]).toEqual([502, null, []]);
      expect(text).toContain('allowUnscanned');
      expect(lines).toEqual([expect.stringMatching(/^UNSCANNABLE: .* redirect/)]);
      expect(text + lines).not.toContain('k3y');
    },
  );

  it.each([
    ['is a dry run', {}, { shadow: true }],
    ['does not mask', { mask }, {}],
    ['does not moderate', { moderation }, {}],
  ])('to a route that %s gets 502', async (_, from, to) => {
    const { first, second } = await startTwo();
    const routes = [
      { prefix: '/a', upstream: first.url, ...from },
      { prefix: '/b', upstream: second.url, ...to },
    ];
    expect((await send(`${(await proxyOf({ routes })).url}/a/chat`)).status).toBe(502);
  });

  it.each(['/v1/b/x', '/v1/metrics', '/v1//example.invalid', '/v10', '/', 'http://['])(
    'to "%s", which no target of the proxy stands for, gets 502',
    async (location) => {
      const { url: upstream } = await redirecting(location);
      const routes = [{ prefix: '/b', upstream: `${upstream}/v2` }];
      const { url } = await proxyOf({ upstream: `${upstream}/v1`, routes });
      expect((await send(`${url}/first`)).status).toBe(502);
    },
  );

  it('passes on a path in allowUnscanned, as an absolute URL', async () => {
    const { url: upstream } = await redirecting('/blobs/1', 302);
    const { url } = await proxyOf({ upstream: `${upstream}/v1`, allowUnscanned: ['/files/*'] });
    const passed = { status: 302, headers: { location: `${upstream}/blobs/1` } };
    expect(await send(`${url}/files/1`)).toMatchObject(passed);
  });

  it.each([{}, { mask }])('passes in shadow mode, which reports the refusal: %j', async (settings) => {
    const { first } = await startTwo();
    const file = await scratchPath('audit.jsonl');
    const { url } = await proxyOf({ ...settings, upstream: first.url, shadow: true, audit: { file } });
    expect(await (await fetch(`${url}/chat`, POST)).text()).toBe(`SSN ${SSN}`);
    const error = { code: 'UNSCANNABLE', direction: 'response' };
    await eventually(() => expect(auditLines(file)).toMatchObject([{ state: 'failed', error }]));
  });

  it('is not what the Location of a new resource is', async () => {
    const location = 'https://example.invalid/jobs/1';
    const { url } = await proxyOf({ upstream: (await redirecting(location, 201)).url });
    expect(await send(`${url}/jobs`)).toMatchObject({ status: 201, headers: { location } });
  });
});

it.each(['follow', 'manual'] as const)(
  'createFetch masks and redacts after a redirect: %s',
  async (redirect) => {
    const { first, second } = await startTwo();
    const guarded = createFetch(defaultScanner, { mask: { key: KEY } });
    let response = await guarded(first.url, { ...POST, redirect });
    if (redirect === 'manual') response = await guarded(response.headers.get('location'), POST);
    expect(await response.text()).toBe('SSN <US_SSN>');
    expect(String(second.requests[0].body)).toMatch(/I am .?EMAIL/);
  },
);
