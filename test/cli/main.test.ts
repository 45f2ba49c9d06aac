import { closeSync, existsSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Progress } from '../../src/cli/output.js';
import { fixture, scratchFiles } from '../config/support.js';
import { cli, exitOf, ROOT, start } from './support.js';

const save = scratchFiles();

describe.concurrent('the command line', () => {
  it('prints its version', async () => {
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    expect(await cli(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
  });

  it('lists commands, examples and exit codes', async () => {
    const { code, stdout } = await cli(['--help']);
    expect(code).toBe(0);
    expect(stdout).toMatch(/redact.*explain.*tune.*bench.*Examples:.*Exit codes:/s);
    expect(await cli([])).toMatchObject({ code: 2, stdout: '', stderr: stdout });
  });

  it.each(['redact', 'explain', 'tune', 'bench'])('documents every flag of %s', async (name) => {
    const { stdout } = await cli([name, '--help']);
    expect(stdout).toMatch(new RegExp(`Examples:\\n  commit-horizon ${name}`));
    const manual = readFileSync(join(ROOT, 'docs', 'cli.md'), 'utf8');
    for (const flag of stdout.match(/(?<=^ {2})--[a-z]+/gm)) expect(manual).toContain(`\`${flag}`);
  });

  it.each([
    ['redact', 'fail'],
    ['proxy', 'scan'],
  ])("shows a flag's values, and the default that %s has", async (name, value) => {
    const help = (await cli([name, '--help'])).stdout.replace(/\n {3,}/g, ' ');
    expect(help).toMatch(new RegExp(`--unknown scan\\|scan-bodies\\|fail .*Default: ${value}$`, 'm'));
  });

  it.each([
    ['redcat', 'Did you mean "redact"?'],
    ['redact --entites A', 'Did you mean "--entities"?'],
    ['redact --entities CREDIT_CRAD', 'Did you mean "CREDIT_CARD"?'],
    ['redact --entities ,', 'needs at least one name'],
    ['redact --entities=', '--entities needs a value'],
    ['redact --config --format text', '--config needs a value'],
    ['redact --config a --config b', '--config is given twice'],
    ['redact --config missing.yaml', 'Cannot read missing.yaml'],
    ['redact --format antropic', 'Did you mean "anthropic"?'],
    ['redact --horizon fixd', 'Did you mean "fixed"?'],
    ['redact --incremental yes', '--incremental must be one of true, false'],
    ['redact --split-frames=true', '--split-frames takes no value'],
    ['proxy --port 1.5', '--port must be a whole number from 0 to 65535, received "1.5"'],
    ['redact a b', '"b" is one too many'],
    ['explain --json=no', '--json takes no value'],
    ['tune', 'tune needs a file'],
    ['tune a --budget 1k', '--budget must be a number'],
    ['tune a --rate 0', '--rate must be a number of at least'],
    ['tune a --by p99', '--by needs --budget'],
  ])('exits 2 on: %s', async (line, message) => {
    expect(await cli(line.split(' '))).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });

  it('names the line of a config mistake', async () => {
    const path = save('version: 1\nhorizon: fast\n');
    expect((await cli(['explain', '--config', path])).stderr).toContain(`${path}:2: horizon must be`);
  });

  it('exits quietly when the reader closes the pipe', async () => {
    const child = start(['redact', '--format', 'text', save('word '.repeat(1e6), 'long.txt')]);
    child.stdout.once('data', () => child.stdout.destroy());
    expect(await exitOf(child)).toEqual({ code: 0, stderr: '' });
  });

  it.skipIf(!existsSync('/dev/full'))('exits 1 when the output cannot be written', async () => {
    const full = openSync('/dev/full', 'w');
    const exit = await exitOf(start(['explain'], { stdio: ['ignore', full, 'pipe'] }));
    closeSync(full);
    expect(exit).toEqual({
      code: 1,
      stderr: 'commit-horizon: Cannot write the output: no space left on device.\n',
    });
  });
});

describe.concurrent('explain', () => {
  it('prints the span of each recognizer and of the set', async () => {
    const { stdout } = await cli(['explain', '--entities', 'us_ssn', '--entities', 'URL']);
    expect(stdout).toMatch(/^US_SSN +70\nURL +unbounded\nWhole set +unbounded$/m);
  });

  it("replaces a config's entities and keeps its recognizers", async () => {
    const args = ['--config', fixture('presidio-recognizers.yaml'), '--entities', 'US_SSN', '--json'];
    expect(JSON.parse((await cli(['explain', ...args])).stdout)).toEqual({
      maxSpan: 70,
      recognizers: [
        { entity: 'US_SSN', maxSpan: 70 },
        { entity: 'LOCKER', maxSpan: 5 },
        { entity: 'RANK', maxSpan: 9 },
      ],
    });
  });
});

describe('progress', () => {
  afterEach(() => vi.useRealTimers());

  it.each([
    [true, ['\r\x1b[Kslow', '\r\x1b[K']],
    [false, []],
  ])('appears only for long work, and only if the terminal is one (%s)', (isTTY, expected) => {
    vi.useFakeTimers();
    const written = [];
    const progress = new Progress({ isTTY, write: (text) => written.push(text) });
    progress.show('quick');
    vi.advanceTimersByTime(1000);
    progress.show('slow');
    progress.clear();
    expect(written).toEqual(expected);
  });
});
