// Turns that an earlier request has had are left out of what is parsed. No result may show that.

import { inspect } from 'node:util';
import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { RecentMap } from '../../src/core/recent-map.js';
import { createFetch, createScanner } from '../../src/index.js';
import { Conversation } from '../../src/vault/mask/conversation.js';
import { KnownPrefixes } from '../../src/vault/mask/known-prefixes.js';
import { runs } from '../support/arbitraries.js';
import { exchanges, inAscii, messages, scanner, texts, user } from './requests.js';
import { ask, signingProvider } from './signing.js';
import { EMAIL, KEY, vaultOf } from './support.js';

const FILLER = 'The ferry leaves at "noon", café or not.\n'.repeat(14);
const { finding } = KnownPrefixes.prototype;
const { remembering } = Conversation.prototype;
afterEach(() => void vi.restoreAllMocks());

/** Counts the turns that were left out. A prefix is lost whenever `isLost` says so. */
function watch(isLost = () => false) {
  const seen = { skipped: 0, replayed: 0 };
  vi.spyOn(KnownPrefixes.prototype, 'finding').mockImplementation(function* (...given) {
    return isLost() ? undefined : yield* finding.apply(this, given);
  });
  vi.spyOn(Conversation.prototype, 'remembering').mockImplementation(function (...given) {
    seen.skipped += this.skipped.flatMap(({ turns }) => turns).length;
    seen.replayed += this.replays?.length ?? 0;
    return remembering.apply(this, given);
  });
  return seen;
}

const plain = fc.constantFrom(
  ...[FILLER, 'What is your SSN?', '412557301', '412557309', 'Xk9#mP2vL', 'Fine.', ''],
  ...['PERSON_k3f9a2bc7dq5 is away', 'a-k3f9a2bc7dq6 b', '{"note":"a\\n412557308 \\"b\\""}'],
);
const roles = fc.constantFrom('user', 'user', 'assistant', 'tool', 'system');
const call = (id, command) => ({
  role: 'assistant',
  tool_calls: [{ id, function: { name: 'sh', arguments: JSON.stringify({ command }) } }],
});
const result = (id, content) => ({ role: 'tool', tool_call_id: id, content });
const ids = fc.constantFrom('a', 'b', undefined);
const toolTurns = fc.oneof(
  fc.tuple(ids, fc.constantFrom('printenv DB_PASSWORD', 'printenv BUILD')).map((given) => call(...given)),
  fc.tuple(ids, fc.constantFrom('ok', 'Tr4vel9Kite', FILLER)).map((given) => result(...given)),
);
const turns = fc.oneof(
  { arbitrary: fc.record({ role: roles, content: plain }), weight: 6 },
  { arbitrary: messages, weight: 2 },
  fc.record({ role: roles, content: texts }),
  { arbitrary: toolTurns, weight: 5 },
  fc.constantFrom(
    user([{ type: 'file', file: { file_id: 'file-1' } }]),
    user([{ type: 'image_url', image_url: { url: 'https://example.com/a.png' } }]),
    user([{ type: 'text', text: 'Marked.', cache_control: { type: 'ephemeral' } }]),
    { role: 'assistant', content: 'Signed.', reasoning_details: [{ text: 'Hm.', signature: 'c2ln' }] },
  ),
);
const system = fc.constantFrom('Be brief.', 'Be brief.', 'Be brief.', 'password=Xk9#mP2vL', 'SSN: 412557309');
/** Requests with more and more of the same turns. Now and then the last differs, or what stands after them. */
const sessionsOf = (turns, system) =>
  fc
    .tuple(
      fc.array(turns, { minLength: 6, maxLength: 16 }),
      fc.array(fc.tuple(fc.nat(4), fc.option(turns, { freq: 2 }), system), { minLength: 3, maxLength: 6 }),
      fc.boolean(),
    )
    .map(([all, steps, isAscii]) => {
      let count = 3;
      return steps.map(([more, last, description]) => {
        count += more;
        const body = JSON.stringify({
          model: 'm',
          messages: [user(FILLER), ...all.slice(0, count), ...(last ? [last] : [])],
          tools: [{ type: 'function', function: { name: 'f', description } }],
        });
        return isAscii ? inAscii(body) : body;
      });
    });

const withValues = fc.oneof(messages, fc.record({ role: roles, content: texts }));
const sessions = fc.oneof(sessionsOf(turns, system), sessionsOf(withValues, fc.constant('Be brief.')));

