import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { runs } from '../support/arbitraries.js';
import {
  CARD,
  CHAT_END,
  chatArguments,
  chunk,
  defaultScanner,
  ndjson,
  run,
  SSN,
  sse,
  toolChunk,
} from '../support/wire.js';
import { vaultOf } from '../vault/support.js';

const MAIL = 'user@example.com';
const TEST_CARD = '4242424242424242';
const PHONE = '+1 202 555 0143';
const DATABASE = ['postgres://app:', 'postgres@localhost:5432/shop'].join('');

const CODE = [
  `expect(isEmail("${MAIL}")).toBe(true);`,
  `const user = { name: 'Ana', email: '${MAIL}', phone: '${PHONE}' };`,
  `const user = {\n  email: '${MAIL}',\n  card: '4111 1111 1111 1111',\n};`,
  `const all = [\n  'a@example.org',\n  'b@mail.test',\n];`,
  `login(page, \`${MAIL}\`);`,
  `await send(\n  client,\n  "${MAIL}",\n);`,
  `const to = process.env.TO ?? '${MAIL}';`,
  `const to = isTest ? 'a@example.org' : '${MAIL}';`,
  `expect(text).toBe("It's sent to ${MAIL} today");`,
  `if (to === "${MAIL}") return "b@example.net";`,
  `<input type="email" placeholder="${MAIL}" />`,
  `const all = [${`'${MAIL}', `.repeat(40)}];`,
  `pay(${TEST_CARD})`,
  `user = User(email="${MAIL}", password="postgres")`,
  `assert user.phone == "(202) 555-0143"`,
  `def to():\n    return f'${MAIL}'`,
  `CARDS = ("${TEST_CARD}", "5555555555554444")`,
  `assert "${MAIL}" in page`,
  `user := User{Email: "${MAIL}", Phone: "${PHONE}"}`,
  `user := User{\n\tEmail: "${MAIL}",\n}`,
  `$user = ['email' => '${MAIL}'];`,
  `create :user, email: "${MAIL}"`,
  `admin:\n  email: ${MAIL}\n  phone: "${PHONE}"\n  password: changeme\n`,
  `to:\n  - a@example.org\n  - "b@example.org"\n  - ${MAIL}\n`,
  `to:\n${`  - ${MAIL}\n`.repeat(80)}`,
  `to: [a@example.org, ${MAIL}]`,
  `author: Ana Ruiz <${MAIL}>`,
  'services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: postgres\n      MYSQL_ROOT_PASSWORD: root\n',
  'environment:\n  - POSTGRES_PASSWORD=postgres\n',
  `ADMIN_EMAIL=${MAIL}\nDATABASE_URL=${DATABASE}\nDB_PASSWORD="postgres"\n`,
  `[db]\npassword = postgres\nowner = ${MAIL}\n`,
  `for (const to of ['a@example.org', '${MAIL}']) {}`,
  `/**\n * save({\n *   email: '${MAIL}',`,
  'Server=db;User Id=sa;Password=postgres;',
  `INSERT INTO users (id, email, password) VALUES (1, '${MAIL}', 'postgres');`,
  `INSERT INTO users VALUES\n('${MAIL}', '${PHONE}'),\n(2, 'b@example.org');`,
  `SELECT * FROM users WHERE email = '${MAIL}' OR email IN ('b@example.org');`,
  "CREATE USER app WITH PASSWORD 'postgres';",
  JSON.stringify({ users: [{ email: MAIL, password: 'postgres', card: Number(TEST_CARD) }] }, null, 2),
  `  "email": "${MAIL}",`,
  `email,name,phone\n${MAIL},Ana Ruiz,${PHONE}\nb@example.org,Bo,${PHONE}\n`,
  `<user><email>${MAIL}</email></user>`,
  `git config user.email "${MAIL}"`,
  `cd app && git config --global user.email ${MAIL}`,
  `curl -d '{"email":"${MAIL}"}' -d "card=${TEST_CARD}" localhost`,
  `curl -d "{\\"email\\":\\"${MAIL}\\"}" localhost`,
  'curl -u admin:admin localhost',
  'docker run -e POSTGRES_PASSWORD=postgres postgres',
  `psql ${DATABASE}`,
  'mysql -uroot -proot shop',
  `./manage.py createsuperuser --email ${MAIL}`,
  `*** Begin Patch\n@@\n-email: a@example.org\n+email: ${MAIL}\n+to = [\n+  "${MAIL}",\n+]\n`,
];

