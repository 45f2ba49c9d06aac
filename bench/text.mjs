// text.push and redact, beside an empty Node-API call and the peers.
import { createScanner } from '../dist/index.js';
import { buildAddon } from './addon.mjs';
import { againstTarget, measureAsync, measurePrepared, printTable, summarize } from './measure.mjs';
import { rescanning } from './rescan.mjs';
import { answerDeltas, BOUNDED, flat, halvesOf, modelAnswers, SEVEN, slices } from './samples.mjs';

const SHARED_WITH_PEERS = ['CREDIT_CARD', 'US_SSN', 'EMAIL_ADDRESS', 'PHONE_NUMBER'];
const VALUES = [
  '4929 1827 3645 5011',
  '4929182736455011',
  '412-55-7301',
  'ana.ruiz@norvale.com',
  '415-867-0132',
];

/** Each case gets a loop of its own, so that V8 does not compile one call site for all of them. */
const pushLoop = (open, deltas) =>
  new Function(
    'open',
    'deltas',
    `return () => { const stream = open(); for (const delta of deltas) stream.push(delta); stream.end();
       return deltas.length; } // ${pushLoop.count++}`,
  )(open, deltas);
pushLoop.count = 0;

const awaitedLoop = (open, deltas) => async () => {
  const stream = open();
  for (const delta of deltas) await stream.push(delta);
  await stream.end();
  return deltas.length;
};

/** The share of values, written in frames of three to six characters, of which a digit or an @ leaves. */
async function leaks(open) {
  const texts = VALUES.flatMap((value) =>
    [3, 4, 5, 6].map((size) => slices(`Noted as ${value} today.`, size)),
  );
  let leaked = 0;
  for (const deltas of texts) {
    const stream = open();
    let output = '';
    for (const delta of deltas) output += await stream.push(delta);
    if (/[\d@]/.test(output + (await stream.end()))) leaked++;
  }
  return `${leaked}/${texts.length}`;
}

/** Bytes held after each frame. A peer does not say, so for it this is bytes in less bytes out. */
async function hold(open, answers) {
  const held = [];
  for (const deltas of answers) {
    const stream = open();
    let behind = 0;
    for (const delta of deltas) {
      behind += Buffer.byteLength(delta) - Buffer.byteLength(await stream.push(delta));
      held.push(stream.heldBytes ?? behind);
    }
    await stream.end();
  }
  const { mean, p99 } = summarize(held);
  return { 'hold mean': mean, 'hold p99': p99 };
}

export async function textRows({ corpusDir, peers }) {
  const answers = answerDeltas(corpusDir);
  const deltas = answers.flat();
  const ours = (entities) => {
    const scanner = createScanner({ entities });
    return { open: () => scanner.text() };
  };
  const bounded = createScanner({ entities: BOUNDED });
  const emptyCall = buildAddon(new URL('empty-call.cc', import.meta.url), 'the headers of Node');
  const subjects = {
    ...(emptyCall && {
      'empty Node-API call': { matchesOnly: true, open: () => ({ push: emptyCall, end() {} }) },
    }),
    'card, SSN, IBAN': { open: () => bounded.text(), isPartial: true },
    'the same by rescanning': { open: () => rescanning(bounded), isPartial: true },
    'seven recognizers': ours(SEVEN),
    default: ours(['default']),
    all: ours(['all']),
    ...peers,
  };
  const cases = Object.entries(subjects).map(([name, { open, isAsync }]) => [
    name,
    (isAsync ? awaitedLoop : pushLoop)(open, deltas),
  ]);
  const times = await measureAsync(Object.fromEntries(cases), { warmUpMs: 1000, durationMs: 4000 });

  const rows = [];
  for (const [name, { open, matchesOnly, isPartial }] of Object.entries(subjects)) {
    rows.push({
      case: name,
      'µs median': times[name].median,
      'µs p99': times[name].p99,
      ...(matchesOnly ? {} : await hold(open, answers)),
      leaks: matchesOnly || isPartial ? '' : await leaks(open),
    });
  }
  printTable(`text.push on ${deltas.length} deltas (hold in bytes)`, rows);

  const ratios = [
    ['seven recognizers', 'empty Node-API call', '≤', 2.5],
    ['default', 'empty Node-API call', '≤', 2],
    ['all', 'default', '≤', 1.5],
    ['Vectorscan', 'default', '≥', 1],
    ['Mastra', 'default', '≥', 15],
  ].filter(([name, base]) => times[name] && times[base]);
  printTable(
    'text.push, ratios of medians',
    ratios.map(([name, base, comparison, target]) => ({
      measure: `${name} / ${base}`,
      ratio: againstTarget(times[name].median / times[base].median, comparison, target),
    })),
  );
}

/** Each of our scanners has read one half of the answers, and is timed on the other. */
export function wholeTextRows({ corpusDir, peers }) {
  const [read, prose] = halvesOf(modelAnswers(corpusDir)).map((half) => flat(half.join('\n\n')));
  const rivals = Object.entries(peers).filter(([, peer]) => peer.redact);
  const ours = (entities) => () => {
    const scanner = createScanner({ entities });
    scanner.redact(read);
    return () => scanner.redact(prose);
  };
  const times = measurePrepared({
    'card, SSN, email, phone': ours(SHARED_WITH_PEERS),
    default: ours(['default']),
    all: ours(['all']),
    ...Object.fromEntries(rivals.map(([name, peer]) => [name, () => () => peer.redact(prose)])),
  });
  const fastestRival = Math.min(...rivals.map(([name]) => times[name]));
  const ratios = {
    'card, SSN, email, phone': (time) =>
      rivals.length > 0 ? `fastest peer / this ${againstTarget(fastestRival / time, '≥', 2)}` : '',
    all: (time) => `this / default ${againstTarget(time / times.default, '≤', 1.5)}`,
  };
  printTable(
    'redact on new prose',
    Object.entries(times).map(([name, ms]) => ({
      case: name,
      'ms a MB': (ms * 1e6) / Buffer.byteLength(prose),
      ratio: ratios[name]?.(ms),
    })),
  );
}
