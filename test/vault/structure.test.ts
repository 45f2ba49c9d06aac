// A value's label may come from the JSON around it, or from the call or question that it answers. The rows are
// model-written. In each, « and » stand around what must be hidden, and all else must stay.

import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readJsonLines } from '../support/corpus.js';
import { CHAT_END, chatArguments, defaultScanner, run, sse, toolChunk } from '../support/wire.js';
import { user } from './requests.js';
import { PLACEHOLDERS, vaultOf } from './support.js';

const ROWS = readJsonLines(join(__dirname, '../fixtures/structure.jsonl'));
const PASSWORD = 'Tr4vel9Kite';

/** A made-up key has a `·` inside, so that secret scanners pass over it. */
const plain = (marked) => marked.replace(/[«»·]/g, '');
const hidden = (marked) => plain(marked.replace(/«.*?»/g, '█'));
/** A number that is hidden becomes a string, so quotes around a value do not count. */
const shown = (text) =>
  text
    .replace(PLACEHOLDERS, '█')
    .replace(/<[A-Z_]+>/g, '█')
    .replace(/\\*"█\\*"/g, '█');
const masked = (body, format) =>
  String(Buffer.from(vaultOf({ scanner: defaultScanner }).request(Buffer.from(body), format).body));

const scan = (input) => run('auto', input, { unknown: 'scan' });

function expectMasked(request, format) {
  const body = JSON.stringify(request);
  expect(shown(masked(plain(body), format)), format).toBe(shown(hidden(body)));
}

/** Each takes calls as `[name, arguments, result]`. Those with ids give the results in reverse. */
const PROVIDERS = {
  'openai-chat': (calls) => ({
    messages: [
      {
        role: 'assistant',
        tool_calls: calls.map(([name, input], at) => ({
          id: `c${at}`,
          function: { name, arguments: JSON.stringify(input) },
        })),
      },
      ...calls.map(([, , content], at) => ({ role: 'tool', tool_call_id: `c${at}`, content })).reverse(),
    ],
  }),
  'openai-responses': (calls) => ({
    input: [
      ...calls.map(([name, input], at) => ({
        type: 'function_call',
        id: `f${at}`,
        call_id: `c${at}`,
        name,
        arguments: JSON.stringify(input),
      })),
      ...calls
        .map(([, , output], at) => ({ type: 'function_call_output', call_id: `c${at}`, output }))
        .reverse(),
    ],
  }),
  anthropic: (calls) => ({
    messages: [
      {
        role: 'assistant',
        content: calls.map(([name, input], at) => ({ type: 'tool_use', id: `c${at}`, name, input })),
      },
      user(
        calls
          .map(([, , text], at) => ({
            type: 'tool_result',
            tool_use_id: `c${at}`,
            content: [{ type: 'text', text }],
          }))
          .reverse(),
      ),
    ],
  }),
  gemini: (calls) => ({
    contents: [
      { role: 'model', parts: calls.map(([name, args]) => ({ functionCall: { name, args } })) },
      {
        role: 'user',
        parts: calls.map(([name, , output]) => ({ functionResponse: { name, response: { output } } })),
      },
    ],
  }),
  'bedrock-converse': (calls) => ({
    messages: [
      {
        role: 'assistant',
        content: calls.map(([name, input], at) => ({ toolUse: { toolUseId: `c${at}`, name, input } })),
      },
      user(
        calls
          .map(([, , text], at) => ({ toolResult: { toolUseId: `c${at}`, content: [{ text }] } }))
          .reverse(),
      ),
    ],
  }),
  ollama: (calls) => ({
    messages: [
      {
        role: 'assistant',
        tool_calls: calls.map(([name, input]) => ({ function: { name, arguments: input } })),
      },
      ...calls.map(([name, , content]) => ({ role: 'tool', tool_name: name, content })),
    ],
  }),
  cohere: (calls) => ({
    messages: [
      {
        role: 'assistant',
        tool_calls: calls.map(([name, input], at) => ({
          id: `c${at}`,
          function: { name, arguments: JSON.stringify(input) },
        })),
      },
      ...calls.map(([, , data], at) => ({
        role: 'tool',
        tool_call_id: `c${at}`,
        content: [{ type: 'document', document: { data, id: 'd' } }],
      })),
    ],
  }),
};

