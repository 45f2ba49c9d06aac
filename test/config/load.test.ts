import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createScanner, loadConfig } from '../../src/index.js';
import { fixture, scratchFiles } from './support.js';

const save = scratchFiles();
const load = (text) => loadConfig(save(text));
const YAML = readFileSync(fixture('full.yaml'), 'utf8');
const JSON_TEXT = readFileSync(fixture('full.json'), 'utf8');
const SAMPLE =
  '4111 1111 1111 1111, TK-123456, badge 12340, badge 12341, zürich, 007, a@example.org, help@example.com, a@example.com';
const REDACTED =
  /^[* ]+1111, \[ticket\], badge <BADGE>, badge 12341, <PROJECT>, <PROJECT>, a@example.org, help@example.com, <EMAIL_ADDRESS>$/;

afterEach(() => vi.unstubAllEnvs());

describe('loadConfig', () => {
  it('gives options that createScanner takes', () => {
    expect(createScanner(loadConfig(fixture('full.yaml'))).redact(SAMPLE)).toMatch(REDACTED);
  });

  it.each([
    ['JSON', JSON_TEXT],
    ['JSON with tabs', JSON.stringify(JSON.parse(JSON_TEXT), null, '\t')],
    ['JSON on one line', JSON.stringify(JSON.parse(JSON_TEXT))],
    ['JSON with a BOM and CRLF', `\ufeff${JSON_TEXT.replaceAll('\n', '\r\n')}`],
    ['a BOM', `\ufeff${YAML}`],
    ['CRLF', YAML.replaceAll('\n', '\r\n')],
    ['CR', YAML.replaceAll('\n', '\r')],
    ['UTF-16LE', Buffer.from(`\ufeff${YAML}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\ufeff${YAML}`, 'utf16le').swap16()],
    ['snake_case', YAML.replace(/([a-z])([A-Z])/g, (_, a, b) => `${a}_${b.toLowerCase()}`)],
    ['kebab-case', YAML.replace(/([a-z])([A-Z])/g, (_, a, b) => `${a}-${b.toLowerCase()}`)],
    [
      'entities in lower case',
      YAML.replace(/CREDIT_CARD|US_SSN|TICKET|DEFAULT/g, (name) => name.toLowerCase()),
    ],
    ['choices in upper case', YAML.replace(/emit|mask/g, (name) => name.toUpperCase())],
    ['unquoted digits', YAML.replace(/'(0\d+)'/g, '$1')],
    ['no version', YAML.replace('version: 1', '')],
    ['a heading with no entries', `${YAML}supported_languages:\n  # - en\n`],
  ])('reads %s as it reads the clean file', (_form, contents) => {
    expect(load(contents)).toEqual(loadConfig(fixture('full.yaml')));
  });

  it('takes a file URL', () => {
    expect(loadConfig(pathToFileURL(save('horizon: fixed')))).toEqual({ horizon: 'fixed' });
  });

  it('keeps terms that YAML would take for numbers or booleans', () => {
    const { recognizers } = load('recognizers: [{ entity: X, denyList: [1.10, 0x1F, No, true, 1e3] }]');
    expect(recognizers[0].denyList).toEqual(['1.10', '0x1F', 'No', 'true', '1e3']);
  });

  it('follows anchors and merge keys', () => {
    const { recognizers } = load(
      'recognizers:\n- &a { entity: A, patterns: [a], context: &words [w] }\n- { <<: *a, entity: B, allow: *words }',
    );
    expect(recognizers[1]).toEqual({ entity: 'B', patterns: ['a'], context: ['w'], allow: ['w'] });
  });

  it('reads a hash key from the environment', () => {
    vi.stubEnv('TEST_HASH_KEY', 'pepper');
    expect(load('operators: { DEFAULT: { type: hash, key: { env: TEST_HASH_KEY } } }')).toEqual({
      operators: { DEFAULT: { type: 'hash', key: 'pepper' } },
    });
  });
});

