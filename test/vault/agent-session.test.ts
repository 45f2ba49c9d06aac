// A coding agent's session through the one command, with no config. The requests have the shape of Codex's: the
// Responses API with `store: false`, the whole history in each turn, a function for the shell and a custom tool for patches.

import OpenAI from 'openai';
import { expect, it } from 'vitest';
import { scratchUser, startProxyCommand } from '../cli/support.js';
import { SSE, startUpstream } from '../support/upstream.js';

const PASSWORD = ['Vq7!rT2x', 'mZ9pLw4'].join('-');
const STRIPE_KEY = ['sk', 'live', '51Hq8ZkT3vBn6YwR2mXc9LpD4'].join('_');
const TOKEN = ['ghp', 'Zk3Tq8Vn2Bw7Ym4Xc9Lp5Dr6Hs1Fg0Ja2QeU'].join('_');
const EMAIL = 'ana.keller@norvale.com';

const ENV = `PORT=3000
DATABASE_URL=postgres://app:${PASSWORD}@db.internal:5432/shop
STRIPE_SECRET_KEY=${STRIPE_KEY}
GITHUB_TOKEN="${TOKEN}"
ADMIN_EMAIL=${EMAIL}
DB_PASSWORD=test
`;
const PACKAGE = '{ "scripts": { "check": "npm test" } }\n';
/** The model makes these values up. */
const LOGIN_TEST = `const user = { email: 'jordan.pike@brightmail.io', password: 'Tr0ub4dor&3xyz', phone: '+1 415 867 2309' };
const card = '4539 1488 0343 6467';
test('logs in', () => login(user, card));
`;
const deployScript = (token, email) =>
  `export GITHUB_TOKEN=${token}\nexport NOTIFY=${email}\nexport SMTP_PASSWORD='n3w-Smtp!pass42'\n`;

const TOOLS = [
  {
    type: 'function',
    name: 'exec_command',
    description: 'Runs a command.',
    strict: false,
    parameters: { type: 'object', properties: { cmd: { type: 'string' } }, required: ['cmd'] },
  },
  {
    type: 'custom',
    name: 'apply_patch',
    description: 'Edits files.',
    format: { type: 'grammar', syntax: 'lark', definition: 'start: /(.|\\n)+/' },
  },
];

const shell = (cmd) => ({ type: 'function_call', name: 'exec_command', arguments: JSON.stringify({ cmd }) });
const patch = (body) => ({
  type: 'custom_tool_call',
  name: 'apply_patch',
  input: `*** Begin Patch\n${body}*** End Patch\n`,
});
const outputsOf = (input) => input.filter(({ type }) => type.endsWith('_output')).map(({ output }) => output);

/** The model's next item. It knows of the project only what it was sent. */
function nextItem(input) {
  const outputs = outputsOf(input);
  const read = (name) => new RegExp(`^${name}="?([^"\n]*)`, 'm').exec(outputs[0])?.[1] ?? '';
  const url = read('DATABASE_URL');
  const answer = { type: 'output_text', annotations: [], text: `Alerts go to ${read('ADMIN_EMAIL')}.` };
  return [
    shell('cat .env package.json'),
    patch(`*** Update File: .env
@@
-DATABASE_URL=${url}
+DATABASE_URL=${url.replace('5432/', '6432/')}
 STRIPE_SECRET_KEY=${read('STRIPE_SECRET_KEY')}
+STRIPE_OLD_KEY=${read('STRIPE_SECRET_KEY')}
`),
    patch(`*** Add File: login.test.js\n${LOGIN_TEST.replace(/^(?=.)/gm, '+')}`),
    shell(`cat > deploy.sh <<'EOF'\n${deployScript(read('GITHUB_TOKEN'), read('ADMIN_EMAIL'))}EOF`),
    shell('cat .env login.test.js deploy.sh'),
    { type: 'message', role: 'assistant', content: [answer] },
  ][outputs.length];
}

const STREAMED = {
  message: ['output_text', 'text'],
  function_call: ['function_call_arguments', 'arguments'],
  custom_tool_call: ['custom_tool_call_input', 'input'],
};

