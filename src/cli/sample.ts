const PARAGRAPHS = [
  'Thanks for your patience. I looked into the order, and the delay comes from a payment that the bank declined twice before it went through. Nothing was charged more than once, and the parcel left the warehouse this morning.\n\n',
  '## What happened\n\n1. The first attempt, on 2024-03-14 at 09:41, timed out after 30 seconds.\n2. The second used the card 4111 1111 1111 1111 and was accepted for $1,249.50.\n3. A receipt went to dana@example.com a minute later.\n\n',
  "If you'd like to check this from your own code, the call below returns the order's history:\n\n```js\nconst response = await fetch('https://api.example.com/v2/orders/88213/events');\nconst { events } = await response.json();\nconsole.log(events.filter((event) => event.type === 'payment'));\n```\n\n",
  'Deliveries usually take three to five working days. Should the parcel not arrive by then, reply to this message and we will send a replacement at no cost. You can also change the address until the courier has picked it up, although that may add a day.\n\n',
];
const REPEATS = 4;

/** Close to a model's tokens: a word with its leading space, cut when long, and up to three digits. */
const TOKEN = / ?[A-Za-z]{1,7}|\d{1,3}|\s+| ?[^\sA-Za-z\d]{1,2}/gu;

function frame(delta: object, finishReason: string | null = null): string {
  const chunk = {
    id: 'chatcmpl-0123456789abcdefghijklmnopqrs',
    object: 'chat.completion.chunk',
    created: 1_700_000_000,
    model: 'sample-model-2024-01-01',
    service_tier: 'default',
    system_fingerprint: 'fp_0123456789',
    choices: [{ index: 0, delta, logprobs: null, finish_reason: finishReason }],
  };
  return `data: ${JSON.stringify(chunk)}\n\n`;
}

/** Text as OpenAI would stream it, about a token a frame. */
export function asChatStream(text: string): Buffer {
  const frames = [
    frame({ role: 'assistant', content: '' }),
    ...(text.match(TOKEN) ?? []).map((content) => frame({ content })),
    frame({}, 'stop'),
    'data: [DONE]\n\n',
  ];
  return Buffer.from(frames.join(''));
}

/** An invented support answer, with prose, numbers, code, a card and an email. */
export function sampleStream(): Buffer {
  return asChatStream(PARAGRAPHS.join('').repeat(REPEATS));
}
