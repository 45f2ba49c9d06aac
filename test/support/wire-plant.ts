// Writes a value across the deltas of each channel of a stream, and into every copy of them. It knows
// the formats from their documentation and shares nothing with the tables under test.

const list = (value) => (Array.isArray(value) ? value : []);

function* messageTexts(message, choice) {
  for (const key of ['content', 'refusal', 'reasoning', 'reasoning_content'])
    yield [`${choice} ${key}`, message, key];
  yield [`${choice} transcript`, message?.audio, 'transcript'];
  for (const part of list(message?.content)) {
    yield [`${choice} content`, part, 'text'];
    for (const thought of list(part.thinking)) yield [`${choice} thinking`, thought, 'text'];
  }
  for (const call of list(message?.tool_calls))
    yield [`${choice} call ${call.index}`, call.function, 'arguments'];
}

/** By format: the places in an event that may hold a delta, as [channel, object, key]. */
const DELTAS = {
  *'openai-chat'(event) {
    for (const choice of list(event.choices)) yield* messageTexts(choice.delta, choice.index);
  },
  *'openai-completions'(event) {
    for (const choice of event.choices) yield [choice.index, choice, 'text'];
  },
  *'openai-responses'(event) {
    yield [[event.type, event.output_index, event.content_index, event.summary_index].join(), event, 'delta'];
  },
  *anthropic(event) {
    for (const key of ['text', 'thinking', 'partial_json', 'content']) yield [event.index, event.delta, key];
  },
  *gemini(event) {
    for (const part of list(event.candidates?.[0].content?.parts)) {
      yield [part.thought ?? 'text', part, 'text'];
      for (const arg of list(part.functionCall?.partialArgs)) yield [arg.jsonPath, arg, 'stringValue'];
    }
  },
  *ollama(event) {
    yield* messageTexts(event.message, 0);
    yield ['response', event, 'response'];
    yield ['thinking', event.message, 'thinking'];
  },
  *dashscope(event) {
    yield ['text', event.output, 'text'];
    for (const choice of list(event.output.choices)) yield* messageTexts(choice.message, 0);
  },
  *'ai-sdk-ui'(event) {
    yield [event.type + event.id, event, 'delta'];
    yield [event.toolCallId, event, 'inputTextDelta'];
  },
  *'bedrock-converse'({ contentBlockDelta: { delta, contentBlockIndex } = {} }) {
    yield ['text', delta, 'text'];
    yield ['reasoning', delta?.reasoningContent, 'text'];
    yield [contentBlockIndex, delta?.toolUse, 'input'];
  },
  *'bedrock-invoke'(event) {
    for (const inner of ['anthropic', 'bedrock-converse', 'openai-chat']) yield* DELTAS[inner](event);
    for (const key of ['outputText', 'generation']) yield [key, event, key];
    yield ['outputs', event.outputs?.[0], 'text'];
  },
  *cohere({ delta, index }) {
    for (const key of ['text', 'thinking']) yield [key, delta?.message?.content, key];
    yield ['plan', delta?.message, 'tool_plan'];
    yield [index, delta?.message?.tool_calls?.function, 'arguments'];
  },
  *'gemini-interactions'({ delta, index }) {
    for (const key of ['text', 'arguments']) yield [index, delta, key];
    yield [index, delta?.content, 'text'];
  },
  *'ag-ui'(event) {
    yield [event.type + (event.toolCallId ?? event.messageId), event, 'delta'];
  },
  *mcp(event) {
    for (const block of list(event.result?.content)) yield [block, block, 'text'];
    for (const tool of list(event.result?.tools)) yield [tool, tool, 'description'];
    yield ['instructions', event.result, 'instructions'];
  },
};

function* members(value) {
  if (value === null || typeof value !== 'object') return;
  for (const key of Object.keys(value)) {
    yield [value, key];
    yield* members(value[key]);
  }
}

export function findChannels(format, events) {
  const channels = new Map();
  for (const event of events) {
    for (const [name, holder, key] of DELTAS[format](event)) {
      if (typeof holder?.[key] !== 'string' || holder[key] === '') continue;
      if (!channels.has(name)) channels.set(name, []);
      channels.get(name).push({ event, holder, key, text: holder[key] });
    }
  }
  return [...channels.values()];
}

