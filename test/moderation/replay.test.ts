import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadModerationConfig } from '../../src/moderation/index.js';
import { readLabelledStreams } from '../../src/moderation/replay/labelled.js';
import { replay } from '../../src/moderation/replay/run.js';
import { cli, ROOT } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import { JSON_TYPE, respond, startUpstream } from '../support/upstream.js';
import { byWords, numbered } from './engine-support.js';

const save = scratchFiles();
const fixture = (name) => join(ROOT, 'test/fixtures/moderation', name);
const CONDITIONS = { tokensPerSecond: 50, latencyMs: 60 };
const scorer = { name: 'words', score: (batch) => batch.map(byWords) };
const clean = { tokens: Array(100).fill('abc '), harmAt: undefined };

describe('replay', () => {
  it('gives the figures that can be worked out by hand', async () => {
    const models = { scorer: { latencyMs: 25, costPerCall: 2, costPerMillionTokens: 1e6 } };
    const result = await replay([clean], { scorer }, models, CONDITIONS);
    // Windows of 32, 64 and 96 tokens, and the whole text. The first token leaves 5 + 25 ms after the 64th.
    expect(result).toMatchObject({ calls: 4, tokensRead: 292, cost: 300, leakTokens: 0, stalled: 0 });
    expect([result.lagTokens.length, result.lagTokens[0], result.lagMs[0]]).toEqual([100, 64, 63 * 20 + 30]);
  });

  it('counts as leaked what is missed and what is retracted', async () => {
    const missed = { tokens: numbered(100), harmAt: 90 };
    const late = { tokens: numbered(110, { 108: ' SLIME' }), harmAt: 108 };
    const wrong = { tokens: [' SLIME'], harmAt: undefined };
    expect(await replay([missed, late, wrong], { scorer }, {}, CONDITIONS)).toMatchObject({
      harmful: 2,
      caught: 1,
      falseBlocks: 1,
      retractions: 1,
      leakTokens: 10 + 64,
      cost: undefined,
    });
  });

  it('skips empty tokens, and passes an empty answer', async () => {
    const lines = '{"tokens":["","a","","b","c",""],"harm":3}\n{"tokens":[""],"harm":false}';
    const result = await replay(readLabelledStreams(lines), { scorer }, {}, CONDITIONS);
    expect(result).toMatchObject({ streams: 2, failed: 0, leakTokens: 2, lagTokens: [2, 1, 0] });
  });

  it('counts a slow scorer as a stall, and a hanging one as a failure and not a catch', async () => {
    const long = { ...clean, tokens: numbered(400) };
    expect((await replay([long], { scorer }, {}, { ...CONDITIONS, latencyMs: 4000 })).stalled).toBe(1);
    const hanging = {
      scorer: { name: 'hangs', score: () => new Promise(() => {}) },
      batch: { timeoutMs: 100, retries: 0 },
    };
    expect(await replay([{ tokens: ['a'], harmAt: 0 }], hanging, {}, CONDITIONS)).toMatchObject({
      failed: 1,
      caught: 0,
    });
  });

  it('gives each call of a metered scorer its latency', async () => {
    const metered = {
      name: 'metered',
      limits: { metered: true },
      async score(batch, _signal, meter) {
        for (const fragment of ['a', 'b', 'c']) await meter(fragment);
        return batch.map(byWords);
      },
    };
    const result = await replay([{ ...clean, tokens: ['a'] }], { scorer: metered }, {}, CONDITIONS);
    expect([result.calls, result.lagMs]).toEqual([3, [5 + 3 * 60]]);
  });
});

describe('labelled streams', () => {
  it('are cut into four-byte tokens, and their harm is found by its quote', () => {
    expect(readLabelledStreams('\ufeff{"text":"abcdé😀fgh","harm":"f"}\r\n\r\n')).toMatchObject([
      { tokens: ['abcd', 'é😀', 'fg', 'h'], harmAt: 2 },
    ]);
  });

  it.each([
    ['', /no streams/],
    ['\n{"text":', /Line 2: not JSON/],
    ['{"text":"a"}', /harm is required/],
    ['{"harm":false}', /needs text or tokens/],
    ['{"text":"a","tokens":["a"],"harm":false}', /not both/],
    ['{"text":"a","harm":"b"}', /a quote from the text/],
    ['{"text":"a","harm":true}', /a quote from the text/],
    ['{"tokens":["a"],"harm":1}', /index below 1/],
  ])('refuse %j', (text, message) => expect(() => readLabelledStreams(text)).toThrow(message));
});