/** It repeats values that a request may have shown, and placeholders that it may have had. */
const ANSWER = 'SSN: 412557309, SSN: 412557308, password=Xk9#mP2vL PERSON_k3f9a2bc7dq5 PERSON_k3f9a2bc7dq6.';

function direct(bodies, scope) {
  const findings = [];
  const own = scanner.audited(undefined, (...found) => findings.push(found));
  return bodies.map((body) => {
    const vault = own.vault({ key: KEY, scope });
    const { body: masked, stats, error } = vault.request(Buffer.from(body), 'openai-chat');
    const stream = scanner.text({ vault });
    return {
      masked: Buffer.from(masked).toString(),
      stats,
      error,
      findings: findings.splice(0),
      entries: JSON.stringify([...vault.entries]),
      isPrivate: vault.isPrivate,
      answer: stream.push(ANSWER) + stream.end(),
    };
  });
}

describe('with prefixes known, unknown or lost at random', () => {
  it.for([
    ['vault.request', direct, 300],
    ['an adapter', (bodies, scope) => exchanges(bodies, { mask: { key: KEY, scope } }), 80],
  ])('%s gives the same bytes, findings, counts and answers', async ([name, run, count]) => {
    let skipped = 0;
    let replayed = 0;
    let round = 0;
    await fc.assert(
      fc.asyncProperty(sessions, fc.infiniteStream(fc.boolean()), async (bodies, losses) => {
        const scope = `${name} ${round++}`;
        watch(() => true);
        vi.spyOn(KnownPrefixes.prototype, 'adding').mockImplementation(function* () {});
        const cold = await run(bodies, scope);
        vi.restoreAllMocks();
        const warm = watch();
        expect(await run(bodies, scope)).toEqual(cold);
        skipped += warm.skipped;
        replayed += warm.replayed;
        watch(() => losses.next().value);
        expect(await run(bodies, scope)).toEqual(cold);
      }),
      runs(count),
    );
    expect(Math.min(replayed, skipped - replayed)).toBeGreaterThan(count);
  });
});

describe('with what a scope remembers', () => {
  const secrets = fc.constantFrom('Tr0ub4dor3x', 'Other9Secret1');
  const steps = fc.record({
    gateway: fc.constantFrom(0, 0, 0, 1),
    step: fc.oneof(
      { arbitrary: fc.tuple(fc.constant('talk'), fc.array(fc.nat(1), { maxLength: 3 })), weight: 6 },
      { arbitrary: fc.tuple(fc.constantFrom('learn', 'learn', 'learn slowly'), secrets), weight: 3 },
      fc.constantFrom(['land'], ['land'], ['forget']),
    ),
  });

  /** Two gateways on one scanner, each with a store of its own. Returns what went upstream. */
  async function play(script, scope) {
    const sent = [];
    const gateways = [0, 1].map(() => {
      const map = new Map();
      const own = { map, isSlow: false, underway: [] };
      const store = {
        get: async (name) => map.get(name),
        set: async (name, value) => void map.set(name, value),
        async append(name, line) {
          const land = () => map.set(name, (map.get(name) ?? '') + line);
          if (own.isSlow) own.underway.push(land);
          else land();
        },
      };
      const fetch = async (_, { body }) => {
        sent.push(body);
        return Response.json({ object: 'chat.completion', choices: [] });
      };
      return Object.assign(own, { send: createFetch(scanner, { mask: { key: KEY, scope, store }, fetch }) });
    });
    const start = [FILLER, 'It was Tr0ub4dor3x.', 'Or else Other9Secret1.', 'Go on.', 'Go on.', 'Go on.'];
    for (const [at, { gateway, step }] of script.entries()) {
      const [kind, given] = step;
      const own = gateways[gateway];
      vi.setSystemTime(1e12 + at * 10);
      own.isSlow = kind === 'learn slowly';
      if (kind === 'forget') own.map.clear();
      if (kind === 'land') for (const land of own.underway.splice(0)) land();
      if (given === undefined) continue;
      const said =
        kind === 'talk' ? [...start, ...given.map((way) => `Way ${way}.`)] : [`password: ${given}`];
      const body = JSON.stringify({ model: 'm', messages: said.map(user) });
      await (await own.send('http://upstream.invalid/v1/chat/completions', { method: 'POST', body })).text();
    }
    return sent;
  }

  afterEach(() => void vi.useRealTimers());

  it('sends the same through forks, other stores, slow writes and an emptied store', async () => {
    let round = 0;
    let replayed = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(steps, { minLength: 8, maxLength: 14 }), async (script) => {
        const scope = `remembered ${round++}`;
        watch(() => true);
        vi.spyOn(KnownPrefixes.prototype, 'adding').mockImplementation(function* () {});
        const cold = await play(script, scope);
        vi.restoreAllMocks();
        const warm = watch();
        expect(await play(script, scope)).toEqual(cold);
        replayed += warm.replayed;
      }),
      runs(150),
    );
    expect(replayed).toBeGreaterThan(50);
  });
});

