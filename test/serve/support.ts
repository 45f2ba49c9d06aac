import { onTestFinished } from 'vitest';
import { startService } from '../../src/serve/index.js';
import { JSON_TYPE, send } from '../support/upstream.js';

export async function serve({ scanner = {}, ...settings } = {}) {
  const log: string[] = [];
  const plan = { port: 0, drainMs: 0, timeoutMs: 60_000, scanner, ner: undefined, ...settings };
  const service = await startService(plan, (line) => log.push(line));
  onTestFinished(() => service.drain());
  const raw = (path, body, headers: object = JSON_TYPE) =>
    send(service.url + path, { method: 'POST', headers, body });
  const post = async (path, body) => {
    const { status, text } = await raw(path, JSON.stringify(body));
    return { status, body: JSON.parse(text) };
  };
  /** Each result as its entity and the code points that it covers, in the order of the text. */
  const found = async (text, options = {}) => {
    const { body } = await post('/analyze', { text, language: 'en', ...options });
    if (!Array.isArray(body)) throw new Error(body.error);
    return body
      .sort((a, b) => a.start - b.start)
      .map(({ entity_type, start, end }) => `${entity_type} ${[...text].slice(start, end).join('')}`);
  };
  return { service, plan, url: service.url, log, raw, post, found };
}
