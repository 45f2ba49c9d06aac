import { describe, expect, it } from 'vitest';
import { checkScannerOptions, checkStreamOptions } from '../../src/scanner-options.js';

const recognizer = (fields) => ({ recognizers: [{ entity: 'X', patterns: ['x'], ...fields }] });
const operator = (value) => ({ operators: { X: value } });

function failure(check) {
  try {
    check();
  } catch (error) {
    return error;
  }
  throw new Error('accepted');
}

describe('checkScannerOptions', () => {
  it('accepts every kind of option', () => {
    const options = {
      entities: [],
      minScore: 0,
      phoneRegions: ['pl'],
      horizon: 'fixed',
      maxHoldBytes: 1,
      onFinding() {},
      allow: ['a'],
      ...recognizer({
        patterns: ['a', { regex: 'b', score: 1, followedBy: ['c'], validate: () => true }],
        checksum: ['luhn', { weights: [1, -2], modulus: 11 }],
        denyList: ['李'],
      }),
      operators: {
        A: 'keep',
        B: { type: 'replace', value: '' },
        C: { type: 'mask', char: '🔒', keepLast: 0 },
        D: { type: 'hash', key: 'k', length: 64 },
        E: () => '',
      },
    };
    expect(checkScannerOptions(options)).toBe(options);
  });

  it('takes undefined for omitted', () => {
    expect(checkScannerOptions(undefined)).toEqual({});
    expect(checkScannerOptions({ horizon: undefined, ...operator(undefined) }).horizon).toBeUndefined();
  });

  it.each([
    [null, 'The options must be an object, received null'],
    [['US_SSN'], 'The options must be an object, received an array'],
    [Promise.resolve({}), 'received a Promise'],
    [{ entites: [] }, 'Option entites is unknown. Did you mean "entities"?'],
    [{ on_hold_overflow: 'emit' }, 'Did you mean "onHoldOverflow"?'],
    [{ constructor: 1 }, 'Option constructor is unknown.'],
    [{ entities: 'US_SSN' }, 'Option entities must be an array, received a string'],
    [{ entities: new Set(['US_SSN']) }, 'received a Set'],
    [{ entities: new Array(1) }, 'Option entities[0] must be a string that is not blank, received undefined'],
    [{ horizon: 'fixd' }, 'must be one of "adaptive", "fixed". Did you mean "fixed"?'],
    [{ maxHoldBytes: 0 }, 'maxHoldBytes must be a whole number of at least 1, received 0'],
    [{ maxHoldBytes: 1.5 }, 'received 1.5'],
    [{ maxBufferBytes: Number.POSITIVE_INFINITY }, 'received Infinity'],
    [{ minScore: Number.NaN }, 'minScore must be a number from 0 to 1, received NaN'],
    [{ phoneRegions: ['USA'] }, 'phoneRegions[0] must be a two-letter region code'],
    [{ onFinding: true }, 'onFinding must be a function'],
    [recognizer({ entity: undefined }), 'recognizers[0].entity is required'],
    [recognizer({ patterns: [] }), 'recognizers[0] needs patterns or denyList'],
    [recognizer({ patterns: [/x/] }), 'received a RegExp (pass its source)'],
    [recognizer({ patterns: [{ regexp: 'x' }] }), 'patterns[0].regexp is unknown. Did you mean "regex"?'],
    [recognizer({ patterns: [{ regex: 'x', score: 85 }] }), 'recognizers[0].patterns[0].score must be'],
    [recognizer({ notFollowedBy: ['a', ''] }), 'notFollowedBy[1] must be a pattern'],
    [recognizer({ denyList: ['a', ' '] }), 'denyList[1] must be a string that is not blank'],
    [recognizer({ checksum: { weights: [1] } }), 'checksum.modulus is required'],
    [{ operators: new Map([['X', 'block']]) }, 'operators must be an object, received a Map'],
    [operator('msk'), 'Did you mean "mask"?'],
    [operator('hash'), 'operators.X must be one of'],
    [operator({ keepLast: 4 }), 'operators.X.type is required'],
    [operator({ type: 'hsh', key: 'k' }), 'Did you mean "hash"?'],
    [operator({ type: 'hash' }), 'operators.X.key is required'],
    [operator({ type: 'hash', key: '' }), 'key must be a string that is not empty'],
    [operator({ type: 'hash', key: 'k', length: 7 }), 'length must be a whole number from 8 to 64'],
    [operator({ type: 'mask', char: '**' }), 'char must be one character'],
    [operator({ type: 'remove', value: '' }), 'operators.X.value is unknown'],
  ])('refuses mistake %#', (options, message) => {
    const error = failure(() => checkScannerOptions(options));
    expect(error.code).toBe('INVALID_OPTION');
    expect(error.message).toContain(message);
  });

  it('never echoes a string, which may be a key or a name', () => {
    expect(failure(() => checkScannerOptions({ allow: 'Ann Lee' })).message).not.toContain('Ann');
  });
});

describe('checkStreamOptions', () => {
  it('refuses scanner options', () => {
    expect(() => checkStreamOptions({ entities: [] })).toThrow('Option entities is unknown');
  });

  it("takes the caller's own options too, and suggests them", () => {
    const own = { cumulative: { kind: 'any' } };
    expect(checkStreamOptions({ cumulative: null }, own)).toEqual({ cumulative: null });
    expect(() => checkStreamOptions({ cumulativ: 1 }, own)).toThrow('Did you mean "cumulative"?');
    expect(() => checkStreamOptions({ horizon: 1 }, own)).toThrow('Option horizon must be');
  });
});
