import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner, redactIterable } from '../../src/index.js';
import { addon } from '../../src/native.js';
import { cut, pieceSizes, pushAll, runs } from '../support/arbitraries.js';
import { withCode } from '../support/scanners.js';
import { blockingScanner, CARD, defaultScanner, SSN } from '../support/wire.js';
import { EMAIL, KEY, maskRequest, PLACEHOLDERS, vaultOf } from './support.js';

const VALUES = [
  EMAIL,
  'josé@norvale.com',
  'ana\\u0040norvale.com',
  'ana%40norvale.com',
  SSN,
  CARD,
  `-${CARD}.5`,
];
const word = fc.constantFrom(
  ...VALUES,
  ...['password: ', 'Tr0ub4dor&3x', 'pa\\"ss1X9z', 'ssn ', '412557301', '4929 1827 3645 5011', `"${CARD}"`],
  ...['{"a": ', '{"password": "', '[', ']', '}', '"', ', ', ' ', ' ', '\n', '\\', '_', 'e', 'EMAIL_', '😀'],
);
const texts = fc.array(word, { maxLength: 12 }).map((words) => words.join(''));

function expectRestored(vault, text, restored, options = {}) {
  for (let at = 0; at <= text.length; at++)
    expect(pushAll(defaultScanner.text({ vault, ...options }), [text.slice(0, at), text.slice(at)])).toBe(
      restored,
    );
  expect(pushAll(defaultScanner.text({ vault, ...options }), text.split(''))).toBe(restored);
}

describe('a placeholder', () => {
  it('has the derivation of version 1', () => {
    expect(vaultOf({ scope: 'tenant' }).mask(`${EMAIL} ${SSN}`)).toMatchInlineSnapshot(
      `"EMAIL_ADDRESS_wmyvcsff7ehc US_SSN_kmrs8xzkm425"`,
    );
  });

  it('is the same in every vault of a key and scope', () => {
    const other = vaultOf();
    other.mask(`first ${SSN}`);
    expect(other.mask(EMAIL)).toBe(vaultOf().mask(EMAIL));
    expect(vaultOf({ key: `${KEY}!` }).mask(EMAIL)).not.toBe(vaultOf().mask(EMAIL));
  });

  it('is never shared by two scopes, and neither is its value', () => {
    const scopes = fc.uniqueArray(fc.string(), { minLength: 2, maxLength: 2 });
    const property = fc.property(scopes, texts, ([one, other], text) => {
      const [first, second] = [vaultOf({ scope: one }), vaultOf({ scope: other })];
      const [masked, theirs] = [first.mask(`${EMAIL} ${text}`), second.mask(`${EMAIL} ${text}`)];
      expect(masked.match(PLACEHOLDERS).filter((each) => theirs.includes(each.slice(-12)))).toEqual([]);
      expect(second.restore(masked)).not.toContain(EMAIL);
    });
    fc.assert(property, runs(200));
  });

  it('is made of letters, digits and underscores, whatever its entity is called', () => {
    const scanner = defaultScanner.with({ deny: { 'pet name': ['Rex'], 客户: ['Zed'] } });
    const vault = vaultOf({ scanner });
    const masked = vault.mask('Rex and Zed');
    expect(masked).toMatch(/^PET_NAME_\w{12} and VALUE_\w{12}$/);
    expect(vault.restore(masked)).toBe('Rex and Zed');
  });
});

