// How well a model finds names and places in the labelled corpus. A span counts as found if a finding overlaps it.
// node bench/names-accuracy.mjs --corpus DIR [--model ID | --presidio URL] [--answers N]
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { printTable } from './measure.mjs';

const PLACE_ENTITIES = ['LOCATION', 'STREET_ADDRESS'];

/** For each kind of span in kiji.jsonl: its labels there, and the entities that count as finding it. */
export const KIJI = {
  names: { labels: ['FIRSTNAME', 'SURNAME'], entities: ['PERSON'] },
  places: { labels: ['CITY', 'STATE', 'COUNTRY'], entities: PLACE_ENTITIES },
  streets: { labels: ['STREET'], entities: PLACE_ENTITIES },
  'house numbers': { labels: ['BUILDINGNUM'], entities: PLACE_ENTITIES },
};
export const EWT = { labels: ['PERSON'], entities: ['PERSON'] };

/** The rows, each with its `findings`. */
export async function judge(ner, rows) {
  const judged = [];
  for (const row of rows) judged.push({ ...row, findings: (await ner.find([row.text]))[0] });
  return judged;
}

export function score(judged, { labels, entities }) {
  const overlapsAny = (others) => (one) =>
    others.some(({ start, end }) => start < one.end && one.start < end);
  const sum = { spans: 0, found: 0, findings: 0, right: 0 };
  for (const row of judged) {
    const spans = row.spans.filter(({ entity }) => labels.includes(entity));
    const findings = row.findings.filter(({ entity }) => entities.includes(entity));
    sum.spans += spans.length;
    sum.found += spans.filter(overlapsAny(findings)).length;
    sum.findings += findings.length;
    sum.right += findings.filter(overlapsAny(spans)).length;
  }
  const [precision, recall] = [sum.right / sum.findings, sum.found / sum.spans];
  return { spans: sum.spans, precision, recall, F1: (2 * precision * recall) / (precision + recall) };
}

function evenSample(rows, size) {
  const length = Math.min(size, rows.length);
  return Array.from({ length }, (_, index) => rows[Math.floor((index * rows.length) / length)]);
}

async function report(ner, rowsOf, answers) {
  printTable('Names in ewt-names.jsonl', [score(await judge(ner, rowsOf('ewt-names')), EWT)]);

  const kiji = await judge(ner, rowsOf('kiji'));
  const recalls = Object.entries(KIJI).map(([kind, wanted]) => {
    const { spans, recall } = score(kiji, wanted);
    const byAny = score(kiji, { ...wanted, entities: ['PERSON', ...PLACE_ENTITIES] });
    return { kind, spans, recall, 'as any entity': byAny.recall };
  });
  printTable('Recall in kiji.jsonl', recalls);

  const all = rowsOf('model-answers');
  const sample = await judge(ner, evenSample(all, answers));
  const megabytes = sample.reduce((bytes, { text }) => bytes + Buffer.byteLength(text), 0) / 1e6;
  const rates = ['PERSON', ...PLACE_ENTITIES].map((entity) => {
    const counts = sample.map((row) => row.findings.filter((finding) => finding.entity === entity).length);
    const findings = counts.reduce((sum, count) => sum + count, 0);
    const answersWithOne = counts.filter(Boolean).length;
    return { entity, findings, 'per MB': Math.round(findings / megabytes), 'in answers': answersWithOne };
  });
  printTable(
    `Findings in ${sample.length} of ${all.length} model answers (${megabytes.toFixed(2)} MB)`,
    rates,
  );
}

async function main() {
  const names = ['corpus', 'model', 'presidio', 'answers'];
  const { values } = parseArgs({
    options: Object.fromEntries(names.map((name) => [name, { type: 'string' }])),
  });
  const { corpus = process.env.CORPUS_DIR, model, presidio, answers = 'Infinity' } = values;
  if (!corpus || (model && presidio) || !(Number(answers) >= 1)) {
    console.error('Usage: names-accuracy.mjs --corpus DIR [--model ID | --presidio URL] [--answers N]');
    process.exit(2);
  }
  const rowsOf = (name) =>
    readFileSync(join(corpus, 'labelled', `${name}.jsonl`), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const { localNer, presidioNer } = await import('../dist/ner/index.js');
  const ner = presidio ? presidioNer({ url: presidio }) : await localNer({ model });
  console.log(ner.name);
  await report(ner, rowsOf, Number(answers));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await main();