const prefixesOf = (texts) => {
  let soFar = '';
  return texts.map((text) => (soFar += text));
};

/** The value's pieces go into the first deltas, and the text of those follows the last piece. */
function withValue(texts, [first, second, third]) {
  const count = Math.min(3, texts.length);
  const opening = texts.slice(0, count).join('');
  const pieces = opening.startsWith('{')
    ? [`{"memo":"a\\n${first}`, second, `${third}",${opening.slice(1)}`]
    : [`SSN ${first}`, second, `${third} and ${opening}`];
  return [...pieces.slice(0, count - 1), pieces.slice(count - 1).join(''), ...texts.slice(count)];
}

function plantChannel(events, deltas, pieces, isCumulative) {
  const texts = deltas.map(({ text }, i) => (isCumulative ? text.slice(deltas[i - 1]?.text.length) : text));
  const planted = withValue(texts, pieces);
  const [before, after] = [prefixesOf(texts), prefixesOf(planted)];
  for (const [i, { event, holder, key, text }] of deltas.entries()) {
    holder[key] = isCumulative ? after[i] : planted[i];
    for (const part of list(event.rawEvent?.contents)) if (part.text === text) part.text = planted[i];
    if (event.logprobs?.text === text) event.logprobs.text = planted[i];
    for (const choice of event.choices ?? [event]) {
      if (choice.message?.content === before[i] && choice.delta) choice.message.content = after[i];
      for (const detail of list(choice.delta?.reasoning_details))
        if (detail.text === text) detail.text = planted[i];
      const logprobs = choice.logprobs?.content ?? choice.logprobs?.refusal ?? choice.logprobs;
      if (planted[i] !== text && list(logprobs).length > 0)
        logprobs.splice(0, Infinity, logprobOf(planted[i]));
    }
  }
  // A Cohere citation that happens to quote all of a text keeps to the same words.
  if (events.some(({ type }) => type === 'citation-start')) return;
  const isDelta = (holder) => deltas.some((delta) => delta.holder === holder);
  for (const [holder, key] of members(events.slice(events.indexOf(deltas.at(-1).event) + 1))) {
    if (holder[key] !== before.at(-1) || isDelta(holder)) continue;
    holder[key] = after.at(-1);
    if (list(holder.logprobs).length > 0) holder.logprobs = planted.map(logprobOf);
  }
}

function logprobOf(token) {
  const entry = { token, logprob: -1, bytes: [...Buffer.from(token)] };
  return { ...entry, top_logprobs: [entry] };
}

/** Returns the events with the value planted, and how many findings that makes. */
export function plant({ format, name }, original, pieces) {
  const events = structuredClone(original);
  const channels = findChannels(format, events);
  for (const deltas of channels)
    plantChannel(events, deltas, pieces, format === 'dashscope' && /cumulative/.test(name));
  let findings = channels.length;
  const value = pieces.join('');
  const shift = `SSN ${value} and `.length;
  for (const [holder, key] of members(events)) {
    const isCitation = holder.type === 'url_citation' || holder.type === 'container_file_citation';
    const isCohere = holder.type === 'TEXT_CONTENT' && /^(start|end)$/.test(key);
    if (/^(start|end)Index$/.test(key) || isCohere || (isCitation && /^(start|end)_index$/.test(key)))
      holder[key] += shift;
    const isCopy = format === 'ai-sdk-ui' && key === 'input';
    const isWhole = (format === 'gemini' && key === 'args') || (format === 'ollama' && key === 'arguments');
    if (isCopy || isWhole) holder[key] = { memo: `a\n${value}`, ...holder[key] };
    if (isWhole) findings++;
  }
  return { events, findings };
}

/** The events without what spells their text another way. */
export function withoutSpellings(events) {
  return JSON.parse(
    JSON.stringify(events, (key, value) =>
      /^(logprobs|context|rawEvent|match)$/.test(key)
        ? undefined
        : key === 'audio'
          ? value?.transcript
          : value,
    ),
  );
}