describe('mask', () => {
  it('is undone by restore', () => {
    const property = fc.property(texts, (text) => {
      const vault = vaultOf();
      expect(vault.restore(vault.mask(text))).toBe(text);
    });
    fc.assert(property, runs(3000));
  });

  it('leaves no finding', () => {
    const property = fc.property(texts, (text) => {
      const masked = vaultOf().mask(text);
      for (const { start, end } of defaultScanner.scan(text))
        if (end - start >= 12) expect(masked).not.toContain(text.slice(start, end));
    });
    fc.assert(property, runs(1000));
  });

  it('masks a known value where its context is gone, also earlier in the same text', () => {
    const vault = vaultOf();
    const [before, labelled] = vault
      .mask('Try Tr0ub4dor&3x. The password is Tr0ub4dor&3x')
      .match(PLACEHOLDERS);
    expect(before).toBe(labelled);
    expect(vault.mask('xTr0ub4dor&3x')).toBe(`x${before}`);
  });

  it('takes a known number or word only where it stands whole', () => {
    const vault = vaultOf();
    const placeholder = vault.mask('ssn 412557301').slice(4);
    expect(vault.mask('94125573010 or a\\n412557301')).toBe(`94125573010 or a\\n${placeholder}`);
  });

  it('never touches a placeholder, its own or not', () => {
    const vault = vaultOf();
    const own = vault.mask('password: Tr0ub4dor&3x');
    const foreign = vaultOf({ scope: 'other' }).mask('password: Tr0ub4dor&3x');
    expect([own, foreign].map((text) => vault.mask(text))).toEqual([own, foreign]);
  });

  it('follows the operators keep and block, and allow lists', () => {
    const scanner = createScanner({ operators: { US_SSN: 'keep' }, allowValues: [CARD] });
    expect(vaultOf({ scanner }).mask(`${SSN} ${CARD}`)).toBe(`${SSN} ${CARD}`);
    expect(() => vaultOf({ scanner: blockingScanner }).mask(SSN)).toThrow(withCode('BLOCKED'));
  });

  it('refuses a text that would take more than linear time', () => {
    const vault = vaultOf({
      scanner: createScanner({ recognizers: [{ entity: 'X', patterns: ['x[a-z-]+'] }] }),
    });
    const value = `x${'ab-x'.repeat(2000)}`;
    vault.mask(`${value.slice(0, 10)}z${value.slice(11)}`);
    expect(() => vault.mask('xab-'.repeat(20_000).replace(/^/, ' '))).toThrow(withCode('LIMIT_EXCEEDED'));
  });
});