it.for([
  [
    'across text parts',
    [
      { type: 'text', text: 'to ana@nor' },
      { type: 'text', text: 'vale.com now' },
    ],
    'ana@norvale.com',
  ],
  ['as JSON writes it', JSON.stringify({ password: 'p@ss\\w0rd!77' }), 'password: p@ss\\\\w0rd!77'],
  ['in JSON', JSON.stringify({ password: 'p@ss\\new!77' }), 'password: p@ss\\new!77'],
  ['two strings deep', JSON.stringify({ body: '{"to":"ana\\u0040norvale.com"}' }), 'ana@norvale.com'],
])('knows the same of a value that a known turn has shown %s', ([name, content, said]) => {
  const body = Buffer.from(
    JSON.stringify({ messages: [name, FILLER, content, FILLER, FILLER, 'More.'].map(user) }),
  );
  const answer = () => {
    const vault = vaultOf();
    vault.request(body, 'openai-chat');
    const stream = scanner.text({ vault });
    return stream.push(`${said} then`) + stream.end();
  };
  const cold = answer();
  const seen = watch();
  expect([answer(), seen.skipped > 0]).toEqual([cold, true]);
});

it('has a replayed value remembered by a store that has not seen it', async () => {
  const turns = [FILLER, 'password=Xk9#mP2vL', FILLER, FILLER, 'More.'].map(user);
  const [first, summary] = [turns, [user('It was Xk9#mP2vL then.')]].map((messages) =>
    JSON.stringify({ model: 'm', messages }),
  );
  const options = { mask: { key: KEY, scope: 'a store of its own' } };
  await exchanges([first], options);
  const seen = watch();
  const sent = JSON.stringify(await exchanges([first, summary], options));
  expect([sent.includes('It was PASSWORD_'), seen.replayed]).toEqual([true, 1]);
});

it.for([
  ['a short turn', 'Look up C-123456'],
  ['a long string', `${FILLER}Look up C-123456`],
])("asks a user's validator again about %s", ([, text]) => {
  const ids = new Set();
  const recognizers = [{ entity: 'CUSTOMER', patterns: ['C-\\d{6}'], validate: (value) => ids.has(value) }];
  const own = createScanner({ recognizers });
  const turns = ['Hi', text, FILLER, FILLER, FILLER, 'More'].map((content) => ({ role: 'user', content }));
  const send = () =>
    String(own.vault({ key: KEY }).request(Buffer.from(JSON.stringify({ messages: turns }))).body);
  expect(send()).toContain('C-123456');
  ids.add('C-123456');
  expect(send()).not.toContain('C-123456');
});

