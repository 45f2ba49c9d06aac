import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { readJsonLines } from '../support/corpus.js';
import { expectAtEverySplit, joined, randomBelow } from './support.js';

const scanner = createScanner();
const ALPHANUMERIC = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';

function randomStrings(count, length, alphabet) {
  const below = randomBelow(23);
  const character = () => alphabet[below(alphabet.length)];
  return Array.from({ length: count }, () => Array.from({ length }, character).join(''));
}

describe('model-written cases, whole and at every split', () => {
  // A row without `redacted` is clean. `<*>` is a placeholder of any entity.
  const rows = ['labelled-values', 'labelled-blocks', 'printed-text'].flatMap((name) =>
    readJsonLines(join(import.meta.dirname, `../fixtures/${name}.jsonl`)),
  );
  const scanners = new Map();

  it.each([...new Set(rows.map(({ kind }) => kind))])('%s', (kind) => {
    for (const { text, redacted, entities, samples } of rows.filter((row) => row.kind === kind)) {
      const options = { entities, samples, operators: { DEFAULT: { type: 'replace', value: '<*>' } } };
      const key = JSON.stringify(options);
      if (!scanners.has(key)) scanners.set(key, createScanner(options));
      expectAtEverySplit(scanners.get(key), joined(text), redacted ?? joined(text));
    }
  });
});

describe.each([
  'api-1  | ',
  'api-1  | 2025-03-04T10:00:01.5510233Z ',
  '2025-03-04 10:00:01,551 INFO [main] ',
  'Oct  8 09:13:01 web1 sync[881]: ',
  '2025-03-04 10:00:01,551 - app.db - INFO - ',
  '2025-03-04 10:00:01.551 | INFO     | app:run:12 - ',
  '[pod/api-7d9/app] ',
  'deploy\tRun plan\t2025-03-04T10:12:44.1203918Z ',
  '#7 0.212 ',
  'E   ',
  '5d7a90bc (Ana Ruiz 2024-06-02 17:40:55 +0200 12) ',
  '# ',
  '  // ',
])('behind %j on each line', (prefix) => {
  it.each([
    '- name: DB_PASSWORD\n  value: @\n- name: HOST\n  value: db1x22',
    'variable "db_password" {\n  type = string\n  default = "@"\n}',
    '"name": "DB_PASSWORD",\n"value": "@"',
    'Password:\n@',
    'Users:\nuser    password         role\nruth    @   admin',
    'Users:\nuser,password\nruth,@\ntom,@',
  ])('a label still reaches its value in %j', (block) => {
    const text = `${block.replace(/^/gm, prefix)}\n`;
    expectAtEverySplit(scanner, text.replaceAll('@', 'rK9UQnMWtiRcfn'), text.replaceAll('@', '<PASSWORD>'));
  });
});

describe('a generated password', () => {
  // A closing bracket or `&` at the end counts as the text's own punctuation.
  const passwords = randomStrings(1000, 12, `${ALPHANUMERIC}!@#$%^&*()_+`).map((start) => `${start}7`);

  it.each([
    ['DB_PASSWORD=', '\n'],
    ['{"password": "', '"}'],
    ['password: ', '\n'],
    ['The password is ', '. Keep it.'],
    ['postgres://app:', '@db/shop'],
  ])('is redacted exactly after %j, 99 times in 100', (before, after) => {
    const missed = passwords.filter((password) => {
      const [finding] = scanner.scan(before + password + after);
      return finding?.start !== before.length || finding.end !== before.length + password.length;
    });
    expect(missed.length, missed.join(' ')).toBeLessThanOrEqual(10);
  });
});