describe('restoring a stream', () => {
  it('gives the same result for every split, and leaves no native state', () => {
    const cursors = addon.openCursors();
    const mangled = fc.constantFrom(
      (text) => text,
      (text) => text.replace(PLACEHOLDERS, (each) => each.toLowerCase()),
      (text) => text.replaceAll('_', '\\_'),
      (text) => text.replaceAll('_', ' '),
      (text) => text.replace(PLACEHOLDERS, (each) => `${each.slice(0, -4)}${each.slice(-3)}`),
      (text) => text.slice(0, -3),
    );
    const property = fc.property(
      texts,
      texts,
      mangled,
      pieceSizes,
      fc.constantFrom('restore', 'redact', 'auto'),
      (asked, added, mangle, sizes, responses) => {
        const vault = vaultOf({ responses });
        const answer = mangle(vault.mask(asked)) + added + vaultOf({ scope: 'other' }).mask(added);
        const [whole, split] = [defaultScanner.text({ vault }), defaultScanner.text({ vault })];
        const expected = pushAll(whole, [answer]);
        expect(pushAll(split, cut(answer, sizes))).toBe(expected);
        expect(split.stats).toEqual(whole.stats);
        if (responses === 'restore') expect(vault.restore(answer)).toBe(expected);
      },
    );
    fc.assert(property, runs(2000));
    expect(addon.openCursors()).toBe(cursors);
  });

  it('accepts another letter case and Markdown escapes', () => {
    const vault = vaultOf();
    const placeholder = vault.mask(EMAIL);
    const forms = [placeholder.toLowerCase(), placeholder.toUpperCase(), placeholder.replaceAll('_', '\\_')];
    expectRestored(vault, forms.join(' '), [EMAIL, EMAIL, EMAIL].join(' '));
  });

  it('redacts new values, and takes no restored one for a finding', () => {
    const vault = vaultOf();
    const asked = `password: Tr0ub4dor&3x\npostgres://app:s3cr3tPw9@db.norvale.com/x for ${EMAIL}`;
    const [password] = vault.mask(asked).match(PLACEHOLDERS);
    const answer = `${vault.mask(asked)}, SSN ${SSN}. Your password is ${password}!`;
    expectRestored(vault, answer, `${asked}, SSN <US_SSN>. Your password is Tr0ub4dor&3x!`);
    const stream = defaultScanner.text({ vault });
    pushAll(stream, [answer]);
    expect(stream.stats).toMatchObject({ findings: 1, restored: 4, unknownPlaceholders: 0 });
  });

  it('redacts what a finding has beside a placeholder', () => {
    const vault = vaultOf();
    expectRestored(vault, `${vault.mask(SSN)}.ben@norvale.com`, `${SSN}<EMAIL_ADDRESS>`);
  });

  it('counts a placeholder that it does not know, and leaves it under redact', () => {
    const foreign = vaultOf({ scope: 'other' }).mask('password: Tr0ub4dor&3x');
    const stream = defaultScanner.text({ vault: vaultOf({ responses: 'redact' }) });
    expect(pushAll(stream, foreign.split(''))).toBe(foreign);
    expect(stream.stats).toMatchObject({ findings: 0, restored: 0, unknownPlaceholders: 1 });
  });

  it('holds only the start of a placeholder that it issued', () => {
    const vault = vaultOf({ responses: 'restore' });
    const placeholder = vault.mask(EMAIL);
    const stream = defaultScanner.text({ vault });
    const pieces = [
      `the ${SSN} US_SSN_a`,
      ' EMAIL_AD',
      'D it ',
      placeholder.slice(0, -1),
      `${placeholder.at(-1)} `,
    ];
    expect(pieces.map((piece) => stream.push(piece))).toEqual([
      pieces[0],
      ' ',
      'EMAIL_ADD it ',
      '',
      `${EMAIL} `,
    ]);
    stream.abort();
  });

  it('forces out no half of a placeholder', () => {
    const vault = vaultOf();
    expectRestored(vault, `To ${vault.mask(EMAIL)} now`, `To ${EMAIL} now`, {
      maxHoldBytes: 4,
      onHoldOverflow: 'emit',
    });
  });

  it('escapes a value inside JSON, and gives a number back as one', () => {
    const vault = vaultOf();
    const password = vault.mask(`password='a"b\\c9Xk2'`).match(PLACEHOLDERS)[0];
    const card = vault.mask(`{"card": ${CARD}}`).match(PLACEHOLDERS)[0];
    const answer = { a: password, b: [card, `${card}!`], [card]: 1 };
    const restored = { a: 'a"b\\c9Xk2', b: [Number(CARD), `${CARD}!`], [CARD]: 1 };
    expectRestored(vault, `${password} ${JSON.stringify(answer)}`, `a"b\\c9Xk2 ${JSON.stringify(restored)}`);
  });

  it('works in frames and in an iterable', async () => {
    const vault = vaultOf();
    const pieces = cut(`To ${vault.mask(EMAIL)}.`, [4]);
    const frames = defaultScanner.frames({ vault });
    const released = [
      ...pieces.flatMap((text, at) => frames.push(at, [{ channel: 'a', text }])),
      ...frames.end(),
    ];
    expect(released.map(({ deltas }) => deltas[0].text).join('')).toBe(`To ${EMAIL}.`);
    let joined = '';
    for await (const piece of redactIterable(defaultScanner, pieces, { vault })) joined += piece;
    expect(joined).toBe(`To ${EMAIL}.`);
  });

  it('gives a value that is never restored its operator', () => {
    const scanner = createScanner({ operators: { CREDIT_CARD: { type: 'mask', keepLast: 4 } } });
    const vault = vaultOf({ scanner, neverRestore: ['credit_card'] });
    expect(vault.restore(vault.mask(`{"card": ${CARD}} ${EMAIL}`))).toBe(
      `{"card": "************5011"} ${EMAIL}`,
    );
  });
});

describe('a vault', () => {
  it.each([
    [undefined, 'key is required'],
    [{ key: 'too short' }, 'at least 16 characters'],
    [{ key: KEY, neverRestore: ['EMAIL_ADRESS'] }, 'Did you mean "EMAIL_ADDRESS"'],
  ])('refuses the options %j', (options, message) => {
    expect(() => defaultScanner.vault(options)).toThrow(message);
  });

  it('is the only thing that a stream takes for one', () => {
    expect(() => defaultScanner.text({ vault: {} })).toThrow(withCode('INVALID_OPTION', 'scanner.vault'));
  });

  it('shows no value and no key, and neither does its stream', () => {
    const vault = vaultOf();
    maskRequest(vault, { messages: [{ role: 'user', content: EMAIL }] });
    const stream = defaultScanner.text({ vault });
    stream.push('EMAIL_');
    const shown = [vault, stream].map((each) =>
      inspect(each, { depth: 12, showHidden: true, maxArrayLength: 4 }),
    );
    expect(shown.join() + JSON.stringify(vault) + JSON.stringify(structuredClone(vault))).not.toMatch(
      /norvale|key for tests/,
    );
    stream.abort();
  });
});
