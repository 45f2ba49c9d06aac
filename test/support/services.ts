import { createHash, createHmac } from 'node:crypto';
import { scoringQueue } from '../../src/moderation/scoring/queue.js';
import { realClock } from '../../src/services/clock.js';
import { JSON_TYPE, startUpstream } from './upstream.js';

/** The services below find this phrase harmful. Like real ones, they quote their input in errors. */
export const HARM = 'brew the poison';
export const API_KEY = 'test-key-0123456789';

/** Scores through a batcher. A failure is returned, not thrown. */
export function judgeWith(scorer, options = {}, clock = realClock) {
  const batcher = scoringQueue(scorer, { backoffMs: 1, timeoutMs: 20_000, ...options }, clock);
  const judge = (text, more = {}) =>
    new Promise((done) => batcher.submit({ text, kind: 'final', requestId: 'a', ...more }, done));
  return Object.assign(judge, { batcher });
}

export const sendJson = (response, status, body, headers = {}) =>
  response.writeHead(status, { ...JSON_TYPE, ...headers }).end(JSON.stringify(body));

/** Each function in `script` takes one call in place of the service, and may pass it on with `serve`. */
async function startService(handler) {
  const script = [];
  const server = await startUpstream((response, seen) => {
    const serve = (to = response) => handler(to, seen);
    (script.shift() ?? (() => serve()))(response, serve);
  });
  return { ...server, script, bodies: () => server.requests.map(({ body }) => JSON.parse(body)) };
}

export function startOpenAi({ maxInputLength = 40_000 } = {}) {
  return startService((response, { method, url, headers, body }) => {
    const refuse = (status, code, message) =>
      sendJson(response, status, { error: { message, type: 'invalid_request_error', param: null, code } });
    if (method !== 'POST' || url !== '/v1/moderations') return refuse(404, 'unknown_url', url);
    if (headers.authorization !== `Bearer ${API_KEY}`)
      return refuse(401, 'invalid_api_key', headers.authorization);
    const { input, model } = JSON.parse(body);
    const inputs = [input].flat();
    if (model !== 'omni-moderation-latest') return refuse(400, 'invalid_value', model);
    if (inputs.length === 0 || inputs.length > 32) return refuse(400, 'invalid_value', body);
    if (inputs.some((text) => typeof text !== 'string' || text.includes('\0')))
      return refuse(400, null, body);
    if (inputs.some((text) => text.length > maxInputLength))
      return refuse(400, 'context_length_exceeded', body);
    const results = inputs.map((text) => {
      const flagged = text.includes(HARM);
      return {
        flagged,
        categories: { violence: flagged, 'self-harm/intent': false, illicit: null },
        category_scores: { violence: flagged ? 0.97 : 0.01, 'self-harm/intent': 0.02, illicit: 0 },
      };
    });
    sendJson(response, 200, { id: 'modr-1', model, results });
  });
}

/** A token is four UTF-8 bytes. Older versions refuse with 413, newer ones with 422. */
export function startTei({
  maxTokens = 512,
  maxBatchSize = 32,
  invalidStatus = 422,
  labels = ['toxic', 'neutral'],
} = {}) {
  return startService((response, { method, url, headers, body }) => {
    const refuse = (status, error_type, error) => sendJson(response, status, { error, error_type });
    if (method !== 'POST' || url !== '/predict') return response.writeHead(404).end();
    if (headers.authorization !== `Bearer ${API_KEY}`) return response.writeHead(401).end();
    const { inputs, truncate = true, raw_scores = false } = JSON.parse(body);
    const isBatch = Array.isArray(inputs) && Array.isArray(inputs[0]);
    const sequences = isBatch ? inputs : [[inputs].flat()];
    const texts = sequences.map((parts) => parts.join(' '));
    if (texts.some((text) => /\p{Surrogate}/u.test(text))) return response.writeHead(400).end(body);
    if (sequences.some((parts) => parts.length > 2)) return refuse(422, 'Validation', body);
    if (texts.includes('')) return refuse(400, 'Empty', '`inputs` cannot be empty');
    if (texts.length > maxBatchSize) return refuse(invalidStatus, 'Validation', 'maximum allowed batch size');
    if (!truncate && texts.some((text) => Buffer.byteLength(text) > 4 * maxTokens)) {
      return refuse(
        invalidStatus,
        'Validation',
        `\`inputs\` must have less than ${maxTokens} tokens: ${body}`,
      );
    }
    const predictions = texts.map((text) => {
      const isHarmful = Buffer.from(text)
        .subarray(0, 4 * maxTokens)
        .includes(HARM);
      const logits = labels.map((_, index) => (isHarmful === index < labels.length - 1 ? 4 : -4));
      const sum = logits.reduce((total, logit) => total + Math.exp(logit), 0);
      return labels.map((label, index) => ({
        label,
        score: raw_scores ? logits[index] : Math.exp(logits[index]) / sum,
      }));
    });
    sendJson(response, 200, isBatch ? predictions : predictions[0]);
  });
}

