// The service beside Presidio. PRESIDIO_PYTHON names a Python with presidio-analyzer, presidio-anonymizer and
// spaCy's en_core_web_lg.
import { execFileSync } from 'node:child_process';
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { startService } from '../dist/serve/index.js';
import { againstTarget, printTable } from './measure.mjs';
import { halvesOf, modelAnswers } from './samples.mjs';

const CONNECTIONS = 8;
const PEER_TEXTS = 150;
const KEY = 'a key of 16 byte';
const VALUES = {
  CREDIT_CARD: '4111 1111 1111 1111',
  EMAIL_ADDRESS: 'ana@norvale.com',
  IBAN_CODE: 'GB82WEST12345698765432',
  IP_ADDRESS: '10.24.3.17',
  PHONE_NUMBER: '+44 20 7946 0958',
  US_SSN: '412-55-7301',
};
const FILLERS = [
  'Please note',
  '😀👩‍👩‍👧',
  '请联系我们，',
  'naïve cafe\u0301',
  '𠮷野家で',
  'مرحبا',
  'one\ntwo',
];
const OPERATORS = [
  undefined,
  { DEFAULT: { type: 'replace', new_value: '🙈 gone' }, A: { type: 'keep' } },
  { DEFAULT: { type: 'mask', masking_char: '𝄞', chars_to_mask: 3, from_end: true }, B: { type: 'redact' } },
  { DEFAULT: { type: 'hash', salt: KEY }, A: { type: 'hash', hash_type: 'sha512', salt: KEY } },
];

let seed = 1;
function below(limit) {
  seed = (Math.imul(seed, 1_103_515_245) + 12_345) >>> 0;
  return (seed >>> 8) % limit;
}
const anyOf = (list) => list[below(list.length)];
const many = (length, make) => Array.from({ length }, make);
const sample = () => many(3, () => `${anyOf(FILLERS)} ${anyOf(Object.values(VALUES))} .`).join(' ');

/** Spans that overlap, nest and touch. */
function anonymizeRequest() {
  const text = many(4, () => anyOf(FILLERS)).join('  ');
  const span = () => {
    const start = below([...text].length);
    const end = Math.min([...text].length, start + 1 + below(8));
    return { entity_type: anyOf(['A', 'B', 'C']), start, end, score: anyOf([0.4, 0.85, 1]) };
  };
  return { text, analyzer_results: many(below(7), span), anonymizers: anyOf(OPERATORS) };
}

/** Each analyzer has its own scores, and so its own order. */
const withoutScores = (results) =>
  results.map((result) => ({ ...result, score: typeof result.score })).sort((a, b) => a.start - b.start);

export async function serviceRows({ corpusDir }) {
  const service = await startService({ port: 0, scanner: {}, timeoutMs: 60_000 }, console.error);
  const agent = new Agent({ keepAlive: true });
  const post = (path, body) =>
    new Promise((resolve, reject) =>
      request(service.url + path, { method: 'POST', agent }, (response) =>
        response.statusCode === 200
          ? resolve(json(response))
          : reject(new Error(`${path}: ${response.statusCode}`)),
      )
        .on('error', reject)
        .end(JSON.stringify(body)),
    );
  const postAll = async (path, bodies) => {
    const answers = [];
    let next = 0;
    const work = async () => {
      for (let at = next++; at < bodies.length; at = next++) answers[at] = await post(path, bodies[at]);
    };
    await Promise.all(many(CONNECTIONS, work));
    return answers;
  };
  // The client runs in this thread too.
  const textsASecond = async (texts) => {
    const start = performance.now();
    await postAll(
      '/analyze',
      texts.map((text) => ({ text, language: 'en' })),
    );
    return texts.length / ((performance.now() - start) / 1000);
  };

  const answers = modelAnswers(corpusDir);
  const paragraphs = answers.flatMap((text) => text.split(/\n\n+/)).filter((text) => text.trim() !== '');
  const inputs = { Paragraphs: halvesOf(paragraphs), Answers: halvesOf(answers) };
  const own = [];
  for (const [warmUp] of Object.values(inputs)) await textsASecond(warmUp);
  // Each text comes twice, in its answer and alone, so each input gets a scanner that has not read it.
  for (const [index, [warmUp, texts]] of Object.values(inputs).entries()) {
    await service.reload(() => ({ port: 0, scanner: { allow: [`input ${index}`] }, timeoutMs: 60_000 }));
    await textsASecond(warmUp);
    own.push(await textsASecond(texts));
  }

  const entities = Object.keys(VALUES);
  const sealed = await postAll(
    '/anonymize',
    many(20, () => ({ ...anonymizeRequest(), anonymizers: { DEFAULT: { type: 'encrypt', key: KEY } } })),
  );
  const job = {
    analyze: many(200, () => ({ text: sample(), language: 'en', entities, score_threshold: 0.4 })),
    anonymize: many(2000, anonymizeRequest),
    deanonymize: sealed.map(({ text, items }) => ({
      text,
      anonymizer_results: items,
      deanonymizers: { DEFAULT: { type: 'decrypt', key: KEY } },
    })),
  };
  const ours = {};
  for (const [name, bodies] of Object.entries(job)) ours[name] = await postAll(`/${name}`, bodies);
  agent.destroy();
  await service.drain();

  const python = process.env.PRESIDIO_PYTHON;
  const rates = Object.values(inputs).map((halves) => halves.map(spread));
  const theirs =
    python &&
    JSON.parse(
      execFileSync(python, ['-I', fileURLToPath(new URL('peers/presidio.py', import.meta.url))], {
        input: JSON.stringify({ ...job, rates }),
        env: { ...process.env, OMP_NUM_THREADS: '1', OPENBLAS_NUM_THREADS: '1' },
        maxBuffer: 1 << 28,
      }),
    );
  printTable(
    'Texts a second at /analyze, with no model, on one thread',
    Object.entries(inputs).map(([input, [, texts]], at) => ({
      input,
      'mean characters': Math.round(texts.join('').length / texts.length),
      'over HTTP': Math.round(own[at]),
      ...(theirs && {
        'stock Presidio, in process': Math.round(theirs.rates[at][0]),
        ratio: againstTarget(own[at] / theirs.rates[at][0], '≥', 20),
        'Presidio without spaCy': Math.round(theirs.rates[at][1]),
        'ratio to that': (own[at] / theirs.rates[at][1]).toFixed(1),
      }),
    })),
  );
  if (!theirs) return console.log('Presidio is skipped: PRESIDIO_PYTHON is not set.');
  printTable(
    "Answers that equal Presidio's, with emoji and CJK",
    Object.keys(job).map((name) => {
      const view = name === 'analyze' ? withoutScores : (answer) => answer;
      const equal = ours[name].filter((answer, at) =>
        isDeepStrictEqual(view(answer), view(theirs[name][at])),
      );
      return { path: `/${name}`, requests: job[name].length, equal: equal.length };
    }),
  );
}

/** Presidio is too slow for all of them. */
const spread = (texts) => texts.filter((_, at) => at % Math.ceil(texts.length / PEER_TEXTS) === 0);