const PROSE = [
  MAIL,
  `"${MAIL}"`,
  ' 4242 4242 4242 4242',
  PHONE,
  DATABASE,
  `${MAIL}, b@example.org`,
  `Ana Ruiz <${MAIL}>`,
  `Please write to ${MAIL} today.`,
  `Please write to "${MAIL}", or to 'b@example.org'.`,
  `Please write to \`${MAIL}\`.`,
  `Hi Bo,\n\n${MAIL} is my address.`,
  `Hi Bo,\n"${MAIL}" is my address.`,
  `Here is my card: ${TEST_CARD}`,
  `She said: "mail ${MAIL}"`,
  `She said, "${MAIL}"`,
  `Is it this? "${MAIL}"`,
  `Email: ${MAIL}\nPhone: ${PHONE}\nCard: "${TEST_CARD}"`,
  `Contacts:\n- ${MAIL}\n- ${PHONE}`,
  `Ask Ana (${MAIL}) or Bo ("b@example.org").`,
  `Ask the owner(s), ${MAIL}, first.`,
  `See [${MAIL}](mailto:${MAIL}).`,
  `<p>Write to <b>${MAIL}</b></p>`,
  `validate() fails for ${MAIL}`,
  `fix: ${MAIL} cannot log in`,
  `git commit -m "Fix the login for ${MAIL}"`,
  `git commit -m "${MAIL} can log in"`,
  `echo "Please mail ${MAIL}" | wall`,
  `git blames the change on ${MAIL}`,
  'The password is "postgres".',
  `Connect with ${DATABASE} today.`,
];

function redacted(input, tools = 'hold', size = input.length, scanner = defaultScanner) {
  const pieces = input.match(new RegExp(`[^]{1,${size}}`, 'g'));
  const findings = [];
  const { text } = run('openai-chat', sse(...pieces.map((piece) => toolChunk(piece))) + CHAT_END, {
    tools,
    scanner,
    onFinding: ({ entity }) => findings.push(entity),
  });
  return { input: chatArguments(text), findings };
}

