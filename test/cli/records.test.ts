import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parseRequests } from '../../src/cli/saved-request.js';
import { scratchFiles } from '../config/support.js';
import { describeCorpus } from '../support/corpus.js';
import { defaultScanner, SSN } from '../support/wire.js';
import { cli, start, streamFixture } from './support.js';

describe('redact --format jsonl', () => {
  const redact = (input, format = 'jsonl') => cli(['redact', '--format', format], input);

  it('takes each line for a record of its own, and changes only its findings', async () => {
    const lines = [
      '\ufeff{"delta": "ssn"}',
      '{"delta": "412557301"}',
      '',
      '{"password":"a b c 123","n":1e400}',
    ];
    expect(await redact(lines.join('\r\n'))).toMatchObject({
      code: 0,
      stdout: lines.join('\r\n').replace('a b c 123', '<PASSWORD>'),
    });
  });

  it('writes a line as soon as it is whole', async () => {
    const child = start(['redact', '--format', 'jsonl']);
    child.stdin.write(`["${SSN}"]\n["412-`);
    expect(String(await once(child.stdout, 'data'))).toBe('["<US_SSN>"]\n');
    child.kill();
  });

  it('stops at a line that is no JSON', async () => {
    expect(await redact(`1\n\n{"a":"${SSN}\n2\n`)).toMatchObject({
      code: 1,
      stdout: '1\n\n',
      stderr: 'commit-horizon: standard input: Line 3 is not valid JSON.\n',
    });
  });

  it('has json for one document', async () => {
    expect((await redact('{\n  "ssn": {\n    "value": 412557301\n  }\n}\n', 'json')).stdout).toBe(
      '{\n  "ssn": {\n    "value": "<US_SSN>"\n  }\n}\n',
    );
  });
});

describe('saved requests', () => {
  const save = scratchFiles();
  const request = (content) => ({ model: 'm', messages: [{ role: 'user', content }] });
  save(JSON.stringify(request(`${SSN}, ana@norvale.com`), null, 2), 'one.json');
  const folder = dirname(save(`${JSON.stringify(request(SSN))}\r\n`.repeat(2), 'two.jsonl'));
  const stream = streamFixture('openai-chat/prose.sse');

  it('are masked by bench, which counts the files of a folder', async () => {
    const streams = dirname(stream);
    const { stdout } = await cli(['bench', folder, streams, '--seconds', '0.05']);
    expect(stdout).toMatch(
      new RegExp(`from ${readdirSync(streams).length} recordings, 3 requests.*wire.push.*vault.request`, 's'),
    );
    const { microseconds } = JSON.parse((await cli(['bench', folder, '--seconds', '0.05', '--json'])).stdout);
    expect(Object.keys(microseconds)).toEqual(['vaultRequest', 'jsonRewrite']);
  });

  it("are read from OpenAI's batch files", () => {
    const lines = [
      ['/v1/chat/completions', request(`é ${SSN}`)],
      ['/v1/embeddings', { model: 'm', input: SSN }],
    ].map(([url, body], at) => ({ custom_id: `é${at}`, method: 'POST', url, body }));
    const file = Buffer.from(lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
    expect(
      parseRequests(defaultScanner, 'batch', file).map(({ format, bytes }) => [format, JSON.parse(bytes)]),
    ).toEqual([
      ['openai-chat', lines[0].body],
      ['openai-embeddings', lines[1].body],
    ]);
  });

  it('show in tune what each recognizer masks, and what a budget would let out', async () => {
    const tune = (...args) => cli(['tune', folder, '--entities', 'US_SSN,EMAIL_ADDRESS', ...args]);
    expect((await tune()).stdout).toMatch(/^3 requests, with 4 findings.*US_SSN +3\nEMAIL_ADDRESS +1/s);
    expect((await tune(stream, '--budget', '4')).stdout).toContain(
      'would reach the provider in requests: EMAIL_ADDRESS (1)',
    );
    expect(await tune('--budget', '4')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('needs a recorded stream'),
    });
  });
});

describeCorpus('a file', () => {
  it('is taken for requests only if it has them', () => {
    const root = process.env.CORPUS_DIR;
    const wrong = readdirSync(root, { recursive: true })
      .filter((name) => /^(?:requests|streams|more-streams).*\.(?:json|ndjson|sse)$/.test(name))
      .filter(
        (name) =>
          (parseRequests(defaultScanner, name, readFileSync(join(root, name))) !== undefined) !==
          name.startsWith('requests'),
      );
    expect(wrong).toEqual([]);
  });
});
