import { expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';

const BODY = 'Made0Up1'.repeat(4);
const GITHUB = `gh${'p'}_${BODY}Made`;
const cloneWith = (key) => `git clone https://${key}@git.norvale.com/a/b`;

it.for([
  ['GITHUB_TOKEN', GITHUB],
  ['NPM_TOKEN', `np${'m'}_${BODY}Made`],
  ['GROQ_API_KEY', `gs${'k'}_${BODY}${BODY.slice(0, 20)}`],
])('a %s before a host is that, at every split, and the host stays', ([entity, key]) => {
  const scanner = createScanner();
  const text = cloneWith(key);
  expect(scanner.redact(text)).toBe(cloneWith(`<${entity}>`));
  for (let at = 1; at < text.length; at++) {
    const stream = scanner.text();
    expect(stream.push(text.slice(0, at)) + stream.push(text.slice(at)) + stream.end()).toBe(
      cloneWith(`<${entity}>`),
    );
  }
});

it('is an address to a scanner that does not know the key, or allows it', () => {
  for (const options of [{ entities: ['EMAIL_ADDRESS'] }, { allow: [GITHUB] }])
    expect(createScanner(options).redact(cloneWith(GITHUB))).toBe('git clone https://<EMAIL_ADDRESS>/a/b');
});

it('is an address if a name follows the key', () => {
  expect(createScanner().redact(`${GITHUB}.ana@norvale.com`)).toBe('<EMAIL_ADDRESS>');
});
