// Answers and code: as one text beside Vectorscan, and as messages beside JSON's own cost.
import { createHash } from 'node:crypto';
import { Detector } from '../dist/detect/detector.js';
import { createScanner } from '../dist/index.js';
import { addon } from '../dist/native.js';
import { againstTarget, measurePrepared, printTable } from './measure.mjs';
import { loadVectorscan } from './peers/vectorscan.js';
import { chatRequest, flat, halvesOf, megabyteOf, modelAnswers, sourceFiles } from './samples.mjs';

const key = 'a key for the benchmark alone';
const TARGETS = {
  scan: ['JSON', 1.2],
  'scan, by a new scanner': ['JSON', 3],
  'scan, of text seen before': ['JSON', 0.4],
  'the same with 1,000 more labels': ['scan, by a new scanner', 1.1],
  'vault.request': ['JSON', 1.2],
};

function ended({ state, error }) {
  if (state !== 'ended') throw error;
}

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const digestOf = (at) => createHash('sha512').update(String(at)).digest();
const rewrite = (request) => Buffer.from(JSON.stringify(JSON.parse(request.toString())));
const mask = (scanner, request, scope) =>
  ended(scanner.vault({ key, scope }).request(request, 'openai-chat'));

function withLabels(count) {
  const syllable = (byte) => 'bcdfghklmnprstvz'[byte % 16] + 'aeiou'[(byte >> 4) % 5];
  const words = times(count, (at) => Array.from(digestOf(at).subarray(0, 3 + (at % 3)), syllable).join(''));
  const patterns = [{ regex: '\\d{6}', precededBy: `(?i:${words.join('|')})\\s*[:=]\\s*` }];
  return { entities: ['default'], recognizers: [{ entity: 'CODE', patterns }] };
}

/** Unless a row says otherwise, its scanner has read the other half of the input, and not this one. */
function textRows(input, all, vectorscan) {
  const [earlier, texts] = halvesOf(all);
  const [read, text] = [earlier, texts].map((half) => flat(half.join('\n\n')));
  const [bytes, request] = [Buffer.from(text), chatRequest(texts)];
  const after = (before, work, options) => () => {
    const scanner = createScanner(options);
    scanner.scan(before);
    return () => work(scanner);
  };
  const scan = (scanner) => scanner.scan(text);
  const taken = measurePrepared({
    scan: after(read, scan),
    'scan, by a new scanner': after('', scan),
    'the same with 1,000 more labels': after('', scan, withLabels(1000)),
    'scan, of text seen before': after(text, scan),
    // It gets its bytes ready, which favours it.
    ...(vectorscan && { Vectorscan: () => () => vectorscan.scan(bytes) }),
    'scanner.body': after(read, (scanner) => ended(scanner.body(request, 'auto', { unknown: 'scan' }))),
    'vault.request': after(read, (scanner) => mask(scanner, request, '')),
    JSON: () => () => rewrite(request),
  });
  return Object.entries(taken).map(([name, ms]) => {
    const [base, target] = TARGETS[name] ?? [];
    const ratio = base && `/ ${base}: ${againstTarget(ms / taken[base], '≤', target)}`;
    return { input, case: name, 'ms a MB': (ms * 1e6) / bytes.length, ratio };
  });
}

function stateRow(input, texts) {
  const [usual, more] = [withLabels(1), withLabels(1001)].map((options) => {
    const detector = new Detector(options);
    detector.find(texts.join('\n\n'));
    return addon.statesOf(detector.engine);
  });
  return {
    input,
    'with one label of its own': usual,
    'with 1,000 more': more,
    ratio: againstTarget(more / usual, '≤', 1.1),
  };
}

const customer = (at) =>
  `${at},ana.holt${at}@norvale.com,(415) 867-${1000 + (at % 9000)},${100 + (at % 500)}-55-${1000 + (at % 8999)}`;
const token = (at) => `GET /v1/items 200 Authorization: Bearer ${digestOf(at).toString('base64url')}`;
const url = (at) => `https://shop.norvale.com/orders/${at}/${'item/'.repeat(at % 8)}?page=${at}`;

function requestRows(answers) {
  const scanner = createScanner({ entities: ['default', 'URL'] });
  const usual = createScanner();
  let scopes = 0;
  const masking = (requests, by) => () => () => {
    scopes++;
    for (const request of requests) mask(by, request, String(scopes));
  };
  const rewriting = (requests) => () => () => requests.forEach(rewrite);
  const linesOf = (count, line) => [chatRequest([times(count, line).join('\n')])];
  const turns = megabyteOf(answers).map((text, at) => (at % 10 ? text : `u${at}@norvale.com ${text}`));
  const session = times(50, (at) => chatRequest(turns.slice(0, Math.ceil((turns.length * (at + 1)) / 50))));
  const table = linesOf(12_000, customer);
  return [
    ['50 requests, growing to 1 MB / JSON', 0.2, masking(session, usual), rewriting(session)],
    ['36,000 values / JSON', 50, masking(table, usual), rewriting(table)],
    [
      '30,000 tokens / 3,000',
      12,
      masking(linesOf(30_000, token), usual),
      masking(linesOf(3000, token), usual),
    ],
    ['10,000 URLs / 1,000', 12, masking(linesOf(10_000, url), scanner), masking(linesOf(1000, url), scanner)],
  ].map(([name, target, own, base]) => {
    const taken = measurePrepared({ own, base });
    return { case: name, ms: taken.own, ratio: againstTarget(taken.own / taken.base, '≤', target) };
  });
}

export function bodyRows({ corpusDir }) {
  const vectorscan = loadVectorscan();
  const answers = modelAnswers(corpusDir);
  printTable('New text, default preset. JSON is decoding, parsing, stringifying and encoding', [
    ...textRows('answers', answers, vectorscan),
    ...textRows('code', sourceFiles(), vectorscan),
  ]);
  printTable('States built', [stateRow('answers', answers), stateRow('code', sourceFiles())]);
  printTable('vault.request', requestRows(answers));
}
