import { setImmediate as nextTurn } from 'node:timers/promises';
import { createWebTransform, redactIterable } from '../../src/index.js';
import { readAll } from '../support/adapters.js';
import { JSON_TYPE, respond, startUpstream } from '../support/upstream.js';
import { defaultScanner } from '../support/wire.js';

export const NAME = 'Ysolde Marwick';
export const PLACE = 'Quillhaven';
export const PERSON = /PERSON_[a-z\d]{12}/g;

const spans = (text, pattern, entity) =>
  Array.from(text.matchAll(pattern), ({ 0: value, index }) => ({
    entity,
    start: index,
    end: index + value.length,
    score: 0.9,
  }));

export const byList = (text) => [
  ...spans(text, /Ysolde Marwick|José Ñandú|李小龙/g, 'PERSON'),
  ...spans(text, /Quillhaven/g, 'LOCATION'),
];

/** Finds ranges that mean nothing, and depend on every character of the text. */
export function byHash(text) {
  let hash = 7;
  for (const character of text) hash = (Math.imul(hash, 31) + character.codePointAt(0)) >>> 0;
  const edges = [0];
  for (const character of text) edges.push(edges.at(-1) + character.length);
  return [3, 11].flatMap((shift) => {
    const from = (hash >>> shift) % (edges.length - 1);
    const to = Math.min(edges.length - 1, from + 1 + ((hash >>> (shift + 9)) % 24));
    return [{ entity: shift === 3 ? 'PERSON' : 'LOCATION', start: edges[from], end: edges[to], score: 1 }];
  });
}

/** A model that answers after `turns()` turns of the event loop, so a later call may overtake an earlier one. */
export function standIn({ judge = byList, turns = () => 1, batching = {} } = {}) {
  const asked: string[] = [];
  const answered: string[] = [];
  return {
    name: 'stand-in',
    batching: { maxWaitMs: 0, backoffMs: 1, ...batching },
    asked,
    answered,
    async find(texts) {
      asked.push(...texts);
      for (let left = turns(); left > 0; left--) await nextTurn();
      answered.push(...texts);
      return texts.map((text) => judge(text));
    },
  };
}

export async function redactText(deltas, { scanner = defaultScanner, ...options } = {}) {
  let text = '';
  for await (const piece of redactIterable(scanner, [deltas].flat(), { ner: standIn(), ...options }))
    text += piece;
  return text;
}

export async function redactBytes(input, { scanner = defaultScanner, size = Infinity, ...options } = {}) {
  const bytes = Buffer.from(input);
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += size)
    chunks.push(bytes.subarray(at, Math.min(bytes.length, at + size)));
  const reports: object[] = [];
  const onReport = (report) => reports.push(report);
  const transform = createWebTransform(scanner, { ner: standIn(), onReport, ...options });
  const read = await readAll(ReadableStream.from(chunks).pipeThrough(transform));
  return { ...read, text: read.bytes.toString(), report: reports[0] };
}

/** Presidio's analyzer, whose offsets are code points. */
export function startAnalyzer(judge = byList) {
  return startUpstream((response, { body }) => {
    const { text } = JSON.parse(body);
    const point = (offset) => Array.from(text.slice(0, offset)).length;
    const results = judge(text).map(({ entity, start, end, score }) => ({
      entity_type: entity,
      start: point(start),
      end: point(end),
      score,
    }));
    respond(JSON.stringify(results), JSON_TYPE)(response);
  });
}
