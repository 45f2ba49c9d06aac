// Whether a response says that its text is complete or was cut off. Providers say so in much the same words,
// so one rule serves the known formats, the described ones and the unknown.

import type { JsonNode } from '../json/node.js';

export type Outcome = 'complete' | 'cut';

const REASON_KEY = /^(?:(?:finish|stop|done|completion)_?reason|stop_type)$/i;
const NO_REASON = /^(?:null|none|(?:finish_reason_)?unspecified)?$/i;
/** Any other reason is a limit, a filter, a failure or one that is new. */
const COMPLETE =
  /^(?:stop(?:ped|_?sequence|_word)?|end(?:_?turn|_of_text)?|eos(?:_token)?|word|finish(?:ed)?|completed?|done|success|(?:tool|function)[_-]?(?:calls?|use))$/i;
const CUT = /(?:^|[._ -])(?:error|failed|incomplete|abort(?:ed)?|cancell?ed|exceeded|truncated)$/i;
const DONE_KEY = /^(?:done|stop|finished|is_?final)$/i;
const EVENT_KEY = /^(?:type|event|event_type)$/;

function outcomeOfReason(at: JsonNode): Outcome | undefined {
  // vLLM's `stop_reason` is the stop sequence that it met.
  if (at.key !== 'finish_reason' && at.parent!.get('finish_reason')?.type === 'string') return undefined;
  // The AI SDK's models give an object.
  const reason = at.type === 'string' ? at : at.get('unified');
  if (reason?.type !== 'string') return undefined;
  at.consulted = true;
  const text = String(reason.consult());
  return NO_REASON.test(text) ? undefined : COMPLETE.test(text) ? 'complete' : 'cut';
}

/** For a member `depth` levels below the top of its frame. */
export function outcomeOf(at: JsonNode, depth: number): Outcome | undefined {
  const { key } = at;
  if (key === undefined || key.length > 20) return undefined;
  if (REASON_KEY.test(key)) return outcomeOfReason(at);
  if (depth === 1 && at.type === 'literal' && at.raw === 'true')
    return key === 'stopped_limit' ? 'cut' : DONE_KEY.test(key) ? 'complete' : undefined;
  const isState = depth === 1 ? key === 'status' || EVENT_KEY.test(key) : depth === 2 && key === 'status';
  return isState && at.type === 'string' && CUT.test(String(at.consult()).slice(-16)) ? 'cut' : undefined;
}
