// A server that sends a moderated answer as SSE, and a client that turns the events into what a reader sees.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { createModerator, toSse, wordLibraries } from 'commit-horizon/moderation';
import { emptyView, fromSse, reduce } from 'commit-horizon/moderation/reducer';

const ANSWER = `${'Stir the flour and the water. '.repeat(9)}Now brew the forbidden slime. ${'Keep stirring. '.repeat(50)}`;

/** Stands in for a model. A real request would be given the signal. */
async function* generate(signal) {
  for (const token of ANSWER.split(/(?= )/)) yield await sleep(2, token, { signal });
}

const moderator = createModerator({
  scorer: wordLibraries({ libraries: [{ name: 'sorcery', words: ['forbidden slime'] }] }),
  window: 32,
  stride: 8,
});

const server = createServer((request, response) => {
  const events = moderator.events(generate, {
    policy: { mode: request.url === '/retract' ? 'retract' : 'gate' },
  });
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const encode = async function* () {
    for await (const event of events) yield toSse(event);
  };
  pipeline(encode, response).catch(() => response.destroy());
});
await once(server.listen(0, '127.0.0.1'), 'listening');

for (const mode of ['gate', 'retract']) {
  const { body } = await fetch(`http://127.0.0.1:${server.address().port}/${mode}`);
  let view = emptyView;
  // In a browser, EventSource does this parsing.
  for (const [, type, data] of (await text(body)).matchAll(/event: (.*)\ndata: (.*)/g)) {
    view = reduce(view, fromSse(type, data));
  }
  console.log(
    `${mode}: ${view.status} as ${view.category}. The reader is left with "…${view.text.slice(-30)}"`,
  );
}
server.close();
