import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { locateJson } from '../../src/json/parser.js';
import { runs } from '../support/arbitraries.js';
import { CHAT_END, chatText, run, SSN, samples, sse, toolChunk } from '../support/wire.js';

const blank = fc.constantFrom('', '', ' ', '\t ');
const escapeUnits = (text) =>
  text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** JSON for a string, with some characters escaped that need not be. */
const spelled = (texts) =>
  fc.tuple(texts, fc.nat(7)).map(([text, step]) => {
    const spell = (char, i) =>
      step > 0 && i % step === 0 ? escapeUnits(char) : JSON.stringify(char).slice(1, -1);
    return `"${[...(text as string)].map(spell).join('')}"`;
  });

const anyText = fc.string({ unit: fc.constantFrom(...'ab"\\/\n é中😀{}[]:,', '\ud800'), maxLength: 12 });
const key = spelled(fc.constantFrom('a', 'b', 'é', '__proto__', 'content', 'delta'));
const join = (open, close) => (parts) => open + parts.join(',') + close;
const padded = (json) => fc.tuple(blank, json, blank).map((parts) => parts.join(''));
const member = (name, value) => fc.tuple(padded(name), padded(value)).map((parts) => parts.join(':'));

const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 6 },
    spelled(anyText),
    fc.constantFrom('0', '-0', '1.50', '-12e+3', '1E-2', 'true', 'false', 'null'),
    fc.array(padded(tie('value')), { maxLength: 3 }).map(join('[', ']')),
    fc.array(member(key, tie('value')), { maxLength: 4 }).map(join('{', '}')),
  ),
}));

const damaged = (texts) =>
  fc
    .tuple(texts, fc.nat(), fc.nat(2), fc.constantFrom('', ...'"\\,:{}[]0e.-\n\x01u '))
    .map(([text, place, length, insert]) => {
      const at = place % (text.length + 1);
      return (text.slice(0, at) + insert + text.slice(at + length)).toWellFormed();
    });

function toValue(node) {
  if (node.type === 'array') return node.children.map(toValue);
  if (node.type !== 'object') return node.type === 'string' ? node.text : JSON.parse(node.raw);
  return Object.fromEntries(
    node.children.filter((child) => !child.shadowed).map((child) => [child.key, toValue(child)]),
  );
}

function parseOrUndefined(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

describe('locating values', () => {
  it('agrees with JSON.parse on what is valid and what it means', () => {
    fc.assert(
      fc.property(fc.oneof(padded(value), damaged(value)), (json) => {
        const bytes = Buffer.from(json).toString('latin1');
        for (const root of [
          locateJson({ text: json, unit: 'text' }),
          locateJson({ text: bytes, unit: 'bytes' }),
          locateJson({ text: bytes, unit: 'bytes', bytes: Buffer.from(json) }),
        ]) {
          expect(root && toValue(root)).toEqual(parseOrUndefined(json));
        }
      }),
      runs(3000),
    );
  });

  it('goes 128 levels deep', () => {
    const nested = (depth) => ({ text: `${'['.repeat(depth)}${']'.repeat(depth)}`, unit: 'text' as const });
    expect(toValue(locateJson(nested(128)))).toEqual(JSON.parse(nested(128).text));
    expect(() => locateJson(nested(129))).toThrow('128 levels');
  });

  it('finds the delta that JSON.parse finds, whatever surrounds it', () => {
    const around = (name, inner) =>
      fc
        .tuple(
          fc.array(member(key, value), { maxLength: 2 }),
          member(spelled(fc.constant(name)), inner),
          fc.array(member(fc.constant('"a"'), value), { maxLength: 2 }),
        )
        .map((parts) => `{${parts.flat().join(',')}}`);
    const frame = (text) =>
      around(
        'choices',
        around('delta', around('content', spelled(fc.constant(text)))).map((choice) => `[${choice}]`),
      );
    fc.assert(
      fc.property(frame('é 412-55'), frame('-7301 😀'), (...frames) => {
        const input = frames.map((json) => `data: ${json}\n\n`).join('') + CHAT_END;
        expect(chatText(run('openai-chat', input).text)).toBe('é <US_SSN> 😀');
      }),
      runs(300),
    );
  });
});

describe('frame shapes', () => {
  const newScanner = () => createScanner({ entities: ['US_SSN'] });
  const outcome = (scanner, format, input) => {
    const { wire, text } = run(format, input, { scanner });
    return { text, stats: wire.stats, state: wire.state, error: wire.error?.message };
  };

  it('read the values in their holes as the full parser does', () => {
    const frame = (text, json, number) =>
      `data: {"id":${text},"n":${number},"x":${text},"choices":[{"delta":{"content":${text},` +
      `"tool_calls":[{"function":{"arguments":${json}}}]},"logprobs":{"top_logprobs":${json}}}]}\n\n`;
    const taught = newScanner();
    run('openai-chat', frame('"a"', '{}', '1'), { scanner: taught });
    const text = spelled(fc.oneof(anyText, fc.constant(`é ${SSN}`)));
    const number = fc.constantFrom('0', '-1.5e3');
    const frames = fc.tuple(text, value, number).map((parts) => frame(...parts));
    fc.assert(
      fc.property(fc.oneof(frames, damaged(frames)), (input) => {
        expect(outcome(taught, 'openai-chat', input)).toEqual(outcome(newScanner(), 'openai-chat', input));
      }),
      runs(500),
    );
  });

  it.for(samples())('change nothing in damaged copies of $name', ({ format, bytes }) => {
    const taught = newScanner();
    const opening = bytes.toString().slice(0, 2500);
    run(format, bytes, { scanner: taught });
    fc.assert(
      fc.property(damaged(fc.constant(opening)), (input) => {
        const result = outcome(taught, format, input);
        expect(result).toEqual(outcome(newScanner(), format, input));
        expect(result.error ?? '').not.toMatch(/^Scanning failed/);
      }),
      runs(40),
    );
  });

  it('do not let a value of one type stand for another', () => {
    const done = (logprobs) => sse({ type: 'response.output_text.done', text: SSN, logprobs });
    const scanner = newScanner();
    run('openai-responses', done([]), { scanner });
    expect(run('openai-responses', done([{ token: SSN }]), { scanner }).text).not.toContain(SSN);
    run('openai-chat', sse(toolChunk({ a: 1 })), { scanner });
    expect(run('openai-chat', sse(toolChunk('412-55'), toolChunk('-7301')), { scanner }).text).not.toContain(
      '412',
    );
  });

  it('stay right when there are more than the matcher keeps', () => {
    const frame = (i, text) =>
      `data: {"${'k'.repeat(4000)}${i}":1,"choices":[{"delta":{"content":"${text}"}}]}\n\n`;
    const stream = (...texts) =>
      Array.from({ length: 700 }, (_, i) => texts.map((text) => frame(i % 350, text)).join('')).join('');
    expect(run('openai-chat', stream('412-', '55-7301 ')).text === stream('<US_SSN>', ' ')).toBe(true);
  });
});
