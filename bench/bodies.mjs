// A megabyte of answers and of code: as one text beside Vectorscan, and as messages beside JSON's own cost.
import { randomUUID } from 'node:crypto';
import { createScanner } from '../dist/index.js';
import { againstTarget, measure, printTable } from './measure.mjs';
import { loadVectorscan } from './peers/vectorscan.js';
import { chatRequest, flat, megabyteOf, modelAnswers, sourceFiles } from './samples.mjs';

const key = 'a key for the benchmark alone';
const TARGETS = {
  scan: ['Vectorscan', 1],
  'scanner.body': ['JSON', 0.5],
  'vault.request': ['JSON', 0.6],
  'the same, sent before': ['JSON', 0.2],
};

function ended({ state, error }) {
  if (state !== 'ended') throw error;
}

export function bodyRows({ corpusDir }) {
  const scanner = createScanner();
  const vectorscan = loadVectorscan();
  const rows = Object.entries({ answers: modelAnswers(corpusDir), code: sourceFiles() }).flatMap(
    ([input, all]) => {
      const texts = megabyteOf(all);
      const text = flat(texts.join('\n\n'));
      const [bytes, request] = [Buffer.from(text), chatRequest(texts)];
      const mask = (scope) => ended(scanner.vault({ key, scope }).request(request, 'openai-chat'));
      const work = {
        scan: () => scanner.scan(text),
        // It gets its bytes ready, which favours it.
        ...(vectorscan && { Vectorscan: () => vectorscan.scan(bytes) }),
        'scanner.body': () => ended(scanner.body(request, 'auto', { unknown: 'scan' })),
        'vault.request': () => mask(randomUUID()),
        'the same, sent before': () => mask(''),
        JSON: () => Buffer.from(JSON.stringify(JSON.parse(request.toString()))),
      };
      // Counting 1000 turns microseconds into milliseconds.
      const cases = Object.entries(work).map(([name, run]) => [
        name,
        () => {
          run();
          return 1000;
        },
      ]);
      const times = measure(Object.fromEntries(cases), { warmUpMs: 1500, durationMs: 3000 });
      return Object.entries(times).map(([name, { median }]) => {
        const [base, target] = TARGETS[name] ?? [];
        const ratio = times[base] && `/ ${base}: ${againstTarget(median / times[base].median, '≤', target)}`;
        return { input, case: name, ms: median, ratio };
      });
    },
  );
  printTable('1 MB, default preset. JSON is decoding, parsing, stringifying and encoding', rows);
}
