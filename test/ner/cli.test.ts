import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { cli, ROOT } from '../cli/support.js';
import { CHAT_END, chat, chatText } from '../support/wire.js';
import { NAME, startAnalyzer } from './support.js';

describe('redact --ner', () => {
  it('takes plain text, a stream and a whole body', async () => {
    const flags = ['redact', '--ner', (await startAnalyzer()).url];
    const body = (content) => JSON.stringify({ choices: [{ message: { content } }] });
    expect((await cli([...flags, '--format', 'text'], `Ask ${NAME}.\n`)).stdout).toBe('Ask <PERSON>.\n');
    expect(chatText((await cli(flags, chat('Ask Ysolde Mar', 'wick.') + CHAT_END)).stdout)).toBe(
      'Ask <PERSON>.',
    );
    expect((await cli(flags, body(NAME))).stdout).toBe(body('<PERSON>'));
  });

  it('writes nothing if the model is away or missing', async () => {
    const analyzer = await startAnalyzer();
    analyzer.close();
    for (const [model, cause] of [
      [analyzer.url, 'ECONNREFUSED'],
      ['./no-such-folder', 'no-such-folder'],
    ]) {
      const { code, stdout, stderr } = await cli(['redact', '--format', 'text', '--ner', model], NAME);
      expect([code, stdout, stderr]).toEqual([1, '', expect.stringContaining(cause)]);
    }
  });

  it.skipIf(!process.env.NER_MODEL)('finds a name with the real model', async () => {
    const { stdout } = await cli(
      ['redact', '--format', 'text', '--ner', process.env.NER_MODEL],
      '🙂 I met Maria Keller in Buxtehude.',
    );
    expect(stdout).toBe('🙂 I met <PERSON> in <LOCATION>.');
  });
});

it('loads none of this for a program that uses no model', () => {
  const program = `const { createFetch, createScanner } = require('./dist');
    createFetch(createScanner());
    console.log(Object.keys(require.cache).filter((path) => /dist.(ner|services)|onnx/.test(path)).join())`;
  expect(execFileSync(process.execPath, ['-e', program], { cwd: ROOT, encoding: 'utf8' })).toBe('\n');
});