describe('a mistake names file, line and key', () => {
  const RECOGNIZER = 'recognizers:\n  - entity: X\n    patterns:\n      - a\n';
  it.each([
    ['version: 1\nentites: []', ':2: entites is unknown. Did you mean "entities"?'],
    ['\r\n\r\nmax_hold_bytes: 1KB', ':3: max_hold_bytes must be a whole number'],
    ['minScore: 0,5', ':1: minScore must be a number from 0 to 1'],
    ['version: 2', ':1: version must be 1'],
    ['horizon:', ':1: horizon must be one of'],
    ['maxHoldBytes: 1\nmax_hold_bytes: 2', ':2: max_hold_bytes is set twice'],
    ['horizon: fixed\nhorizon: fixed', ':2: horizon: This key is set twice'],
    ['onFinding: log', ':1: onFinding is a function'],
    ['__proto__: { horizon: fixed }', ':1: __proto__ is unknown'],
    ['entities:\n  - US_SSN\n  - CREDIT_CRAD', /:3: entities\[1\] .*Did you mean "CREDIT_CARD"/],
    ['phone_regions:\n  - US\n  - UK', /:3: phone_regions\[1\] .*"GB"/],
    ['allowPatterns:\n  - a\n  - (', ':3: allowPatterns[1] is refused'],
    ['operators:\n  US_SSN: mask\n  us_snn: mask', /:3: operators.us_snn .*"US_SSN"/],
    ['operators:\n  US_SSN: mask\n  us_ssn: keep', ':3: operators.us_ssn is set twice'],
    ['operators:\n  DEFAULT:\n    type: mask\n    keep_last: -1', ':4: operators.DEFAULT.keep_last must be'],
    ['operators:\n  DEFAULT:\n    type: hash', ':2: operators.DEFAULT.key is required'],
    ['operators:\n  DEFAULT:\n    type: hash\n    key: { env: TEST_UNSET }', /:4: .*key .*TEST_UNSET/],
    ['operators:\n  DEFAULT:\n    type: hash\n    key: $HASH_KEY', /:4: .*key .*env: NAME/],
    ['operators:\n  DEFAULT:\n    type: replace\n    value: ***', /:4: operators.DEFAULT.value: .*quotes/],
    ['recognizers:\n  - patterns: [a]', ':2: recognizers[0].entity is required'],
    ['recognizers:\n  - entity: X', ':2: recognizers[0] needs patterns or denyList'],
    [`${RECOGNIZER}      - 'b('`, ':5: recognizers[0].patterns[1] is refused'],
    [`${RECOGNIZER}      - 'b*'`, /:5: recognizers\[0\].patterns\[1\] .*empty/],
    [`${RECOGNIZER}      - name: n\n        regex: '(b)\\1'`, /:6: .*patterns\[1\].regex .*X.*backreference/],
    [
      `${RECOGNIZER}      - regex: b\n        followed_by: 'c+'`,
      ':6: recognizers[0].patterns[1].followed_by',
    ],
    [`${RECOGNIZER}      - regex: #\\d`, ':5: recognizers[0].patterns[1].regex must be a pattern'],
    [`${RECOGNIZER}      - "\\d"`, ':5: recognizers[0].patterns[1]: A backslash in double quotes'],
    [`${RECOGNIZER}      - [0-9]{4}`, /:5: recognizers\[0\].patterns.*single quotes/],
    [`${RECOGNIZER}    checksum: lunh`, /:5: recognizers\[0\].checksum .*Did you mean "luhn"/],
    [`${RECOGNIZER}    notPrecededBy:\n      - b\n      - '['`, ':7: recognizers[0].notPrecededBy[1]'],
    [`${RECOGNIZER}    checksum:\n      - luhn\n      - lunh`, ':7: recognizers[0].checksum[1] is refused'],
    [`${RECOGNIZER}    allowPatterns: [b, '(']`, ':5: recognizers[0].allowPatterns[1] is refused'],
    [
      `${RECOGNIZER}      - { regex: b, checksum: lunh }`,
      ':5: recognizers[0].patterns[1].checksum is refused',
    ],
    [`${RECOGNIZER}      - { regex: 'b(?=c+)' }`, ':5: recognizers[0].patterns[1].regex is refused'],
    [`${RECOGNIZER}    precededBy: 'c+'\n    followedBy: 'c+'`, ':6: recognizers[0].followedBy is refused'],
    [
      "recognizers:\n  - { entity: X, enabled: false }\n  - { entity: Y, patterns: ['('] }",
      ':3: recognizers[1].patterns[0] is refused',
    ],
    [`${RECOGNIZER}\tscore: 1`, /:5: .*not tabs/],
    ['{\n  "horizon": "fixed",\n  "minScore": 2\n}', ':3: minScore must be'],
    ['horizon: fixed\n---\nminScore: 1', /:2: .*second document/],
    ['allow: !include names.yaml', /:1: allow: .*tag/],
    ['```yaml\nversion: 1\n```', ':1: Remove the Markdown fence'],
    ['// mine\n{\n"version": 1\n}', ':1: A comment starts with #'],
    ['version:\u00a01\nhorizon: fixed', ':1: This line has a no-break space'],
    ['- US_SSN', ':1: The file must be an object'],
    ['# nothing\n', ':1: The file is empty'],
    [Buffer.from('version: 1\nallow: [Zürich]', 'latin1'), ':2: This is not UTF-8 text'],
  ])('%j', (contents, message) => {
    const path = save(contents);
    expect(() => loadConfig(path)).toThrow(message);
    expect(() => loadConfig(path)).toThrow(
      expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringContaining(path) }),
    );
  });

  it('keeps the text of the line out of a syntax error', () => {
    expect(() => load('operators: { DEFAULT: { type: hash, key: "pepper }')).toThrow(
      expect.objectContaining({ message: expect.not.stringContaining('pepper') }),
    );
  });

  it('refuses aliases that multiply without end', () => {
    const levels = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
    expect(() => load(`k0: &a0 [x]\n${levels.join('\n')}`)).toThrow(/alias/);
  });

  it('says why a file cannot be read', () => {
    expect(() => loadConfig('missing.yaml')).toThrow('Cannot read missing.yaml: no such file or directory.');
    expect(() => loadConfig(0)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
  });
});
