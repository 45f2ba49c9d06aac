// Random sessions of agents in two scopes, through two replicas that share a store.

import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createFetch, createRedisStore } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { runs } from '../support/arbitraries.js';
import { hasValkey, startValkey } from '../support/valkey.js';
import { defaultScanner } from '../support/wire.js';
import { ask, readOf, signingProvider } from './signing.js';
import { KEY, PLACEHOLDERS } from './support.js';

/** Each with the text that gives it away. */
const VALUES = [
  ['Tr4vel9Kite', 'DB_PASSWORD=Tr4vel9Kite'],
  ['q8Zr4Lm2Xv9Tb6Wn1Kd7Hs3Pj5Yc0Fa', 'WEATHER_API_KEY=q8Zr4Lm2Xv9Tb6Wn1Kd7Hs3Pj5Yc0Fa'],
  ['536228145', 'My SSN is 536228145.'],
  ['mira.holt@norvale.com', 'Write to mira.holt@norvale.com.'],
  ['sunflower', 'MAIL_PASSWORD=sunflower'],
];
const PLAIN_WORD = 'sunflower';

const step = fc.record({
  session: fc.nat(2),
  replica: fc.nat(1),
  isStreamed: fc.boolean(),
  value: fc.nat(VALUES.length - 1),
  says: fc.constantFrom('labelled', 'labelled', 'bare', 'nothing'),
  history: fc.constantFrom('kept', 'kept', 'kept', 'trimmed', 'summarised'),
  thinks: fc.boolean(),
});

const SCOPES = ['one', 'one', 'other'];
const withoutThinking = ({ role, content }) => ({
  role,
  content: content.filter(({ type }) => type !== 'thinking'),
});
const userTurn = (text) => ({ role: 'user', content: [{ type: 'text', text }] });

function rewritten(messages, history) {
  if (history === 'kept' || messages.length === 0) return messages;
  if (history === 'trimmed') return messages.slice(-1).map(withoutThinking);
  return [userTurn(`So far: ${messages.at(-1).content.find(({ type }) => type === 'text').text}`)];
}

/** The marker moves to the last turn, as agents have it. */
const withMarker = (messages) =>
  messages.map((message, at) =>
    at < messages.length - 1
      ? message
      : { ...message, content: [{ ...message.content[0], cache_control: { type: 'ephemeral' } }] },
  );

async function play(steps, stores, run) {
  /** By scope: the placeholders that the provider has seen, and the values that were masked. */
  const seen = { one: new Set(), other: new Set() };
  const masked = { one: new Set(), other: new Set() };
  const sessions = SCOPES.map(() => ({ messages: [], sent: [] }));
  let now = { scope: '', at: 0, thinks: false };
  const provider = signingProvider(({ messages }) => {
    const own = [
      ...new Set(
        JSON.stringify(messages)
          .replace(/Others:[^"]*/g, '')
          .match(PLACEHOLDERS),
      ),
    ];
    const foreign = [...seen[now.scope === 'one' ? 'other' : 'one']];
    for (const placeholder of own) seen[now.scope].add(placeholder);
    const thinking = { type: 'thinking', thinking: `Perhaps ask nora${now.at}@kelt.org, or 412-55-7301.` };
    return [
      ...(now.thinks ? [thinking] : []),
      {
        type: 'text',
        text: `In step ${now.at} of this work I went on with (${own.join(') and then with (')}). Others: ${foreign.join(' ')}`,
      },
      {
        type: 'tool_use',
        id: `toolu_${now.at}`,
        name: 'write',
        input: { used: own, fixture: 'nora.vik@kelt.org' },
      },
    ];
  });
  const moderator = createModerator({
    scorer: { name: 'lenient', score: (batch) => batch.map(() => ({ scores: {} })) },
  });
  const replicas = stores.map((store, at) =>
    createFetch(defaultScanner, {
      fetch: provider,
      mask: { key: KEY, store, scopeHeader: 'x-tenant' },
      ...(at === 1 && { moderator }),
    }),
  );

  for (const [
    at,
    { session: index, replica, isStreamed, value: which, says, history, thinks },
  ] of steps.entries()) {
    const [session, scope] = [sessions[index], SCOPES[index]];
    const [value, labelled] = VALUES[which];
    const isBare = says === 'bare' && value !== PLAIN_WORD;
    const said = says === 'labelled' ? labelled : isBare ? `Try ${value} there` : 'Go on';
    session.messages = [...rewritten(session.messages, history), userTurn(`Step ${at}. ${said}`)];
    if (history !== 'kept') session.sent = [];
    now = { scope, at, thinks };
    const content = await ask(replicas[replica], withMarker(session.messages), isStreamed, {
      'x-tenant': `${scope} ${run}`,
    });

    const sent = provider.requests.at(-1).messages.map(readOf);
    expect(sent.slice(0, session.sent.length), 'a turn has changed').toEqual(session.sent);
    const wasMasked = masked[scope].has(value) || value.includes('@');
    if (isBare) expect(sent.at(-1).includes(value), 'a bare value').toBe(!wasMasked);
    if (says === 'labelled') masked[scope].add(value);
    for (const each of masked[scope])
      expect(sent.slice(session.sent.length).join(), 'a leak').not.toContain(each);

    const { text } = content.find(({ type }) => type === 'text');
    const { input } = content.at(-1);
    const asked = JSON.stringify(session.messages);
    expect(text).toContain(`(${input.used.join(') and then with (')}). Others: `);
    expect(text.split('Others: ')[1]).toMatch(/^(?:<\w+> ?)*$/);
    expect(input.fixture).toBe('nora.vik@kelt.org');
    for (const each of input.used) expect(asked, 'a value that is not exact').toContain(each);
    for (const each of input.used) expect([...VALUES.map(([own]) => own), input.fixture]).toContain(each);
    if (says === 'labelled') expect(input.used).toContain(value);
    expect(JSON.stringify(content)).not.toMatch(/nora\d|412-55/);
    session.messages.push({ role: 'assistant', content });
    session.sent = sent;
  }
}

function check(stores) {
  let run = 0;
  const sessions = fc.array(step, { minLength: 6, maxLength: 16 });
  return fc.assert(
    fc.asyncProperty(sessions, (steps) => play(steps, stores, run++)),
    runs(25),
  );
}

describe('random sessions leak nothing, change no turn, restore exactly and cross no scope', () => {
  it('with a store that has only get and set', () => {
    const records = new Map();
    const store = {
      get: async (name) => records.get(name),
      set: async (name, value) => records.set(name, value),
    };
    return check([store, store]);
  });

  it.skipIf(!hasValkey)('with Valkey or Redis', async () => {
    const { url } = await startValkey();
    const stores = [createRedisStore({ url }), createRedisStore({ url })];
    for (const store of stores) onTestFinished(store.close);
    await check(stores);
  });
});
