import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { PAGE, renderEntityDocs } from '../../scripts/entity-docs.mjs';
import * as loader from '../../src/detect/catalogue.js';
import { createScanner } from '../../src/index.js';

const { catalogue, entityNames, presetNames, selectRecognizers } = loader;
const selected = (...names) => selectRecognizers(names, {}).map((definition) => definition.entity);
const spanOf = (name) => createScanner({ entities: [name] }).maxSpan;

describe('the catalogue', () => {
  it('has one file for each entity, named after it', () => {
    const files = readdirSync(join(import.meta.dirname, '../../recognizers'));
    const expected = entityNames().map((entity) => `${entity.toLowerCase().replaceAll('_', '-')}.json`);
    expect(files.sort()).toEqual([...expected, 'README.md', 'shared'].sort());
  });

  it('describes each entity, and gives context words to each pattern that needs them', () => {
    for (const { entity, description, patterns, score, context } of catalogue()) {
      expect(description, entity).toMatch(/^[^\n|]+$/);
      if (patterns.some((pattern) => (pattern.score ?? score) < 0.4)) {
        expect(context?.length, entity).toBeGreaterThan(0);
      }
    }
  });

  it.each([
    ['US_SSN', 70],
    ['CREDIT_CARD', 126],
    ['IBAN_CODE', 63],
    ['EMAIL_ADDRESS', 'unbounded'],
    ['URL', 'unbounded'],
  ])('gives %s the span %s', (entity, span) => {
    expect(spanOf(entity)).toBe(span);
  });

  it('is listed in docs/entities.md (run node scripts/entity-docs.mjs)', () => {
    expect(readFileSync(PAGE, 'utf8')).toBe(renderEntityDocs({ createScanner, ...loader }));
  });
});

describe('presets', () => {
  it('default is cards, IBANs, SSNs, ITINs, emails, phones and at least 25 kinds of secret', () => {
    const secrets = selected('secrets');
    const personal = ['CREDIT_CARD', 'IBAN_CODE', 'US_SSN', 'US_ITIN', 'EMAIL_ADDRESS', 'PHONE_NUMBER'];
    expect(secrets.length).toBeGreaterThanOrEqual(25);
    expect(selected('default').sort()).toEqual([...personal, ...secrets].sort());
  });

  it('bounded is the part of default to which the engine gives a span', () => {
    expect(selected('bounded')).toEqual(selected('default').filter((name) => spanOf(name) !== 'unbounded'));
  });

  it('all is everything, and each country has its own', () => {
    expect(selected('all')).toEqual(entityNames());
    expect(presetNames()).toEqual(expect.arrayContaining(['financial', 'contact', 'network']));
    for (const entity of entityNames().filter((name) => /^(?!IP)[A-Z]{2}_/.test(name))) {
      expect(selected(entity.slice(0, 2))).toContain(entity);
    }
  });
});

describe('selecting by name', () => {
  it('takes any letter case and gives each recognizer once', () => {
    expect(selected('email_address', 'CONTACT')).toEqual(['EMAIL_ADDRESS', 'PHONE_NUMBER']);
    expect(selected()).toEqual([]);
  });

  it("says that Presidio's model entities have no pattern", () => {
    expect(() => selected('person')).toThrow('Patterns cannot find names');
  });

  it.each([
    ['CREDITCARD', 'CREDIT_CARD'],
    ['secret', 'secrets'],
  ])('answers %s with the nearest name', (name, nearest) => {
    expect(() => selected(name)).toThrow(
      expect.objectContaining({ code: 'UNKNOWN_ENTITY', message: expect.stringContaining(`"${nearest}"?`) }),
    );
  });
});