describe('a label in JSON', () => {
  it.for(ROWS.filter(({ json }) => json))('$kind: $json', ({ json }) => {
    const [input, expected] = [plain(json), shown(hidden(json))];
    for (const format in PROVIDERS) expectMasked(PROVIDERS[format]([['f', {}, json]]), format);
    expect(shown(masked(`{"extra":${input}}`, 'openai-chat')), 'unknown field').toBe(`{"extra":${expected}}`);
    for (const tools of ['hold', 'stream'])
      for (const pieces of [[input], input.match(/.{1,7}/gs), [...input]]) {
        const { text } = run('openai-chat', sse(...pieces.map((piece) => toolChunk(piece))) + CHAT_END, {
          tools,
        });
        expect(shown(chatArguments(text)), tools).toBe(expected);
      }
    const result = (content) =>
      `data: {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":${JSON.stringify(content)}}]}}\n\n`;
    expect(shown(run('mcp', result(input)).text), 'mcp').toBe(shown(result(hidden(json))));
    const frame = (content) => `data: {"type":"status","a":${content}}\n\n`;
    expect(shown(scan(frame(input)).text), 'unknown').toBe(frame(expected));
    const inString = shown(scan(frame(JSON.stringify(input))).text);
    expect(inString, 'in an unknown string').toBe(shown(frame(JSON.stringify(hidden(json)))));
  });

  // There the words before a value are context too, so more may be masked.
  it.for(ROWS.filter(({ json }) => /":.*«/s.test(json)))(
    'counts amid the text of a request: $json',
    ({ json }) => {
      for (const around of ['Look:\n```json\n@\n```\nWhy?', `${'x '.repeat(20_000)}body=@ took 5 ms`]) {
        const body = JSON.stringify({ messages: [user(around.replace('@', () => plain(json)))] });
        const { content } = JSON.parse(masked(body, 'openai-chat')).messages[0];
        for (const value of json.match(/«.*?»/g)) expect(content).not.toContain(plain(value));
        expect(content.slice(-5)).toBe(around.slice(-5));
      }
    },
  );

  it('counts in JSON that a string of such JSON holds', () => {
    const rows = [
      ['id', 'name', 'password'],
      [7, 'ana', '«Zq81!mmPlw»'],
    ];
    const content = `It returned ${JSON.stringify({ body: JSON.stringify({ rows }) })} today.`;
    expectMasked({ messages: [user(content)] }, 'openai-chat');
  });

  it('counts in JSON that breaks off, and masks only its values', () => {
    const content = 'a[{"x" {"data":[[7,"«Zq81\\u0021mmPlw»"]],"columns":["id","password"],"more":[… {"a":';
    expectMasked({ messages: [user(content)] }, 'openai-chat');
  });

  it('empties an unknown list of tokens that holds a key', () => {
    const frame = (list) => `data: {"type":"status","tokens":${list}}\n\n`;
    expect(scan(frame(plain('["q8Zr4Lm2Xv·9Tb6Wn1Kd7·Hs3Pj5Yc0Fa"]'))).text).toBe(frame('[]'));
  });

  describe('in a streamed call', () => {
    const ROW = '[612447309,"536228145"],';
    const streamed = (input) =>
      chatArguments(
        run('openai-chat', sse(...input.match(/.{1,50}/gs).map((piece) => toolChunk(piece))) + CHAT_END, {
          tools: 'stream',
        }).text,
      );

    it.for([
      ['far from them', `{"rows":[${ROW.repeat(3000)}[]],"columns":["id","ssn"]}`],
      ['in a call that is cut off', `{"rows":[${ROW}[]],"columns":["id","ssn"],"note":"and th`],
    ])('reaches rows from columns %s', ([, input]) => {
      expect(streamed(input)).toBe(input.replaceAll('536228145', '<US_SSN>'));
    });

    it('scans what is held after a row even if it is no JSON', () => {
      const input = '{"rows":[[1,2]] and ana@norvale.com} too';
      expect(streamed(input)).toBe(input.replace('ana@norvale.com', '<EMAIL_ADDRESS>'));
    });

    it('holds no row whose columns have come', () => {
      const wire = defaultScanner.wire('openai-chat', { tools: 'stream' });
      const frame = sse(toolChunk('{"columns":["id","total"],"rows":[[1,2],'));
      expect(String(Buffer.concat(wire.push(Buffer.from(frame))))).toBe(frame);
    });
  });

  it('is read anew in each frame of one shape', () => {
    const frames = ['nickname', 'nickname', 'nickname', 'password'].map((label) => ({
      type: 'status',
      field: { label, value: label === 'password' ? PASSWORD : 'Mira' },
    }));
    expect(scan(sse(...frames)).text).not.toContain(PASSWORD);
  });
});

describe('a bare result', () => {
  it.for(ROWS.filter(({ tool }) => tool))('$tool $input: $result', ({ tool, input, result }) => {
    const other = [tool, { command: 'printenv BUILD' }, 'b4x7Lq92'];
    const calls = 'command' in input ? [other, [tool, input, result]] : [[tool, input, result]];
    for (const format in PROVIDERS) expectMasked(PROVIDERS[format](calls), format);
  });

  const NOISE = 'npm warn this package is no longer supported\n'.repeat(1000);
  const BASE64 = Buffer.from(Array.from({ length: 1200 }, (_, at) => (at * at * 31 + at) % 251)).toString(
    'base64',
  );

  it.for([
    ['before a log', 'printenv DB_PASSWORD', `«${PASSWORD}»\n${NOISE}`],
    ['after a log', 'npm ci; printenv DB_PASSWORD', `${NOISE}«${PASSWORD}»\n`],
    ['before a remark', 'printenv DB_PASSWORD', `«${PASSWORD}»\nThe shell went back to its folder\n`],
    ['beside a log', 'printenv DB_PASSWORD', JSON.stringify({ stdout: '«swordfish»\n', stderr: NOISE })],
    ['long itself', 'printenv SIGNING_KEY', `«${BASE64}»\n`],
    ['wrapped', 'printenv SIGNING_KEY', `«${BASE64.match(/.{1,76}/g).join('\n')}»\n`],
    [
      'wrapped and padded',
      'printenv SIGNING_KEY',
      `«${BASE64.slice(0, 132)
        .match(/.{1,64}/g)
        .join('  \n')}»\n`,
    ],
    [
      'after indented names',
      'tree; printenv DB_PASSWORD',
      `In this folder\n${'  src\n'.repeat(10)}«${PASSWORD}»\n`,
    ],
    ['beside ids', 'psql -Atc "select id from u; select password from u"', `«${PASSWORD}»\n`],
    ['beside ids in JSON', "jq -r '.[].id, .[].password' u.json", `«${PASSWORD}»\n`],
    ['under a name that ends in id', 'psql -Atc "select tax_id from u"', '«912701234»\n'],
    ['after another call', 'printenv BUILD', `${PASSWORD}\n${NOISE}`],
    ['in code', 'cat password/index.js', `if (a) {\n  retries2\n  check2(b);\n}\nelse\nDone\n${NOISE}`],
    ['in a list', 'search password', JSON.stringify(Array(200).fill(['Overview', { text: 'Intro' }]))],
  ])('is told from the rest of an output: %s', ([, command, result]) => {
    for (const format in PROVIDERS) expectMasked(PROVIDERS[format]([['sh', { command }, result]]), format);
  });

  const column = (count, valueAt) => Array.from({ length: count }, (_, at) => `${valueAt(at)}\n`).join('');
  const uuids = column(9, (at) => `9c5d7988-241c-4003-a705-761a69c767e${at}`);
  const passwords = (count) => column(count, (at) => (at % 5 === 1 ? '«bluehorse»' : `«Tq${at}!vmd2Lx»`));

  it.for([
    ['of passwords', 'mysql -Ne "select password from users"', passwords(6)],
    ['of any length', "jq -r '.[].password' users.json", passwords(5000)],
    ['under its heading', 'cut -d, -f3 logins.csv # password', `password\n${passwords(9)}`],
    [
      'with gaps',
      'psql -Atc "select password from u"',
      `${passwords(6)}NULL\n\nnot set yet\n${passwords(6)}`,
    ],
    ['before a log', 'psql -Atc "select password from u"', `${passwords(20)}a b\nc d\ne f\nretries2\n`],
    ['of numbers', 'psql -Atc "select ssn from u"', `${column(40, (at) => `«5362281${10 + at}»`)}40\n`],
    [
      'as pandas prints it',
      "df['password']",
      `${column(6, (at) => `${at}    «Tq${at}!vmd2Lx»`)}...\nName: password, dtype: object`,
    ],
    ['of something else', 'psql -Atc "select sku from u"', column(9, (at) => `Tq${at}!vmd2Lx`)],
    ['of names', 'vault kv keys password', column(9, (at) => ['billing', 'shop', 'mail-relay'][at % 3])],
    ['under a plural', 'redis-cli hvals user:passwords', column(7, (at) => `${at + 1}) "«Tq${at}!vmd2Lx»"`)],
    ['from a file', 'cut -d, -f3 passwords.csv', `${passwords(6)}""\n`],
    [
      'after a warning',
      'psql -tc "select password from u"',
      `WARN[0000] this is obsolete\n${column(6, (at) => ` «Tq${at}!vmd2Lx»`)}`,
    ],
    ['of commits', 'git rev-list HEAD --grep token', column(9, (at) => `ae6732d6756c${at}`.repeat(3))],
    ['of digests', 'crane ls token', column(9, (at) => `sha256:${`8010ef2d6756c9b${at}`.repeat(4)}`)],
    ['of tests', 'go test -list Password', column(9, (at) => `TestPasswordMin1${at}Chars`)],
    ['of ids', 'psql -Atc "select id from u where phone is null"', column(9, (at) => `415867187${at}`)],
    ['of key ids', 'psql -Atc "select id from api_keys"', uuids],
    ['of the same from JSON', "aws kms list-keys --query 'Keys[].KeyId'", uuids],
    ['of resources', 'kubectl get secret -o name', column(9, (at) => `db-credentials-7h9g5f4m${at}t`)],
    ['of versions', 'npm view password versions', column(9, (at) => `1.${at}.0`)],
  ])('may be a column %s', ([, command, result]) => {
    for (const format in PROVIDERS) expectMasked(PROVIDERS[format]([['sh', { command }, result]]), format);
  });

  const rows = (count, rowAt, joint) => Array.from({ length: count }, (_, at) => rowAt(at)).join(joint);
  const key = (at) => `«726703da7dfce4406967·c85aa9d58cd6357e5${100 + at}»`;
  const ssn = (at) => `«53622${1000 + at}»`;
  const QUERY = 'select id, api_key from clients';

  it.for([
    ['as tuples', QUERY, `[${rows(2, (at) => `(${at}, '${key(at)}')`, ', ')}]`],
    ['as many tuples', QUERY, `[${rows(300, (at) => `(${at}, '${key(at)}')`, ',\n ')}]`],
    ['as a tuple a line', QUERY, rows(3, (at) => `(${at}, '${key(at)}')`, '\n')],
    ['as tuples of one', 'select api_key from clients', `[('${key(1)}',)]`],
    ['as a query set', "Client.objects.values_list('id', 'api_key')", `<QuerySet [(1, '${key(1)}')]>`],
    ['as lists in JSON', QUERY, `{"rows":[[1,"${key(1)}"]]}`],
    ['as a plain list', 'df["phone"].tolist()', `[${rows(200, (at) => `'«612844${7000 + at}»'`, ', ')}]`],
    [
      'with calls in cells',
      'select u.created, u.ssn, u.card_ref from u',
      `[${rows(60, (at) => `(datetime.date(2024, 1, 2), '${ssn(at)}', 41255${7300 + at})`, ', ')}]`,
    ],
    [
      'between padded pipes',
      'psql -tc "select id, ssn from c"',
      rows(90, (at) => ` 48291${1000 + at} | ${ssn(at)}`, '\n'),
    ],
    ['inside borders', 'select ssn, team from c', rows(90, (at) => `| ${ssn(at)} | red |`, '\n')],
    [
      'between tabs',
      'select id, name, password from u',
      rows(50, (at) => `${at}\tana${at}\t«${at % 4 ? `Tq${at}!vmd2Lx` : 'bluehorse'}»`, '\r\n'),
    ],
    ['with a name before the last', 'select id, username, password from u', '1|admin|«Gr33n!Door»\n'],
    [
      'with a pipe in a late value',
      'select id, login, password from u',
      `${rows(40, (at) => `${at}|ana|«Tq${at}!vmd2Lx»`, '\n')}\n9|bo|«ab|Cd9»`,
    ],
    [
      'of other things',
      'select id, sku from u where password is null',
      `[${rows(9, (at) => `(${at}, 'Tq${at}!vmd2Lx')`, ', ')}]`,
    ],
    [
      'of a table named like a label',
      'select id, owner from api_keys',
      rows(9, (at) => `9c5d7988-241c-4003-a705-761a69c767e${at} | 7`, '\n'),
    ],
    [
      'with long cells',
      'select notes, ssn from u',
      rows(9, (at) => `${'a note '.repeat(700)}| ${ssn(at)}`, '\n'),
    ],
    [
      'before other output',
      'select id, password from u',
      `${rows(60, (at) => `${at}\t«Tq${at}!vmd2Lx»`, '\n')}\n${rows(60, (at) => `${at}\t${at < 5 ? 'a b' : 'retries2'}`, '\n')}`,
    ],
    ['after a remark', 'select id, ssn from staff', `Query returned 1 rows:\n(1, '${ssn(1)}')`],
    ['after a heading', 'select id, ssn from staff', `Exit code: 0\nOutput:\n[(1, '${ssn(1)}')]`],
    [
      'between commas',
      'select id, username, password from u',
      rows(70, (at) => `${at},clerk${at},«Tq${at}!vmd2Lx»`, '\n'),
    ],
    [
      'with gaps',
      'select id, name, password from u',
      '1|svc_etl0|«Gr33n!Door»\n2|svc_etl2|\n3|svc_etl3|«Otter-1322xn»',
    ],
    ['with an empty last column', 'User.pluck(:id, :api_token, :name)', `[[1, "${key(1)}", nil]]`],
    ['or one value with a comma', 'cut -f1,2 password.txt', '«Tq1,vmd2Lx»\n'],
    ['with spaces in them', 'select name, ssn from p', `Ana Ruiz,${ssn(1)}\n"Li, Bo","${ssn(2)}"`],
    ['in quotes', 'select name, ssn from p', `"Ruiz, Ana",${ssn(1)}\n`],
    ['or be named by dots', 'python -c "print(a[0, ...])"', '1|ab3\n2|cd4'],
    ['after a listing', 'ls secrets && cat secrets/db_password', `«${PASSWORD}»\n`],
  ])('may be rows with no header: %s', ([, command, result]) => {
    for (const format in PROVIDERS) expectMasked(PROVIDERS[format]([['sh', { command }, result]]), format);
  });

  it('never fails a request, whatever the call and its rows are', () => {
    const textOf = (pieces) => fc.string({ unit: fc.constantFrom(...pieces), minLength: 4, maxLength: 16 });
    const calls = textOf(['select ', 'id', 'ssn', 'password', ' as ', '&&', 'ls ', ...',,. "`():$\n']);
    const results = textOf(['536228145', PASSWORD, 'nil', 'Decimal(', '| ', ...'|\t,\n\r []()"1😀']);
    fc.assert(
      fc.property(calls, results, (command, result) => {
        const body = JSON.stringify(PROVIDERS['openai-chat']([['sh', { command }, result]]));
        expect(JSON.parse(masked(body, 'openai-chat')).messages).toHaveLength(2);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  it('is not served from the cache under another call', () => {
    const result = `${PASSWORD}${'\n'.repeat(300)}`;
    const [first, second] = ['BUILD', 'DB_PASSWORD'].map((name) =>
      masked(
        JSON.stringify(PROVIDERS['openai-chat']([['sh', { command: `printenv ${name}` }, result]])),
        'openai-chat',
      ),
    );
    expect([first.includes(PASSWORD), second.includes(PASSWORD)]).toEqual([true, false]);
  });
});

describe('a short reply', () => {
  it.for(ROWS.filter(({ question }) => question))('$question $reply', ({ question, reply }) => {
    expectMasked({ messages: [{ role: 'assistant', content: question }, user(reply)] }, 'openai-chat');
  });
});