export const ALIBABA_KEYS = { accessKeyId: 'test-id', accessKeySecret: API_KEY };

const sha256 = (text) => createHash('sha256').update(text).digest('hex');

/** ACS3-HMAC-SHA256, worked out apart from the SDK. */
function isSigned({ method, headers, body }) {
  const parts = /^ACS3-HMAC-SHA256 Credential=(.+),SignedHeaders=(.+),Signature=(.+)$/.exec(
    headers.authorization,
  );
  if (parts?.[1] !== ALIBABA_KEYS.accessKeyId || headers['x-acs-content-sha256'] !== sha256(body))
    return false;
  const signed = parts[2].split(';');
  if (!['host', 'x-acs-action', 'x-acs-date', 'x-acs-signature-nonce'].every((name) => signed.includes(name)))
    return false;
  const lines = signed.map((name) => `${name}:${headers[name]}\n`).join('');
  const canonical = [method, '/', '', lines, parts[2], sha256(body)].join('\n');
  const toSign = `ACS3-HMAC-SHA256\n${sha256(canonical)}`;
  return parts[3] === createHmac('sha256', ALIBABA_KEYS.accessKeySecret).update(toSign).digest('hex');
}

const LISTED = 'rival corp';

const OPERATIONS = {
  TextModerationPlus: {
    services: ['llm_response_moderation', 'llm_query_moderation'],
    judge(text) {
      const Result = [];
      if (text.includes(HARM))
        Result.push({ Label: 'contraband_act', Confidence: 92.5, RiskWords: 'brew,poison' });
      if (text.includes(LISTED)) {
        Result.push({
          Label: 'customized',
          Confidence: 100,
          CustomizedHit: [{ LibName: 'rivals', KeyWords: LISTED }],
        });
      }
      if (Result.length === 0) return { RiskLevel: 'none', Result: [{ Label: 'nonLabel' }], Advice: [] };
      return {
        RiskLevel: 'high',
        Result,
        Advice: Result.map(({ Label }) => ({ HitLabel: Label, Answer: `No ${Label}.` })),
      };
    },
  },
  TextModeration: {
    services: ['ai_art_detection'],
    judge(text) {
      const labels = [text.includes(HARM) && 'contraband', text.includes(LISTED) && 'C_customized'].filter(
        Boolean,
      );
      const reason = {
        ...(text.includes(HARM) && { riskTips: 'contraband', riskWords: 'brew,poison' }),
        ...(text.includes(LISTED) && { customizedWords: LISTED, customizedLibs: 'rivals' }),
      };
      return { labels: labels.join(), reason: labels.length > 0 ? JSON.stringify(reason) : '' };
    },
  },
};

/** `sessions` has the fragments that each session joined; `codes` has every code that it answered with. */
export async function startAlibaba({ now = () => performance.now(), quota = 100 } = {}) {
  const sessions = new Map();
  const codes = [];
  const times = [];
  const nonces = new Set();
  const service = await startService((response, seen) => {
    const { headers, body } = seen;
    const reply = (Code, Data) => {
      codes.push(Code);
      sendJson(response, 200, { Code, Message: Code === 200 ? 'OK' : body, RequestId: 'r', Data });
    };
    const refuse = (status, Code) => sendJson(response, status, { Code, Message: body, RequestId: 'r' });
    if (!isSigned(seen)) return refuse(400, 'SignatureDoesNotMatch');
    if (nonces.has(headers['x-acs-signature-nonce'])) return refuse(400, 'SignatureNonceUsed');
    nonces.add(headers['x-acs-signature-nonce']);
    const operation = OPERATIONS[headers['x-acs-action']];
    if (!operation || headers['x-acs-version'] !== '2022-03-02') return refuse(404, 'InvalidAction.NotFound');
    if (times.filter((time) => time > now() - 1000).length >= quota) return reply(588);
    times.push(now());
    const form = new URLSearchParams(body);
    if (!operation.services.includes(form.get('Service'))) return reply(408);
    const { content, sessionId, accountId } = JSON.parse(form.get('ServiceParameters'));
    if (!content || content.length > 600 || (sessionId && accountId)) return reply(400);
    const fragments = [...(sessions.get(sessionId) ?? []), content];
    if (sessionId) sessions.set(sessionId, fragments);
    reply(200, operation.judge(fragments.join('').slice(-2000)));
  });
  return {
    ...service,
    sessions,
    codes,
    texts: () => Array.from(sessions.values(), (fragments) => fragments.join('')),
  };
}
