import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Detector } from '../../src/detect/detector.js';
import { createScanner } from '../../src/index.js';
import { addon } from '../../src/native.js';
import { describeCorpus, labelledRows } from '../support/corpus.js';
import { randomBelow } from './support.js';

const scanner = createScanner();
const NODE_HEADERS = join(dirname(process.execPath), '../include/node');

function serviceLog(lines) {
  const below = randomBelow(7);
  const hex = (length) => Array.from({ length }, () => below(16).toString(16)).join('');
  return Array.from({ length: lines }, () => {
    const now = 1_700_000_000_000 + below(1e8) * 1000 + below(1000);
    const uuid = `${hex(8)}-${hex(4)}-4${hex(3)}-${(8 + below(4)).toString(16)}${hex(3)}-${hex(12)}`;
    return [
      new Date(now).toISOString(),
      `ts=${now} us=${now}${100 + below(900)} ns=${now}${100_000 + below(900_000)} s=${Math.floor(now / 1000)}`,
      `req=${uuid} commit ${hex(40)} sha256:${hex(64)} span=${hex(16)}`,
      `10.${below(256)}.${below(256)}.${below(256)}:${below(65536)} "GET /v1/items/${below(1e9)}"`,
      `200 ${below(1e5)} ${below(1000)} ${below(1e9) / 999_983}ms +${below(1e6)} -0800`,
    ].join(' ');
  }).join('\n');
}

/** A finding is false unless `isTrue` vouches for it. That gets the finding and the text around it. */
async function expectFalseFindings(
  text,
  annotate,
  { most = 0, isTrue = () => false, subject = scanner } = {},
) {
  const found = subject
    .scan(text)
    .map(({ entity, start, end }) => ({
      entity,
      before: text.slice(Math.max(0, start - 1200), start),
      value: text.slice(start, end),
    }))
    .filter((finding) => !isTrue(finding))
    .map(({ value }) => value);
  const megabytes = Buffer.byteLength(text) / 1e6;
  await annotate(`${found.length} false in ${megabytes.toFixed(2)} MB`);
  expect(found.length, found.join('\n')).toBeLessThanOrEqual(most);
}

describe('the default preset has no false findings', () => {
  it.skipIf(!existsSync(NODE_HEADERS))("but one in Node's headers", async ({ annotate }) => {
    // openssl/archs repeats the same generated files for each platform.
    const headers = readdirSync(NODE_HEADERS, { recursive: true }).filter(
      (file) => file.endsWith('.h') && !file.includes('archs'),
    );
    const text = headers.map((file) => readFileSync(join(NODE_HEADERS, file), 'utf8')).join('\n');
    const isInNotice = ({ entity, before }) =>
      entity === 'EMAIL_ADDRESS' && /copyright|written by|contact|author/i.test(before);
    await expectFalseFindings(text, annotate, { most: 1, isTrue: isInNotice });
  });

  it('in code that has an @ between names', async ({ annotate }) => {
    const names = ['x', 'attn', 'weights', 'proj'];
    const lines = names.flatMap((a) =>
      names.flatMap((b) => [
        `y = ${a}@${b}.sum(0)`,
        `"${a}@odata.${b}Link": 1`,
        `scp f ${a}@${b}.norvale.com:/srv`,
      ]),
    );
    await expectFalseFindings(lines.join('\n'), annotate);
  });

  it('in a lock file', async ({ annotate }) => {
    const text = readFileSync(join(import.meta.dirname, '../../package-lock.json'), 'utf8');
    await expectFalseFindings(text, annotate);
  });

  it('in upper-case UUIDs', async ({ annotate }) => {
    const below = randomBelow(19);
    const hex = (length) => Array.from({ length }, () => '0123456789ABCDEF'[below(16)]).join('');
    // Each fourth group opens like a Belgian IBAN, so about one in a hundred passes its check.
    const uuid = () => `${hex(8)}-${hex(4)}-4${hex(3)}-BE${10 + below(89)}-${hex(12)}`;
    await expectFalseFindings(Array.from({ length: 1000 }, uuid).join('\n'), annotate);
  });

  it('in a log with timestamps, UUIDs and hashes', async ({ annotate }) => {
    await expectFalseFindings(serviceLog(10_000), annotate);
  });
});

describeCorpus('on real model answers', () => {
  const answers = () =>
    labelledRows('model-answers.jsonl')
      .map(({ text }) => text)
      .join('\n\n');

  it('default with samples kept has no false findings', async ({ annotate }) => {
    // Model-labelled: the literal passwords that these answers hold, and a phone number in a dialogue.
    const literals = ['password123', 'secret123', 'adminadmin'];
    const isLiteral = ({ entity, value }) =>
      (entity === 'PASSWORD' && literals.includes(value)) || value === '0988 123 456';
    await expectFalseFindings(answers(), annotate, {
      isTrue: isLiteral,
      subject: createScanner({ samples: 'keep' }),
    });
  });

  it("the states that default needs fit well inside the scanner's cache", async ({ annotate }) => {
    const detector = new Detector({}, 1 << 30);
    const before = addon.externalBytes();
    detector.find(answers());
    const mebibytes = (addon.externalBytes() - before) / 2 ** 20;
    await annotate(`${mebibytes.toFixed(0)} MiB`);
    expect(mebibytes).toBeLessThan(40);
  });
});

describe('cards among other numbers', () => {
  it.for([0, 1000])(
    'under 5 in 1,000 rows of four-digit numbers from %d up are flagged',
    async (min, context) => {
      const below = randomBelow(11);
      const cell = () => String(min + below(10_000 - min)).padStart(4, '0');
      const rows = Array.from({ length: 10_000 }, () => Array.from({ length: 20 }, cell).join(' '));
      const flagged = rows.filter((row) => scanner.scan(row).length > 0).length;
      await context.annotate(`${flagged} of ${rows.length} rows flagged`);
      expect(flagged / rows.length).toBeLessThan(0.005);
    },
  );

  it.each(['4929 1827 3645 5011', '4929-1827-3645-5011', '2345671182736452', '3718 273645 50191'])(
    '%s after a random order number never leaves a digit',
    (card) => {
      const below = randomBelow(13);
      const leaks = Array.from({ length: 3000 }, (_, i) => `order ${below(10 ** (1 + (i % 9)))} `).filter(
        (order) =>
          !scanner.scan(order + card).some((f) => f.start <= order.length && f.end === (order + card).length),
      );
      expect(leaks).toEqual([]);
    },
  );
});

it('a random key after its label is almost never taken for a name in code', () => {
  const below = randomBelow(17);
  const alphabet = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-';
  const keys = Array.from({ length: 10_000 }, () =>
    Array.from({ length: 24 }, () => alphabet[below(64)]).join(''),
  );
  const missed = keys.filter((key) => scanner.redact(`api_key=${key}`) !== 'api_key=<API_KEY>');
  expect(missed.length).toBeLessThanOrEqual(3);
});

it.each(['default', 'all'])('Chinese prose is not held with %s', (preset) => {
  const stream = createScanner({ entities: [preset] }).text();
  const prose = [...'今天的天气很好，我们打算去公园散步。如果下雨，就留在家里读书、喝茶！你的电话没电了吗？'];
  expect(prose.map((character) => stream.push(character))).toEqual(prose);
});
