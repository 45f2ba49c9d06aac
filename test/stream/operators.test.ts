import { createHmac } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { expectRedacted, scannerOf, withCode } from '../support/scanners.js';

const withOperator = (operator) => scannerOf('\\d{4}-\\d\\d', { operators: { x: operator } });
const digest = createHmac('sha256', 'key').update('1234-56').digest('hex');

describe('operators', () => {
  it.each([
    ['replace', '<X>'],
    [{ type: 'replace', value: '"$&\n$1' }, '"$&\n$1'],
    ['remove', ''],
    ['mask', '*******'],
    [{ type: 'mask', keepLast: 2, char: '#' }, '#####56'],
    [{ type: 'mask', keepLast: 7 }, '*******'],
    [{ type: 'hash', key: 'key' }, `<X:${digest.slice(0, 16)}>`],
    [{ type: 'hash', key: 'key', length: 8 }, `<X:${digest.slice(0, 8)}>`],
    ['keep', '1234-56'],
    [(value, { entity, start, end }) => `${entity}:${value.length}:${start}:${end}`, 'X:7:2:9'],
  ])('%j', (operator, replacement) =>
    expectRedacted(withOperator(operator), 'a 1234-56 b', `a ${replacement} b`),
  );

  it('reports a kept finding and leaves its frame untouched', () => {
    const found = [];
    const stream = withOperator('keep').frames({ onFinding: (finding) => found.push(finding) });
    const [released] = stream.push('frame', [{ channel: 'answer', text: '😀1234-56' }]);
    expect(released.edits).toEqual([]);
    expect(found).toEqual([{ entity: 'X', channel: 'answer', start: 2, end: 9, score: 1 }]);
  });

  it('applies DEFAULT to entities without their own', () => {
    const scanner = createScanner({ operators: { DEFAULT: 'remove', US_SSN: 'replace' } });
    expect(scanner.redact('ana@norvale.com, 412-55-7301')).toBe(', <US_SSN>');
  });

  it('never lets a kept finding shelter another, or a longer one hide a block', () => {
    const recognizers = [
      { entity: 'LINK', patterns: ['go/\\S+'] },
      { entity: 'PIN', patterns: ['\\d{4}'] },
    ];
    const redact = (operators) =>
      createScanner({ entities: [], recognizers, operators }).redact('go/a go/1234');
    expect(redact({ LINK: 'keep' })).toBe('go/a <PIN>');
    expect(() => redact({ PIN: 'block' })).toThrow(withCode('BLOCKED', /PIN/));
  });

  it('refuses an operator for an unknown entity', () => {
    expect(() => createScanner({ operators: { US_SNN: 'keep' } })).toThrow(
      withCode('UNKNOWN_ENTITY', /"US_SSN"/),
    );
  });
});

describe('a blocking finding', () => {
  const scanner = withOperator('block');

  it('ends a text stream after the text before it, for every split', () => {
    const text = 'ok 1234-56 more';
    for (let at = 0; at <= text.length; at++) {
      const stream = scanner.text();
      expect(stream.push(text.slice(0, at)) + stream.push(text.slice(at)) + stream.end()).toBe('ok ');
      expect(stream).toMatchObject({ state: 'blocked', error: withCode('BLOCKED'), heldBytes: 0 });
      expect(stream.stats.findings).toBe(1);
    }
  });

  it('cuts the frame where it starts and drops later ones', () => {
    const stream = scanner.frames();
    const released = [
      ...stream.push(1, [{ channel: 'a', text: 'ok 12' }]),
      ...stream.push(2, []),
      ...stream.push(3, [{ channel: 'a', text: '34-56 more' }]),
      ...stream.push(4, [{ channel: 'a', text: 'later' }]),
      ...stream.end(),
    ];
    expect(released.map(({ frame, deltas }) => [frame, deltas[0].text])).toEqual([[1, 'ok ']]);
  });
});

describe('a callback that throws', () => {
  const fail = (value) => {
    throw new RangeError(`no ${value}`);
  };

  it.each([
    ['operator', () => withOperator(fail)],
    ['operator', () => withOperator(() => undefined)],
    ['validator', () => scannerOf({ patterns: ['\\d{4}-\\d\\d'], validate: fail })],
    ['onFinding', () => scannerOf('\\d{4}-\\d\\d', { onFinding: () => fail('1234') })],
  ])('fails its own stream closed: %s', (role, create) => {
    const scanner = create();
    const [failing, other] = [scanner.text(), scanner.text()];
    expect(other.push('fine 12')).toBe('fine ');
    expect(failing.push('ok 12') + failing.push('34-56 more')).toBe('ok ');
    expect(failing).toMatchObject({ state: 'failed', error: withCode('CALLBACK_FAILED', role) });
    expect(`${failing.error.stack} ${failing.error.cause}`).not.toContain('1234');
    expect(() => failing.push('x')).toThrow(failing.error);
    expect(() => failing.end()).toThrow(failing.error);
    expect(other.push(' ok') + other.end()).toBe('12 ok');
  });
});
