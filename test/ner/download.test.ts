import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it, vi } from 'vitest';
import { download } from '../../src/ner/local/download.js';
import { respond, stall, startUpstream } from '../support/upstream.js';
import { failure, folderOf, startHub } from './support-local.js';

const BYTES = randomBytes(1000);
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const LINKED = { 'x-linked-etag': `"${sha256(BYTES)}"`, 'x-linked-size': BYTES.length };

/** Node discards what has not been read when a connection drops. */
const dropOnceSaved = [];

async function fetched(stallMs = 20_000) {
  const path = join(folderOf(), 'file');
  await download(
    { model: 'a/b', revision: 'main', file: 'file' },
    path,
    () => dropOnceSaved.shift()?.destroy(),
    {
      stallMs,
      waitsMs: [1, 1, 1],
    },
  );
  return readFileSync(path);
}

/** Serves ranges, and drops the connection after `most` bytes. */
const ranged =
  (bytes, headers = {}, most = Infinity) =>
  (response, { range }) => {
    dropOnceSaved.length = 0;
    const from = Number(/\d+/.exec(range ?? '0'));
    const rest = bytes.subarray(from);
    response.writeHead(range ? 206 : 200, {
      ...headers,
      'content-length': rest.length,
      ...(range && { 'content-range': `bytes ${from}-${bytes.length - 1}/${bytes.length}` }),
    });
    if (rest.length <= most) response.end(rest);
    else {
      dropOnceSaved.push(response);
      response.write(rest.subarray(0, most));
    }
  };

/** The last one answers from then on. */
const inTurn =
  (...answers) =>
  (...args) =>
    (answers.length > 1 ? answers.shift() : answers[0])(...args);

const rangesOf = ({ requests }) => requests.map(({ headers }) => headers.range);

it("resumes from the hub's storage for as long as it gets further, and keeps the token from that", async () => {
  const storage = await startUpstream((response, { headers }) =>
    ranged(BYTES, { etag: `"${'f'.repeat(64)}"` }, 200)(response, headers),
  );
  const hub = await startHub({ file: respond('', { ...LINKED, location: storage.url }, 302) });
  vi.stubEnv('HF_TOKEN', 'hf_test');
  expect(await fetched()).toEqual(BYTES);
  expect(rangesOf(storage)).toEqual([undefined, 'bytes=200-', 'bytes=400-', 'bytes=600-', 'bytes=800-']);
  expect(hub.requests[0].headers.authorization).toBe('Bearer hf_test');
  expect(JSON.stringify(storage.requests)).not.toContain('hf_test');
});

const OLD = randomBytes(1000);
it.each([
  ['a busy hub', [respond('', {}, 503), respond('', {}, 429), ranged(BYTES)]],
  ['a server that ignores ranges', [ranged(BYTES, LINKED, 300), respond(BYTES, LINKED)]],
  ['a file that changes', [ranged(OLD, { etag: '"1"' }, 300), ranged(BYTES, { etag: '"2"' })]],
  ['a file that may have changed', [ranged(OLD, {}, 300), ranged(BYTES)]],
  ['an end that comes early', [respond(BYTES.subarray(0, 300), LINKED), ranged(BYTES, LINKED)]],
  [
    'compression that was not asked for',
    [respond(gzipSync(BYTES), { ...LINKED, 'content-encoding': 'gzip' })],
  ],
  ["a mirror's ETag that is no hash", [respond(BYTES, { etag: `"${'0'.repeat(40)}"` })]],
])('gets past %s', async (_, answers) => {
  await startHub({ file: inTurn(...answers) });
  expect(await fetched()).toEqual(BYTES);
});

it('waits as long as Retry-After says', async () => {
  await startHub({ file: inTurn(respond('', { 'retry-after': '0.3' }, 429), ranged(BYTES)) });
  const start = performance.now();
  await fetched();
  expect(performance.now() - start).toBeGreaterThan(290);
});

it("checks a small file against Git's hash", async () => {
  const headers = { 'x-repo-commit': 'c', etag: '"ce013625030ba8dba906f756967f9e9ca394464a"' };
  await startHub({ file: inTurn(respond('hello\n', headers), respond('hullo\n', headers)) });
  expect(String(await fetched())).toBe('hello\n');
  await expect(fetched()).rejects.toMatchObject(failure(/its hash/));
});

it.each([
  [/its hash is not the hub's/, 1, ranged(OLD, LINKED)],
  [/longer than the hub says/, 1, respond(Buffer.alloc(1001), LINKED)],
  [/ECONNRESET/, 4, ranged(BYTES, {}, 300)],
  [/answered 503/, 3, respond('', {}, 503)],
  [/answered 403/, 1, respond('', {}, 403)],
  [/answered 302/, 11, respond('', { location: 'file' }, 302)],
])('fails with %s after %i requests', async (message, requests, file) => {
  const hub = await startHub({ file });
  await expect(fetched()).rejects.toMatchObject(failure(message));
  expect(hub.requests).toHaveLength(requests);
});

it('is given up when it keeps stalling', async () => {
  await startHub({ file: stall('abc', {}) });
  await expect(fetched(50)).rejects.toMatchObject(failure(/nothing came for 50 ms/));
});