function playModel(response, { body }) {
  const { input } = JSON.parse(body);
  const made = nextItem(input);
  const isMessage = made.type === 'message';
  const item = {
    id: `item_${input.length}`,
    ...(!isMessage && { call_id: `call_${input.length}` }),
    ...made,
  };
  const [event, key] = STREAMED[item.type];
  const whole = (isMessage ? item.content[0] : item)[key];
  const at = { item_id: item.id, output_index: 0, ...(isMessage && { content_index: 0 }) };
  const head = { id: `resp_${input.length}`, object: 'response' };
  const send = (name, rest) =>
    response.write(
      `event: response.${name}\ndata: ${JSON.stringify({ type: `response.${name}`, ...rest })}\n\n`,
    );
  response.writeHead(200, SSE);
  send('created', { response: { ...head, status: 'in_progress', output: [] } });
  send('output_item.added', {
    output_index: 0,
    item: { ...item, ...(isMessage ? { content: [] } : { [key]: '' }) },
  });
  for (const delta of whole.match(/.{1,7}/gs)) send(`${event}.delta`, { ...at, delta });
  send(`${event}.done`, { ...at, [key]: whole });
  send('output_item.done', { output_index: 0, item });
  send('completed', { response: { ...head, status: 'completed', output: [item] } });
  response.end();
}

function runShell(files, command) {
  const [, path, contents] = /^cat > (\S+) <<'EOF'\n(.*)EOF$/s.exec(command) ?? [];
  if (path === undefined)
    return command
      .split(' ')
      .slice(1)
      .map((name) => files[name])
      .join('');
  files[path] = contents;
  return '';
}

/** As the real tool, it changes nothing unless the old lines match exactly. */
function applyPatch(files, text) {
  const [, path, hunk] = /File: (\S+)\n(?:@@\n)?(.*)\*\*\* End Patch/s.exec(text);
  const without = (mark) => hunk.replace(new RegExp(`^[${mark}].*\n`, 'gm'), '').replace(/^./gm, '');
  const file = files[path] ?? '';
  if (!file.includes(without('+'))) return 'The lines were not found.';
  files[path] = file.replace(without('+'), () => without('-'));
  return `Updated ${path}`;
}

/** Works on `files` until the model answers, and returns the answer. */
async function playAgent(url, files) {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'dummy', maxRetries: 0 });
  const message = (role, text) => ({ type: 'message', role, content: [{ type: 'input_text', text }] });
  const session = '01a2cba6-5c0c-78a3-bb19-994ecec4b6e5';
  const input: object[] = [
    message('developer', 'You work on the project in this folder.'),
    message('user', 'Move the database to port 6432, add a login test and write deploy.sh.'),
  ];
  for (;;) {
    const events = await client.responses.create({
      model: 'gpt',
      stream: true,
      store: false,
      input,
      tools: TOOLS,
      include: ['reasoning.encrypted_content'],
      prompt_cache_key: session,
      client_metadata: { session_id: session },
    });
    let item: object | undefined;
    for await (const event of events) if (event.type === 'response.output_item.done') item = event.item;
    if (item.type === 'message') return item.content[0].text;
    const output =
      item.name === 'apply_patch'
        ? applyPatch(files, item.input)
        : runShell(files, JSON.parse(item.arguments).cmd);
    input.push(item, {
      type: `${item.type}_output`,
      call_id: item.call_id,
      output: `Exit code: 0\nOutput:\n${output}`,
    });
  }
}

async function expectRightWork(url) {
  const files = { '.env': ENV, 'package.json': PACKAGE };
  expect.soft(await playAgent(url, files)).toBe(`Alerts go to ${EMAIL}.`);
  expect.soft(files).toEqual({
    '.env': ENV.replace('5432/', '6432/').replace('GITHUB', `STRIPE_OLD_KEY=${STRIPE_KEY}\nGITHUB`),
    'package.json': PACKAGE,
    'login.test.js': LOGIN_TEST,
    'deploy.sh': deployScript(TOKEN, EMAIL),
  });
}

it('the scripted agent does its work with no proxy', async () => {
  await expectRightWork((await startUpstream(playModel)).url);
});

it('the agent does the same through proxy --mask, and the provider sees no secret', async () => {
  const upstream = await startUpstream(playModel);
  const { url } = await startProxyCommand(['--upstream', upstream.url, '--mask'], (await scratchUser()).env);
  await expectRightWork(url);

  for (const secret of [PASSWORD, STRIPE_KEY, TOKEN, EMAIL, 'DB_PASSWORD=test'])
    expect.soft(JSON.stringify(upstream.requests)).not.toContain(secret);
  const inputs = upstream.requests.map(({ body }) => JSON.parse(body).input);
  const last = inputs.at(-1);
  expect.soft(outputsOf(last)[0]).toContain(PACKAGE);
  // Prompt caches need each request to start with the one before.
  for (const input of inputs) expect.soft(last.slice(0, input.length)).toEqual(input);
});
