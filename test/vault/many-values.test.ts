import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { escapeJson } from '../../src/core/offsets.js';
import { addon } from '../../src/native.js';
import { PlaceholderMaker } from '../../src/vault/placeholder.js';
import { runs } from '../support/arbitraries.js';
import { KEY, PLACEHOLDERS, vaultOf } from './support.js';

it("derives a code as Node's HMAC does, for keys and values of any length", () => {
  const text = fc.oneof(
    fc.string({ maxLength: 150, size: 'max' }),
    fc.nat(1100).map((length) => 'a'.repeat(length)),
    fc.array(fc.nat(0xffff)).map((units) => String.fromCharCode(...units)),
  );
  const variant = fc.constantFrom('', '', '[true,null]');
  const property = fc.property(text, text, text, text, variant, (key, scope, entity, value, variant) => {
    const secret = `k${key}`;
    const digest = createHmac('sha256', secret)
      .update(JSON.stringify(['placeholder', 1, scope, entity, value, variant]))
      .digest();
    const code = Array.from(digest.subarray(0, 12), (byte) => '0123456789abcdefghjkmnpqrstvwxyz'[byte & 31]);
    const series = new PlaceholderMaker(secret, scope).seriesOf(entity);
    expect(series.placeholderOf(escapeJson(value), variant)).toBe(series.prefix + code.join(''));
  });
  fc.assert(property, runs(1500));
});

it("derives the same code without the processor's instructions for SHA", () => {
  const seeds = [false, true].map((isPortable) =>
    addon.placeholderSeed(Buffer.from(KEY), 'A_', Buffer.from('["'), isPortable),
  );
  for (let length = 0; length < 200; length++) {
    const [quick, portable] = seeds.map((seed) => addon.placeholderOf(seed, 'x'.repeat(length)));
    expect(portable).toBe(quick);
  }
});

it('restores a miscopied placeholder that was issued after the last miscopy', () => {
  const vault = vaultOf();
  for (const email of ['ana@norvale.com', 'ben@norvale.com']) {
    const placeholder = vault.mask(email);
    expect(vault.restore(placeholder.slice(0, -11) + placeholder.slice(-10))).toBe(email);
  }
});

it.each([1, 2, 8, 9, 20])('keeps each of %i places of a value, in their order', (count) => {
  const vault = vaultOf();
  const leads = Array.from({ length: count }, (_, at) => `line ${at}: `);
  vault.mask(leads.map((lead) => `${lead}ana@norvale.com;`).join('\n'));
  expect([...vault.entries][0].writings).toEqual([{ depth: 0, places: leads.map((lead) => [lead, ';']) }]);
});

it('restores a miscopied placeholder among many', () => {
  const vault = vaultOf();
  const emails = Array.from({ length: 12_000 }, (_, at) => `u${at}@norvale.com`);
  const placeholders = vault.mask(emails.join(' ')).match(PLACEHOLDERS);
  const without = (at) => (placeholder) => placeholder.slice(0, at) + placeholder.slice(at + 1);
  for (const at of [-11, -3])
    expect(vault.restore(placeholders.slice(-300).map(without(at)).join(' '))).toBe(
      emails.slice(-300).join(' '),
    );
});

it.each([
  ['rows', '\n'],
  ['one line', ';'],
])(
  'masks and restores 45,000 values in %s within a small heap',
  (_, separator) => {
    const script = `
    const scanner = require(${JSON.stringify(join(__dirname, '../..'))}).createScanner();
    const vault = scanner.vault({ key: ${JSON.stringify(KEY)} });
    const row = (_, at) => \`u\${at}@norvale.com,(415) \${200 + (at % 700)}-\${1000 + (at % 8999)},412-\${10 + (at % 89)}-\${1000 + (at % 8999)}\`;
    const content = Array.from({ length: 15000 }, row).join(${JSON.stringify(separator)});
    const { body, stats } = vault.request(Buffer.from(JSON.stringify({ messages: [{ role: 'user', content }] })));
    const masked = JSON.parse(body).messages[0].content;
    const stream = scanner.text({ vault });
    let restored = '';
    for (let at = 0; at < masked.length; at += 5000) restored += stream.push(masked.slice(at, at + 5000));
    console.log(stats.findings, restored + stream.end() === content);`;
    const output = execFileSync(process.execPath, ['--max-old-space-size=64', '-e', script], {
      encoding: 'utf8',
    });
    expect(output.trim()).toBe('45000 true');
  },
  60_000,
);

it('unites a known value with a finding that starts in the next piece of the text', () => {
  const glued = 'x-ana@norvale.com';
  const maskedAfter = (length) => {
    const vault = vaultOf();
    vault.mask('password: "Qz7 k9!x-a"');
    return vault.mask(`${' '.repeat(length)}Qz7 k9!${glued} and ben@norvale.com`).trimStart();
  };
  expect(maskedAfter(0)).toMatch(/^\w+ and EMAIL_ADDRESS_\w+$/);
  for (let length = 4080; length < 4100; length++) expect(maskedAfter(length)).toBe(maskedAfter(0));
});