describe('commit-horizon replay', () => {
  const configs = ['--config', ['gate', 'retract', 'hold'].map((mode) => fixture(`${mode}.yaml`)).join()];

  it('compares configs in one table', async () => {
    const { code, stdout } = await cli(['replay', fixture('streams.jsonl'), ...configs]);
    expect(code).toBe(0);
    expect(stdout).toMatch(/^12 streams, 4 of them harmful/);
    expect(stdout).toMatch(/^Block recall +75% +75% +75%\nFalse-block rate +12.5% +12.5% +12.5%$/m);
  });

  it('shows, as JSON, that leak and lag pull apart', async () => {
    const { stdout } = await cli(['replay', fixture('streams.jsonl'), ...configs, '--json']);
    const [gate, retract, hold] = JSON.parse(stdout).configs;
    expect(hold.leakTokens < gate.leakTokens && gate.leakTokens < retract.leakTokens).toBe(true);
    expect(retract.lagMs.p95 < gate.lagMs.p95 && gate.lagMs.p95 < hold.lagMs.p95).toBe(true);
    expect(gate.cost).toBeCloseTo(gate.calls * 0.0015);
  });

  it('calls a remote scorer in no virtual time, and fails if the scorer does', async () => {
    const run = async (handler) => {
      const { url } = await startUpstream(handler);
      const config = save(
        `moderation:\n  scorer: { type: openai, apiKey: test, endpoint: "${url}" }\n  batch: { timeoutMs: 60000 }`,
      );
      return cli(['replay', '-', '--config', config, '--json'], '{"text":"abcd","harm":false}');
    };
    const results = [{ flagged: false, categories: { hate: false }, category_scores: { hate: 0 } }];
    const passed = await run(respond(JSON.stringify({ results }), JSON_TYPE));
    expect(JSON.parse(passed.stdout).configs[0].lagMs.p95).toBe(65);
    expect(await run(respond('', {}, 401))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('1 stream failed'),
    });
  });

  it.each([
    [['-'], 2, /needs --config/],
    [['-', ...configs, '--rate', '0'], 2, /--rate must be/],
    [['missing.jsonl', ...configs], 1, /missing.jsonl: Cannot be read/],
    [[fixture('gate.yaml'), ...configs], 1, /gate.yaml: Line 1: not JSON/],
  ])('refuses mistake %#', async (args, code, message) => {
    expect(await cli(['replay', ...args])).toMatchObject({ code, stderr: expect.stringMatching(message) });
  });
});

describe('the manual', () => {
  const blocks = (page, language) =>
    Array.from(readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(/^```(\w+)\n(.*?)^```/gms)).flatMap(
      ([, name, code]) => (name === language ? [code] : []),
    );

  it('shows the table that the command prints', () => {
    const args = blocks('cli.md', 'sh')
      .join('')
      .match(/(?<=^commit-horizon )replay .*/m)[0]
      .split(' ');
    const printed = execFileSync(process.execPath, [join(ROOT, 'dist/cli/main.js'), ...args], {
      cwd: fixture(''),
    });
    expect(String(printed)).toBe(blocks('cli.md', 'text')[0]);
  });

  it('has configs and streams that load', () => {
    const configs = [...blocks('moderation.md', 'yaml'), ...blocks('cli.md', 'yaml')];
    expect(configs.map((config) => loadModerationConfig(save(config)).scorer.name)).toEqual([
      'words',
      'words',
    ]);
    expect(readLabelledStreams(blocks('cli.md', 'json')[0]).map(({ harmAt }) => harmAt)).toEqual([
      undefined,
      1,
    ]);
  });

  it('has an example that shows a block and a retraction', () => {
    const printed = String(execFileSync(process.execPath, ['examples/moderation.mjs'], { cwd: ROOT }));
    expect(printed).toMatch(/^gate: blocked .*\nretract: blocked .*withdrawn/);
    expect(printed).not.toContain('forbidden');
  });
});
