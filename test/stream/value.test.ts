import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { runs } from '../support/arbitraries.js';
import { SSN, defaultScanner as scanner } from '../support/wire.js';

const AWS_ID = ['AKIA', 'Q3EGRT7WZ2MVK5XD'].join('');
const AWS_SECRET = ['q8Zr4Lm2Xv9Tb6Wn1Kd7', 'Hs3Pj5Yc0Fa/Ue8Rg2Nb'].join('');

describe('redactValue', () => {
  it.each([
    [{ user: { password: 'correct horse', id: 7 } }, { user: { password: '<PASSWORD>', id: 7 } }],
    [{ password: { value: 'Tr4vel9Kite' } }, { password: { value: '<PASSWORD>' } }],
    [
      { note: 'my ssn', other: 412_557_301 },
      { note: 'my ssn', other: '<US_SSN>' },
    ],
    [
      [AWS_ID, AWS_SECRET],
      ['<AWS_ACCESS_KEY_ID>', '<AWS_SECRET_ACCESS_KEY>'],
    ],
    [
      { 'a@norvale.com': 1, 'b@norvale.com': 2 },
      { '<EMAIL_ADDRESS>': 1, '<EMAIL_ADDRESS>_2': 2 },
    ],
    [{ body: '{"about":"ssn", "n":412557301}' }, { body: '{"about":"ssn", "n":"<US_SSN>"}' }],
    [
      '{"id":12345678901234567890123,"password":"Tr4vel9Kite"}\n',
      '{"id":12345678901234567890123,"password":"<PASSWORD>"}\n',
    ],
    [`[warn] ${SSN}`, '[warn] <US_SSN>'],
    [4_111_111_111_111_111, '<CREDIT_CARD>'],
    [
      { at: new Date(0), gone: undefined, list: [undefined] },
      { at: '1970-01-01T00:00:00.000Z', list: [null] },
    ],
  ])('makes of %j', (value, expected) => {
    expect(scanner.redactValue(value)).toEqual(expected);
  });

  it('copies a value without findings exactly', () => {
    const nothing = createScanner({ entities: [] });
    fc.assert(
      fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
        expect(nothing.redactValue(value)).toEqual(value);
      }),
      runs(300),
    );
    const odd = JSON.parse('{"__proto__":{"a":-0},"b":"\\ud800"}');
    expect(Object.entries(scanner.redactValue(odd))).toEqual(Object.entries(odd));
  });

  it('runs an operator once for each value, and throws on a block', () => {
    const seen = [];
    const onFinding = ({ entity, path }) => seen.push([entity, path]);
    const own = createScanner({
      onFinding,
      operators: { US_SSN: (value) => `"${value.slice(-4)}`, EMAIL_ADDRESS: 'block' },
    });
    expect(own.redactValue({ a: [{ ssn: SSN }] })).toEqual({ a: [{ ssn: '"7301' }] });
    expect(seen).toEqual([['US_SSN', '$.a[0].ssn']]);
    expect(() => own.redactValue(['ana@norvale.com'])).toThrow(expect.objectContaining({ code: 'BLOCKED' }));
  });

  const cycle = { [SSN]: {} };
  cycle[SSN].back = cycle;
  const nested = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, 1);
  it.each(
    [
      [cycle, 'a cycle'],
      [{ a: new Map([[SSN, 1]]) }, 'Map'],
      [[new Error(SSN)], 'Error'],
      [Buffer.from(SSN), 'Uint8Array'],
      [[412_557_301n], 'BigInt'],
      [[Number.NaN], 'not finite'],
      [undefined, 'Undefined'],
      [nested(100_000, (inner) => [inner]), '128 levels'],
      [nested(60, (inner) => [inner, inner]), '2000000 values'],
    ].map(([value, cause]) => [cause, () => value]),
  )('refuses what has %s, and quotes none of it', (cause, value) => {
    expect(() => scanner.redactValue(value())).toThrow(cause);
    expect(() => scanner.redactValue(value())).not.toThrow('412');
  });

  it('keeps the shape, removes all that redact does of the JSON, and changes nothing', () => {
    const values = [
      SSN,
      '536228145',
      '4111 1111 1111 1111',
      '5555555555554444',
      'ana@norvale.com',
      '4158670132',
      'Tr4vel9Kite',
      AWS_ID,
      AWS_SECRET,
    ];
    const words = [
      'ssn',
      'phone',
      'password',
      'password:',
      'card',
      'value',
      'name',
      'note',
      'é😀',
      '\n',
      '"',
      '\\',
      '[',
    ];
    const text = fc
      .array(fc.constantFrom(...values, ...words), { maxLength: 3 })
      .map((parts) => parts.join(' '));
    const { tree } = fc.letrec((tie) => ({
      tree: fc.oneof(
        { maxDepth: 3 },
        text,
        fc.constantFrom(null, true, 1.5, 612_447_309, 2_067_340_198, 378_282_246_310_005),
        fc.array(tie('tree'), { maxLength: 4 }),
        fc
          .array(
            fc.tuple(
              text.filter((key) => !/^\d+$/.test(key)),
              tie('tree'),
            ),
            { maxLength: 4 },
          )
          .map(Object.fromEntries),
        tie('tree').map((inner) => JSON.stringify(inner)),
      ),
    }));
    const shapeOf = (value) =>
      typeof value !== 'object' || value === null
        ? typeof value === 'string' || typeof value === 'number' || String(value)
        : [Array.isArray(value), ...Object.values(value).map(shapeOf)];
    const count = (json, value) => json.split(value).length;
    fc.assert(
      fc.property(tree, (value) => {
        const json = JSON.stringify(value);
        const redacted = scanner.redactValue(value);
        expect(JSON.stringify(value)).toBe(json);
        expect(shapeOf(redacted)).toEqual(shapeOf(value));
        const [own, asText] = [JSON.stringify(redacted), scanner.redact(json)];
        for (const each of [...values, '612447309', '2067340198', '378282246310005'])
          expect(count(own, each), each).toBeLessThanOrEqual(count(asText, each));
      }),
      runs(3000),
    );
  });
});
