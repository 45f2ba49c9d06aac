import { readdirSync, readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { configSchema } from '../../src/config/json-schema.js';
import { loadConfig } from '../../src/index.js';
import { fixture, scratchFiles } from './support.js';

const save = scratchFiles();
const shipped = JSON.parse(readFileSync(new URL('../../config.schema.json', import.meta.url), 'utf8'));
const validate = new Ajv().compile(shipped);

describe('config.schema.json', () => {
  it('is up to date (src/config/json-schema.ts says how to rewrite it)', () => {
    expect(shipped).toEqual(configSchema());
  });

  it.each(readdirSync(fixture('')))('accepts %s', (name) => {
    validate(parse(readFileSync(fixture(name), 'utf8')));
    expect(validate.errors).toBeNull();
  });

  it.each([
    { entites: [] },
    { version: 2 },
    { on_hold_overflow: 'drop' },
    { maxHoldBytes: 0 },
    { onFinding: 'log' },
    { operators: { DEFAULT: { type: 'hash' } } },
    { operators: { DEFAULT: { type: 'mask', char: 'ab' } } },
    { recognizers: [{ entity: 'X', patterns: [{ regex: 'a', score: 2 }] }] },
  ])('refuses %j, as the loader does', (config) => {
    expect(validate(config)).toBe(false);
    expect(() => loadConfig(save(JSON.stringify(config)))).toThrow(/config.yaml:1: /);
  });
});