describe('a password with any punctuation', () => {
  const alphabet = Array.from({ length: 94 }, (_, at) => String.fromCharCode(33 + at));
  // A quote at the start opens a string.
  const passwords = randomStrings(1000, 16, alphabet).filter((password) => !/^["'`]/.test(password));

  it.each([
    ['password: ', '\n'],
    ['my password is ', ' and it fails'],
  ])('is found after %j, 98 times in 100', (before, after) => {
    const missed = passwords.filter((password) => scanner.scan(before + password + after).length === 0);
    expect(missed.length, missed.join(' ')).toBeLessThanOrEqual(20);
  });
});

describe.each([
  ['SECRET_KEY=', '\n'],
  ['  secret_key: ', '\n'],
  ['app,secret_key,n\nshop,', ',1\n'],
])('after %j', (before, after) => {
  it.each([
    ["Django's", 50, 'abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)'],
    ['base64', 44, `${ALPHANUMERIC}+/`],
  ])('a key in %s alphabet is redacted exactly, 97 times in 100', (_, length, alphabet) => {
    const missed = randomStrings(500, length, alphabet).filter(
      (key) => scanner.redact(before + key + after) !== `${before}<API_KEY>${after}`,
    );
    expect(missed.length, missed.join(' ')).toBeLessThanOrEqual(15);
  });
});

describe('URL_PASSWORD keeps its labels', () => {
  const text = 'DB_PASSWORD=Made7Up, password: Made8Up';

  it.each([
    [{}, 'DB_PASSWORD=<URL_PASSWORD>, password: <PASSWORD>'],
    [{ operators: { URL_PASSWORD: 'keep' } }, 'DB_PASSWORD=Made7Up, password: <PASSWORD>'],
    [{ entities: ['URL_PASSWORD'] }, 'DB_PASSWORD=<URL_PASSWORD>, password: Made8Up'],
    [{ entities: ['PASSWORD'] }, 'DB_PASSWORD=<PASSWORD>, password: <PASSWORD>'],
  ])('with %j', (options, redacted) => {
    expect(createScanner(options).redact(text)).toBe(redacted);
  });
});

it('a label holds no text', () => {
  const stream = createScanner({ entities: ['PASSWORD'] }).text();
  const deltas = ['The password for ', 'the admin account is: ', '"Made', '7Up', '" now'];
  expect(deltas.map((delta) => stream.push(delta))).toEqual([
    deltas[0],
    deltas[1],
    '"',
    '',
    '<PASSWORD>" now',
  ]);
});

it('a password that is a JSON number ends with its digits', () => {
  expect(scanner.redact('[{"password":482133},{"id":7}]')).toBe('[{"password":"<PASSWORD>"},{"id":7}]');
});

it('JSON with labels in any position stays JSON of the same shape', () => {
  const subject = createScanner({ entities: ['default', 'personal'] });
  const below = randomBelow(29);
  const labels = [
    'password',
    'password:',
    'DB_PASSWORD=',
    'my password is ',
    'token',
    'username',
    'address',
    'pin',
  ];
  const values = [
    'a"b7',
    'ends7\\',
    '}]7"',
    'k8Xq9zLm',
    '12 Oak Rd',
    "password='",
    'password: `',
    '',
    48213377,
    true,
  ];
  const pick = (list) => list[below(list.length)];
  const items = (depth) => Array.from({ length: 1 + below(3) }, () => node(depth - 1));
  function node(depth) {
    const kind = depth > 0 ? below(4) : 0;
    if (kind < 2) return pick(below(2) ? labels : values);
    return kind === 2 ? items(depth) : Object.fromEntries(items(depth).map((item) => [pick(labels), item]));
  }
  const shapeOf = (value) => (typeof value === 'object' ? Object.values(value).map(shapeOf) : 0);
  const broken = Array.from({ length: 3000 }, () => ({ k8Xq9zLm: node(2), password: node(3) })).flatMap(
    (json) => {
      const output = subject.redact(JSON.stringify(json, null, below(2)));
      try {
        return JSON.stringify(shapeOf(JSON.parse(output))) === JSON.stringify(shapeOf(json)) ? [] : output;
      } catch {
        return output;
      }
    },
  );
  expect(broken.sort((a, b) => a.length - b.length).slice(0, 12)).toEqual([]);
});

it('a key is almost never found in the middle of a base64url run', () => {
  const key = ['sk-', 'Made0Up1'.repeat(5)].join('');
  const runs = randomStrings(1000, 48, `${ALPHANUMERIC}_-`).map((start) => `${start}-${key}-c2Vl`);
  expect(runs.filter((run) => scanner.scan(run).length > 0).length).toBeLessThanOrEqual(20);
  for (const name of ['OPENAI_API_KEY_', 'my-prod-key-', 'userApiKey_', '3fa85f64-5717_']) {
    expect(scanner.redact(name + key)).toBe(`${name}<OPENAI_API_KEY>`);
  }
});

describe('samples', () => {
  const text = 'user@example.com (212) 555-0142 4242 4242 4242 4242';

  it('are redacted unless kept', () => {
    expect(scanner.redact(text)).toBe('<EMAIL_ADDRESS> <PHONE_NUMBER> <CREDIT_CARD>');
    expect(createScanner({ samples: 'keep' }).redact(text)).toBe(text);
  });

  it('include a reserved host, but no URL on it that carries more', () => {
    const urls = createScanner({ entities: ['URL'], samples: 'keep' });
    expect(urls.redact('https://example.com/ https://example.com/u/ana')).toBe('https://example.com/ <URL>');
  });

  it("are not kept from a user's own recognizer", () => {
    const recognizers = [{ entity: 'EMAIL_ADDRESS', patterns: ['\\w+@example\\.com'] }];
    expect(createScanner({ recognizers, samples: 'keep' }).redact('user@example.com')).toBe(
      '<EMAIL_ADDRESS>',
    );
  });

  it('refuses another setting', () => {
    expect(() => createScanner({ samples: true })).toThrow('Option samples must be one of');
  });
});
