import type { ModelEntity } from '../../detect/names.js';
import type { Finding } from '../../detect/types.js';
import { nerFailed } from './failure.js';
import { findingsOf, type Judged } from './findings.js';
import { tokenize } from './tokenizer.js';
import type { Vocabulary } from './vocabulary.js';
import { windowsOver } from './windows.js';

export interface Classifier {
  vocabulary: Vocabulary;
  /** The entity of each label. */
  labels: readonly (ModelEntity | undefined)[];
  /** The most tokens that the model takes, with the two that open and close an input. */
  maxTokens: number;
  /** A logit for each label, token after token. */
  run(ids: readonly number[]): Promise<ArrayLike<number>>;
}

/** Attention costs the square of the length, and these models are trained on sentences. */
const MAX_WINDOW = 256;

/** The labels of one entity (B-PER and I-PER, or first name and surname) share their probability. */
function likeliest(logits: number[], labels: Classifier['labels']): Pick<Judged, 'entity' | 'score'> {
  const highest = Math.max(...logits);
  const weights = logits.map((logit) => Math.exp(logit - highest));
  const total = weights.reduce((sum, weight) => sum + weight);
  if (Number.isNaN(total))
    throw nerFailed('the model returned scores that are not numbers. Choose another model.');
  const sums = new Map<string, number>();
  let best = { entity: '', score: 0 };
  labels.forEach((entity, label) => {
    if (!entity) return;
    const score = Math.min(1, (sums.get(entity) ?? 0) + weights[label]! / total);
    sums.set(entity, score);
    if (score > best.score) best = { entity, score };
  });
  return best;
}

/** One text a run: the scale of the quantized activations would otherwise depend on its neighbours. */
export async function findIn(text: string, classifier: Classifier, minScore: number): Promise<Finding[]> {
  const { vocabulary, labels, maxTokens } = classifier;
  const pieces = tokenize(text, vocabulary);
  const ids = pieces.flatMap((piece) => piece.ids);
  const judged: Judged[] = [];
  // The index of the next piece's first token. Training labels a word at that token.
  let token = 0;
  for (const { from, to, keepTo } of windowsOver(ids.length, Math.min(maxTokens, MAX_WINDOW) - 2)) {
    const input = [vocabulary.first, ...ids.slice(from, to), vocabulary.last];
    const logits = await classifier.run(input);
    if (logits.length !== input.length * labels.length) {
      throw nerFailed(
        'the model does not score each label for each token. Choose a token-classification model.',
      );
    }
    while (token < keepTo) {
      const { start, end, ids: own } = pieces[judged.length]!;
      const row = (token - from + 1) * labels.length;
      const { entity, score } = likeliest(
        labels.map((_, label) => logits[row + label]!),
        labels,
      );
      judged.push({ entity, start, end, score });
      token += own.length;
    }
  }
  return findingsOf(text, judged, minScore);
}
