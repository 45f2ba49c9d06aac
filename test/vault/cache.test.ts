import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createScanner } from '../../src/index.js';
import { TextCache } from '../../src/vault/mask/text-cache.js';
import { runs } from '../support/arbitraries.js';
import { defaultScanner } from '../support/wire.js';
import { exchanges, inAscii, messages, scanner, texts, user } from './requests.js';
import { EMAIL, maskRequest, vaultOf } from './support.js';

const FILLER = 'The ferry leaves at "noon", café or not.\n'.repeat(14);
const { get } = TextCache.prototype;
afterEach(() => void vi.restoreAllMocks());

/** Counts the hits. A record is lost whenever `isLost` says so. */
function watch(isLost = () => false) {
  const seen = { hits: 0 };
  vi.spyOn(TextCache.prototype, 'get').mockImplementation(function (name) {
    const record = isLost() ? undefined : get.call(this, name);
    if (record !== undefined) seen.hits++;
    return record;
  });
  return seen;
}

const longTexts = fc
  .tuple(fc.oneof(texts, fc.constantFrom('', '412557301', 'Xk9#mP2vL', '4158675309')), fc.boolean())
  .map(([text, isFirst]) => (isFirst ? `${text} ${FILLER}` : FILLER + text));
const turns = fc.oneof(
  messages,
  fc.record({ role: fc.constantFrom('user', 'assistant', 'system', 'tool'), content: longTexts }),
  fc.array(longTexts, { maxLength: 3 }).map((parts) => user(parts.map((text) => ({ type: 'text', text })))),
);
/** Requests that have the same turns in any number and order. */
const sessions = fc
  .tuple(fc.array(turns, { minLength: 2, maxLength: 6 }), fc.boolean())
  .chain(([all, isAscii]) =>
    fc
      .array(fc.oneof(fc.subarray(all), fc.shuffledSubarray(all)), { minLength: 2, maxLength: 4 })
      .map((lists) => [...lists, all].map((messages) => JSON.stringify({ model: 'm', messages })))
      .map((bodies) => (isAscii ? bodies.map(inAscii) : bodies)),
  );

describe('with the cache warm, cold or losing records', () => {
  const direct = (bodies) =>
    bodies.map((body) => {
      const vault = vaultOf({ scanner });
      const { body: masked, stats } = vault.request(Buffer.from(body), 'openai-chat');
      return { masked: Buffer.from(masked).toString(), stats, entries: JSON.stringify([...vault.entries]) };
    });

  it.for([
    ['vault.request', direct, 150],
    ['an adapter', (bodies) => exchanges(bodies), 40],
  ])('%s gives the same bytes, findings and counts', async ([, run, count]) => {
    let hits = 0;
    await fc.assert(
      fc.asyncProperty(sessions, fc.infiniteStream(fc.boolean()), async (bodies, losses) => {
        watch(() => true);
        const cold = await run(bodies);
        watch(() => losses.next().value);
        expect(await run(bodies)).toEqual(cold);
        const warm = watch();
        expect(await run(bodies)).toEqual(cold);
        hits += warm.hits;
      }),
      runs(count),
    );
    expect(hits).toBeGreaterThan(count);
  });
});

it('hashes an old turn only once it comes again, as in a history that is cut at its start', () => {
  const all = Array.from({ length: 24 }, (_, at) => user(`${FILLER}${'.'.repeat(at)}`));
  const hashed = vi.spyOn(TextCache.prototype, 'nameOf');
  const seen = watch();
  const counts = [0, 1, 2].map((from) => {
    hashed.mockClear();
    seen.hits = 0;
    maskRequest(vaultOf({ scope: 'cut' }), { messages: all.slice(from) }, 'openai-chat');
    return [hashed.mock.calls.length, seen.hits];
  });
  expect(counts).toEqual([
    [9, 0],
    [23, 8],
    [22, 22],
  ]);
});

describe('a text that was clean', () => {
  const mask = (vault, ...contents) =>
    maskRequest(vault, { messages: contents.map(user) }, 'openai-chat').json.messages.at(-1).content;

  it('loses a value that an earlier turn now gives away', () => {
    const text = `${FILLER}412557301`;
    for (const _ of [1, 2, 3]) expect(mask(vaultOf(), text)).toBe(text);
    expect(mask(vaultOf(), 'SSN: 412557301', text)).toMatch(/US_SSN_\w{12}$/);
  });

  it('still counts as shown to the model', () => {
    const [echo, other] = ['SSN: 412557309', 'SSN: 412557308'];
    const seen = watch();
    for (const _ of [1, 2, 3]) {
      const vault = vaultOf();
      mask(vault, `${FILLER}412557309`);
      const stream = defaultScanner.text({ vault });
      expect(stream.push(`${echo}, ${other}`) + stream.end()).toBe(`${echo}, SSN: <US_SSN>`);
    }
    expect(seen.hits).toBe(2);
  });

  it.for([
    ['the same scope', () => ({}), 1],
    ['another scope', () => ({ scope: 'b' }), 0],
    ['another key', () => ({ key: 'k'.repeat(32) }), 0],
    ['another scanner', () => ({ scanner: createScanner({ entities: ['EMAIL_ADDRESS'] }) }), 0],
  ])('is looked up under %s, and found only if all is the same', ([name, options, hits]) => {
    const text = `${name} ${FILLER}${EMAIL}`;
    mask(vaultOf({ scope: 'a' }), text);
    const seen = watch();
    expect(mask(vaultOf({ scope: 'a', ...options() }), text)).not.toContain(EMAIL);
    expect(seen.hits).toBe(hits);
  });
});
