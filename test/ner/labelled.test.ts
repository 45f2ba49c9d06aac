import { expect, it } from 'vitest';
import { EWT, judge, KIJI, score } from '../../bench/names-accuracy.mjs';
import { describeCorpus, labelledRows } from '../support/corpus.js';
import { describeModel, realModel } from './support-local.js';

const TIMEOUT_MS = 600_000;

it('scores by overlap, and counts only the entities asked for', () => {
  const span = (start, end, entity = 'PERSON') => ({ entity, start, end });
  const row = {
    spans: [span(0, 3), span(4, 9), span(20, 25), span(30, 35)],
    findings: [span(2, 5), span(25, 28), span(30, 35, 'LOCATION')],
  };
  expect(score([row], EWT)).toEqual({ spans: 4, precision: 0.5, recall: 0.5, F1: 0.5 });
});

describeModel('names, with a trained model', () => {
  describeCorpus('in the labelled corpus', () => {
    const model = realModel();

    it('have an F1 of at least 0.84 in web text', { timeout: TIMEOUT_MS }, async () => {
      const judged = await judge(model.ner, labelledRows('ewt-names.jsonl'));
      expect(score(judged, EWT).F1).toBeGreaterThanOrEqual(0.84);
    });

    it('have a recall of at least 0.9 in records', { timeout: TIMEOUT_MS }, async () => {
      // Rows without a name cannot change the recall.
      const rows = labelledRows('kiji.jsonl').filter(({ spans }) =>
        spans.some(({ entity }) => KIJI.names.labels.includes(entity)),
      );
      expect(score(await judge(model.ner, rows), KIJI.names).recall).toBeGreaterThanOrEqual(0.9);
    });
  });
});
