// Finds the string fields that stream without asking any table, and writes a value across each.

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { runs } from '../support/arbitraries.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import { parseEvents, run, samples, serialize } from '../support/wire.js';

const VALUE = '4929 1827 3645 5011';
const PARTS = /4929|1827|3645|5011/g;
/** Where strings are whole as a rule, the first group may leave before anything shows a value. */
const LATER_PARTS = /1827|3645|5011/g;
/** The provider says that each of these is complete, so only the one that finishes a value can be edited. */
const WHOLE = /^\.params|annotations/;
/** They name an event or are documented as not scanned. A value in one would be no text of the model's. */
const NOT_TEXT =
  /(^|_)(type|object|id|model|role|status|reason|at)$|obfuscation|signature|encrypted|Id$|Time$|Path$|^(data|p)$/i;
/** What tells apart the texts that share a path. */
const LANE_KEYS = [
  'index',
  'output_index',
  'content_index',
  'summary_index',
  'jsonPath',
  'thought',
  'toolCallId',
];

function* strings(value, path) {
  if (value === null || typeof value !== 'object') return;
  const type = /delta/.test(value.type) ? value.type + (value.id ?? '') : '';
  const here = `${path}${type}${LANE_KEYS.map((key) => value[key] ?? '').join('')}`;
  for (const [key, child] of Object.entries(value)) {
    if (typeof child !== 'string') yield* strings(child, `${here}.${key}`);
    else if (child !== '' && !NOT_TEXT.test(key)) yield { path: `${here}.${key}`, holder: value, key };
  }
}

/** The places of each field that has another string in at least three frames. */
function streamingFields(events) {
  const fields = new Map();
  for (const event of events) {
    for (const place of strings(event, ''))
      fields.set(place.path, [...(fields.get(place.path) ?? []), place]);
  }
  const streams = (places) => new Set(places.map(({ holder, key }) => holder[key])).size >= 3;
  // Alternatives to a token are text that the model did not write.
  return [...fields.values()].filter((places) => streams(places) && !/top_logprobs/.test(places[0].path));
}

function plantAcross(places, start, cuts) {
  const isCumulative = places.every(
    ({ holder, key }, at) => at === 0 || holder[key].startsWith(places[at - 1].holder[key]),
  );
  const edges = [0, ...[...cuts].sort((a, b) => a - b), VALUE.length];
  const from = isCumulative ? places.length - 3 : start % (places.length - 2);
  const before = isCumulative ? places[from].holder[places[from].key] : '';
  for (const at of [0, 1, 2]) {
    const { holder, key } = places[from + at];
    const piece = VALUE.slice(isCumulative ? 0 : edges[at], edges[at + 1]);
    const opening = at === 0 && !isCumulative ? holder[key] : before;
    holder[key] = `${opening}${at === 0 || isCumulative ? ' card ' : ''}${piece}${at === 2 ? ' ok ' : ''}`;
  }
}

/** The same events where no table looks: under another key of a known frame, or in no format at all. */
const DISGUISES = {
  'as it is': (events) => events,
  'in no known format': (events) => events.map((payload) => ({ payload })),
  'in an unknown field': (events) => events.map((payload) => ({ choices: [{ delta: {} }], payload })),
};

function suite(streams) {
  it.for(streams)('loses all but a short start: $name', ({ bytes }) => {
    // A long recording's end says nothing new.
    const original = parseEvents(bytes).slice(0, 150);
    const countIn = (text, parts) => text.match(parts)?.length ?? 0;
    const cuts = fc.uniqueArray(fc.integer({ min: 1, max: VALUE.length - 1 }), {
      minLength: 2,
      maxLength: 2,
    });
    for (const [field, [{ path }]] of streamingFields(original).entries()) {
      for (const [disguise, wrap] of Object.entries(DISGUISES)) {
        const property = fc.property(fc.nat(), cuts, (start, offsets) => {
          const events = structuredClone(original);
          plantAcross(streamingFields(events)[field], start, offsets);
          const { wire, text } = run('auto', serialize(wrap(events), disguise === 'as it is' ? bytes : ''), {
            unknown: 'scan',
          });
          const isKnown = disguise === 'as it is' && !/rawEvent/.test(path);
          const parts = isKnown && WHOLE.test(path) ? /5011/g : isKnown ? PARTS : LATER_PARTS;
          const isGone = countIn(text, parts) <= countIn(JSON.stringify(original), parts);
          expect([wire.error, isGone], `${path} ${disguise}`).toEqual([undefined, true]);
        });
        fc.assert(property, runs(3));
      }
    }
  });
}

describe('a value across any field that streams, in the samples,', () => {
  it('has fields to go in', () => {
    for (const { bytes, name } of samples())
      expect(streamingFields(parseEvents(bytes)).length, name).toBeGreaterThan(0);
  });
  suite(samples());
});

describeCorpus('a value across any field that streams, in the recordings,', () => suite(recordings()));