/** As an argument, and as the input of a tool that takes no JSON. */
const inputsOf = (text) => [JSON.stringify({ content: text }), ...(/^[{"]/.test(text) ? [] : [text])];

function expectEverywhere(input, expected) {
  expect(redacted(input)).toEqual(expected);
  for (const size of [1, 2, 7, 5000]) expect(redacted(input, 'stream', size)).toEqual(expected);
}

const asResult = (output) => run('auto', sse({ type: 'tool-output-available', toolCallId: 'c', output }));

describe("a value that is nobody's", () => {
  it.for(CODE)('stays in %j', (text) => {
    expect(asResult({ text }).wire.stats.findings).toBeGreaterThan(0);
    for (const input of inputsOf(text)) expectEverywhere(input, { input, findings: [] });
  });

  it.for(PROSE)('is redacted in %j', (text) => {
    const { findings } = asResult({ text }).wire.stats;
    expect(findings).toBeGreaterThan(0);
    for (const input of inputsOf(text)) {
      const held = redacted(input);
      expect(held.findings).toHaveLength(findings);
      expectEverywhere(input, held);
    }
  });

  it.for([
    `{"to":["${MAIL}"]}`,
    `{"card":${TEST_CARD}}`,
    '{"password":"postgres"}',
    `{"body":"Hi,\\nemail: ${MAIL}"}`,
    `{"to":"${MAIL}", oops}`,
    `{to: "${MAIL}"}`,
  ])('is redacted in the arguments %s', (input) => {
    const held = redacted(input);
    expect(held.findings).toHaveLength(1);
    expectEverywhere(input, held);
  });

  it('gets the same from a held and a streamed call, in any text and at any split', () => {
    const part = fc.constantFrom(...CODE, ...PROSE, SSN, 'word '.repeat(300));
    const text = fc.array(fc.tuple(part, fc.constantFrom('\n', ' ', '')), { minLength: 1, maxLength: 6 });
    const property = fc.property(text, fc.integer({ min: 1, max: 40 }), (parts, size) => {
      const input = JSON.stringify({ content: parts.flat().join('') });
      expect(redacted(input, 'stream', size)).toEqual(redacted(input));
    });
    fc.assert(property, runs(300));
  });

  it('is still masked in a request', () => {
    const call = { function: { name: 'save', arguments: JSON.stringify({ content: CODE[0] }) } };
    const { body } = vaultOf().request(Buffer.from(JSON.stringify({ messages: [{ tool_calls: [call] }] })));
    expect(String(body)).toMatch(/isEmail\(\\+"(?!user@)/);
  });
});

describe("what may be someone's", () => {
  it.for([
    'to = "john@acme.com"',
    'to = "user@example.com.norvale.com"',
    'to = "user@myexample.com"',
    `to = "${SSN}@example.com"`,
    `to = "${CARD}@example.com"`,
    `card = "${CARD}"`,
    'phone = "+354 555 0123"',
    'phone = "+1 202 555 0243"',
    'DB_PASSWORD=postgres7Kq',
    'password = "x7Kq2m9Lp@example.com"',
  ])('is redacted in %s', (text) => {
    for (const input of inputsOf(text)) {
      const held = redacted(input);
      expect(held.findings).toHaveLength(1);
      expectEverywhere(input, held);
    }
  });

  it('is redacted beside a sample, and so is a denied term', () => {
    expect(redacted(`f("${MAIL}", "ana@norvale.com")`).input).toBe(`f("${MAIL}", "<EMAIL_ADDRESS>")`);
    const scanner = createScanner().with({ deny: { EMAIL_ADDRESS: [MAIL] } });
    expect(redacted(`f("${MAIL}")`, 'hold', 9, scanner).input).toBe('f("<EMAIL_ADDRESS>")');
  });
});

describe('each format', () => {
  const content = `to = "${MAIL}"`;
  const args = { content };
  const json = JSON.stringify(args);
  const output = (item) => ({ object: 'response', output: [item] });
  const part = (each) => ({ candidates: [{ content: { parts: [each] } }] });

  it.for([
    [
      'openai-chat',
      { choices: [{ message: { tool_calls: [{ function: { name: 'f', arguments: json } }] } }] },
    ],
    ['openai-responses', output({ type: 'function_call', name: 'f', arguments: json })],
    ['openai-responses', output({ type: 'custom_tool_call', name: 'f', input: content })],
    ['openai-responses', output({ type: 'apply_patch_call', operation: { path: 'a', diff: `+${content}` } })],
    ['openai-responses', output({ type: 'shell_call', action: { commands: [content] } })],
    ['openai-responses', output({ type: 'local_shell_call', action: { command: ['sh', '-c', content] } })],
    ['anthropic', { type: 'message', content: [{ type: 'tool_use', name: 'f', input: args }] }],
    ['gemini', part({ functionCall: { name: 'f', args } })],
    ['gemini', part({ functionCall: { partialArgs: [{ jsonPath: '$.content', stringValue: content }] } })],
    ['gemini', part({ executableCode: { code: content } })],
    ['gemini-interactions', { object: 'interaction', steps: [{ type: 'function_call', arguments: args }] }],
    [
      'bedrock-converse',
      { stopReason: 'tool_use', output: { message: { content: [{ toolUse: { name: 'f', input: args } }] } } },
    ],
    [
      'cohere',
      {
        id: 'c',
        finish_reason: 'TOOL_CALL',
        message: { role: 'assistant', tool_calls: [{ function: { arguments: json } }] },
      },
    ],
    ['ollama', { message: { tool_calls: [{ function: { name: 'f', arguments: args } }] }, done: true }],
  ])('leaves the literal in a whole %s body, %#', ([format, body]) => {
    const bytes = Buffer.from(JSON.stringify(body));
    expect(Buffer.from(defaultScanner.body(bytes, format).body).toString()).toBe(String(bytes));
  });

  it.for([
    sse({ type: 'tool-input-available', toolCallId: 'c', toolName: 'f', input: args }),
    sse({ type: 'TOOL_CALL_ARGS', toolCallId: 'c', delta: json }),
    sse(
      { type: 'TOOL_CALL_ARGS', toolCallId: 'c', delta: json },
      { type: 'MESSAGES_SNAPSHOT', messages: [{ toolCalls: [{ id: 'c', function: { arguments: json } }] }] },
    ),
    ndjson({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'f', arguments: args } }),
  ])('leaves it in %s', (input) => {
    expect(run('auto', input).text).toBe(input);
  });

  it.for([
    sse(chunk({ content })),
    sse({ type: 'TOOL_CALL_RESULT', toolCallId: 'c', content: json }),
    sse({ type: 'response.shell_call_output_content.delta', delta: { stdout: content } }),
    sse(part({ functionResponse: { response: args } })),
    ndjson({ jsonrpc: '2.0', id: 1, result: { content: [{ type: 'text', text: json }] } }),
  ])('redacts it in an answer or a result: %s', (input) => {
    expect(run('auto', input).text).toBe(input.replace(MAIL, '<EMAIL_ADDRESS>'));
  });
});
