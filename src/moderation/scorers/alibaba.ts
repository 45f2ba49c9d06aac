import { type Fields, type OptionsOf, type RecordShape, WORDS, withDefaults } from '../../core/shape.js';
import { ENDPOINT, KEY, urlOf } from '../../services/http.js';
import type { Meter } from '../../services/service.js';
import type { Judgement, ScoreRequest, Scorer } from '../scoring/scorer.js';
import { connect, OPERATIONS } from './alibaba-client.js';
import { type Excerpt, FRAGMENT_LENGTH, Thread } from './alibaba-thread.js';
import { ChannelMemory } from './channel-memory.js';
import { checkScorerOptions, NAME } from './settings.js';

const FIELDS = {
  name: { ...NAME, default: 'alibaba' },
  endpoint: {
    ...ENDPOINT,
    about: "Your region's address, such as https://green-cip.cn-shanghai.aliyuncs.com.",
  },
  accessKeyId: KEY,
  accessKeySecret: KEY,
  securityToken: { ...KEY, about: 'For temporary credentials.' },
  operation: { kind: 'choice', values: OPERATIONS, default: 'TextModerationPlus' },
  service: { ...WORDS, about: 'Default: llm_response_moderation, or ai_art_detection for TextModeration.' },
} as const satisfies Fields;

const REQUIRED = ['endpoint', 'accessKeyId', 'accessKeySecret'] as const;

export interface AlibabaModerationOptions extends OptionsOf<typeof FIELDS, (typeof REQUIRED)[number]> {}

export const ALIBABA_SHAPE: RecordShape = { kind: 'record', fields: FIELDS, required: REQUIRED };

const unmetered: Meter = async () => {};

/** Scores with Alibaba Cloud's text moderation, which joins a session's fragments itself. */
export function alibabaModeration(options: AlibabaModerationOptions): Scorer {
  const {
    name,
    endpoint,
    accessKeyId,
    accessKeySecret,
    securityToken,
    operation,
    service = operation === 'TextModeration' ? 'ai_art_detection' : 'llm_response_moderation',
  } = withDefaults(FIELDS, checkScorerOptions(ALIBABA_SHAPE, options));
  const url = urlOf(endpoint, '');
  const send = connect({ name, url, accessKeyId, accessKeySecret, securityToken, operation, service });
  const memory = new ChannelMemory<Thread>();
  /** For texts that stand alone, so that a retry goes on from where the last attempt stopped. */
  const attempts = new WeakMap<ScoreRequest, Thread>();

  function earlierThread(request: ScoreRequest, excerpt: Excerpt): Thread | undefined {
    const { position, requestId, kind } = request;
    if (position) return memory.of(requestId).get(position.channel);
    const attempt = attempts.get(request);
    if (attempt || kind !== 'final') return attempt;
    // A final check names no channel, but its text carries on from that channel's windows.
    return memory.find(requestId, (thread) => thread.isContinuedBy(excerpt));
  }

  async function judge(request: ScoreRequest, meter: Meter): Promise<Judgement> {
    const { text, position, requestId, kind } = request;
    const excerpt = { start: position?.start ?? 0, text };
    const earlier = earlierThread(request, excerpt);
    if (!earlier && !position && text.length <= FRAGMENT_LENGTH && /\S/.test(text)) {
      await meter(text);
      return send(text, undefined);
    }
    const thread = earlier?.for(excerpt) ?? new Thread(excerpt);
    if (position) memory.of(requestId).set(position.channel, thread);
    else attempts.set(request, thread);
    if (kind === 'session') thread.forgetBefore(excerpt.start);
    return thread.judge(excerpt, send, meter);
  }

  return {
    name,
    limits: { maxBatchSize: 1, callsPerSecond: 100, ordered: true, metered: true },
    async score(requests, _signal, meter = unmetered) {
      const judgements: Judgement[] = [];
      for (const request of requests) judgements.push(await judge(request, meter));
      return judgements;
    },
    release: (requestId) => memory.release(requestId),
  };
}
