import { readFileSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { RECOGNIZER } from '../../src/detect/options.js';
import { createScanner, loadConfig } from '../../src/index.js';
import { SCANNER_FIELDS } from '../../src/scanner-options.js';
import { scratchFiles } from './support.js';

const save = scratchFiles();
const manual = readFileSync(new URL('../../docs/configuration.md', import.meta.url), 'utf8');
const examples = Array.from(manual.matchAll(/^```yaml\n(.*?)^```/gms), (match) => match[1]);
const scannerOf = (example) => createScanner(loadConfig(save(example)));
vi.stubEnv('PII_HASH_KEY', 'pepper');

describe('docs/configuration.md', () => {
  it.each(examples)('example %# loads', (example) => {
    expect(scannerOf(example).recognizers).not.toEqual([]);
  });

  it.each([
    ['EMPLOYEE_ID', '123456, employees 123456', '123456, employees <EMPLOYEE_ID>'],
    ['PIN', 'PIN: 1234, pin 12345, 1234', 'PIN: <PIN>, pin 12345, 1234'],
    ['ISBN', '080442957X 0804429571', '<ISBN> 0804429571'],
    ['PROJECT', 'blue heron 和张伟', '<PROJECT> 和<PROJECT>'],
    ['LOCKER', 'L1234', '<LOCKER>'],
  ])('the %s example does what the page says', (entity, text, redacted) => {
    expect(scannerOf(examples.find((example) => example.includes(entity))).redact(text)).toBe(redacted);
  });

  it('names every option', () => {
    const names = Object.keys({ ...SCANNER_FIELDS, ...RECOGNIZER.fields });
    expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  });
});
