import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { defaultsOf, findProblem, helpOf, withDefaults } from '../../src/core/shape.js';
import { SETTING_FIELDS } from '../../src/moderation/review/settings.js';
import { SESSION_FIELDS } from '../../src/moderation/scoring/session-options.js';
import { LOCAL_NER_FIELDS } from '../../src/ner/local/options.js';
import { POLICY_FIELDS } from '../../src/proxy/settings.js';
import { SCANNER_FIELDS } from '../../src/scanner-options.js';
import { PROCESS_FIELDS } from '../../src/server/settings.js';
import { BATCH_FIELDS } from '../../src/services/batch-options.js';
import { VAULT_FIELDS } from '../../src/vault/options.js';

describe.each([
  ['scanner-options', SCANNER_FIELDS],
  ['proxy/settings', POLICY_FIELDS],
  ['server/settings', PROCESS_FIELDS],
  ['vault/options', VAULT_FIELDS],
  ['moderation/review/settings', SETTING_FIELDS],
  ['moderation/scoring/session-options', SESSION_FIELDS],
  ['ner/local/options', LOCAL_NER_FIELDS],
  ['services/batch-options', BATCH_FIELDS],
])('the options in %s', (file, fields) => {
  it('accept their own defaults', () => {
    expect(findProblem({ kind: 'record', fields }, defaultsOf(fields))).toBeUndefined();
  });

  it('have their help as a comment in the built types', () => {
    const types = readFileSync(new URL(`../../dist/${file}.d.ts`, import.meta.url), 'utf8');
    for (const [name, shape] of Object.entries(fields).filter(([, shape]) => helpOf(shape))) {
      const comment = types.match(new RegExp(`/\\*\\* (.*) \\*/\\n +readonly ${name}: `))?.[1];
      expect(comment, name).toContain(shape.about ?? '');
      if (shape.default !== undefined) expect(comment, name).toContain('Default: ');
    }
  });
});

it('fills in what is omitted or undefined, and keeps a zero', () => {
  const given = { retries: 0, maxWaitMs: undefined };
  expect(withDefaults(BATCH_FIELDS, given)).toMatchObject({ retries: 0, maxWaitMs: 5, concurrency: 64 });
  expect(given).toEqual({ retries: 0, maxWaitMs: undefined });
});