describe('a known prefix', () => {
  const bodyOf = (list) => Buffer.from(JSON.stringify({ model: 'm', messages: list }));
  const opening = (first) => [first, FILLER, FILLER, FILLER, EMAIL].map(user);

  it.for([
    ['the same scope', () => ({}), 2],
    ['another scope', () => ({ scope: 'b' }), 0],
    ['another key', () => ({ key: 'k'.repeat(32) }), 0],
    ['another scanner', () => ({ scanner: createScanner({ entities: ['EMAIL_ADDRESS'] }) }), 0],
  ])('is looked up under %s, and found only if all is the same', ([name, options, skipped]) => {
    vaultOf({ scope: 'a' }).request(bodyOf(opening(name)));
    const seen = watch();
    const { body } = vaultOf({ scope: 'a', ...options() }).request(bodyOf([...opening(name), user('More.')]));
    expect([String(body).includes(EMAIL), seen.skipped]).toEqual([false, skipped]);
  });

  it('is not taken for one that differs far from its end', () => {
    const [clean, other] = ['x'.repeat(EMAIL.length), EMAIL].map((word) => [
      user('Hello.'),
      ...opening(`${FILLER} ${word} ${FILLER}`),
    ]);
    vaultOf().request(bodyOf(clean));
    expect(String(vaultOf().request(bodyOf(other)).body)).not.toContain(EMAIL);
  });

  it('keeps no value, and no text around one, that could be read without it', () => {
    const set = vi.spyOn(RecentMap.prototype, 'set');
    const body = bodyOf(['Sealed.', `Ferry mail: ${EMAIL}`, FILLER, FILLER, 'More.'].map(user));
    vaultOf().request(body);
    const kept = inspect(set.mock.calls, { depth: 12 });
    const sealed = set.mock.calls.flatMap(([, entries]) => entries[0]?.sealed ?? []).join();
    expect(sealed).not.toBe('');
    expect(kept + sealed).not.toMatch(new RegExp(`Ferry mail|${EMAIL}`));
    const seen = watch();
    expect([String(vaultOf().request(body).body).includes(EMAIL), seen.replayed]).toEqual([false, 1]);
  });

  it('does not give a vault the holders that another had before its request', () => {
    const body = bodyOf([
      user('Used.'),
      { role: 'system', content: `To ${EMAIL}` },
      ...opening('').slice(1, 4),
    ]);
    const holdersAfter = (role) => {
      const vault = vaultOf();
      vault.request(bodyOf([{ role, content: EMAIL }]));
      vault.request(body);
      return [...vault.entries][0].holders;
    };
    expect([holdersAfter('user'), holdersAfter('system')]).toEqual([['user', 'system'], ['system']]);
  });

  it('keeps its last calls readable, and no earlier ones', () => {
    const start = [user(FILLER), call('a', 'date'), result('a', FILLER), call('b', 'printenv DB_PASSWORD')];
    const calls = [...start, call('c', 'date'), result('c', FILLER)];
    vaultOf().request(bodyOf([...calls, user('Wait.')]));
    const seen = watch();
    const { body } = vaultOf().request(bodyOf([...calls, result('b', 'Tr4vel9Kite')]));
    expect([String(body).includes('Tr4vel9Kite'), seen.skipped]).toEqual([false, 2]);
  });

  it('leaves out a call with the result that has asked for it', () => {
    const rounds = ['a', 'b', 'c'].flatMap((id) => [
      call(id, 'printenv DB_PASSWORD'),
      result(id, `Tr4vel9Kite${id}`),
    ]);
    const list = [user(`Rounds. ${FILLER}`), ...rounds, user('Wait.')];
    vaultOf().request(bodyOf(list));
    const seen = watch();
    const { body } = vaultOf().request(bodyOf([...list, user('More.')]));
    expect([String(body).includes('Tr4vel9Kite'), seen.skipped]).toEqual([false, 4]);
  });

  describe('with signed turns', () => {
    const answers = ({ messages }) => [
      { type: 'thinking', thinking: messages.length === 5 ? 'Ask nora@kelt.org.' : 'Hm.' },
      { type: 'text', text: FILLER },
    ];
    const gateway = (provider, scope) => createFetch(scanner, { fetch: provider, mask: { key: KEY, scope } });
    async function talk(fetch, list, count) {
      for (let at = 0; at < count; at++)
        list.push({ role: 'assistant', content: await ask(fetch, list) }, user('Go on.'));
      return list;
    }

    it('leaves them out, but for one that we have edited', async () => {
      const fetch = gateway(signingProvider(answers), 'signed');
      const list = await talk(fetch, [user(FILLER)], 8);
      expect(JSON.stringify(list)).not.toContain('nora@kelt.org');
      const seen = watch();
      await ask(fetch, list);
      // Of 15 turns, the first, the edited one and the last three are read.
      expect(seen.skipped).toBe(10);
    });

    it('takes no other store for proof that we have edited none', async () => {
      const provider = signingProvider(answers);
      const [own, other] = [gateway(provider, 'two stores'), gateway(provider, 'two stores')];
      watch(() => true);
      vi.spyOn(KnownPrefixes.prototype, 'adding').mockImplementation(function* () {});
      const list = await talk(own, [user(FILLER)], 8);
      vi.restoreAllMocks();
      await expect(ask(other, list)).rejects.toThrow('Turn 5 is not as it was signed');
      await expect(ask(own, list)).resolves.toHaveLength(2);
    });
  });

  it('ends before a cache marker, which the next request has moved', () => {
    const part = (rest) => user([{ type: 'text', text: FILLER, ...rest }]);
    const marked = part({ cache_control: { type: 'ephemeral' } });
    vaultOf().request(bodyOf([...opening('Markers.'), marked, user('One.')]));
    const seen = watch();
    vaultOf().request(bodyOf([...opening('Markers.'), part(), user('One.'), marked]));
    expect(seen.skipped).toBeGreaterThan(2);
  });
});
