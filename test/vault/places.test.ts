import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { cut, pushAll, runs } from '../support/arbitraries.js';
import {
  CHAT_END,
  chatArguments,
  chunk,
  defaultScanner,
  run,
  SSN,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';
import { EMAIL, inPieces, maskRequest, PLACEHOLDERS, vaultOf } from './support.js';

const edge = (word) => `-----${word} PRIV${'ATE'} KEY-----`;
const LINES = [
  edge('BEGIN'),
  'Made0Up1'.repeat(8),
  `+/de${'0Up1Made'.repeat(7)}0Up1`,
  'Made0Up1Ma==',
  edge('END'),
];
const PEM = LINES.join('\n');
const eachLine = (text, prefix) =>
  text
    .split('\n')
    .map((line, at) => prefix(at + 1) + line)
    .join('\n');
const NUMBERINGS = [
  (n) => `${String(n).padStart(6)}\t`,
  (n) => `${n}| `,
  (n) => `${String(n).padStart(5)}→`,
  (n) => `${n}: `,
];

/** A vault whose request had the text, and a function that puts its first placeholder in the place of `§`. */
function having(content, options = {}, role = 'tool') {
  const vault = vaultOf(options);
  const masked = maskRequest(vault, { messages: [{ role, content }] }).json.messages[0].content;
  const [placeholder] = masked.match(PLACEHOLDERS) ?? [];
  return { vault, masked, placeholder, fill: (text) => text.replaceAll('§', placeholder) };
}

/** One vault for each stream, or two as around a moderator. */
const stagings = (vault) => [[vault], [vault.forStage('redact'), vault.forStage('restore')]];

function theOnly(results) {
  expect([...new Set(results)]).toHaveLength(1);
  return results[0];
}

function answer(vault, text) {
  const splits = [
    text.split(''),
    ...Array.from(text, (_, at) => [text.slice(0, at), text.slice(at)]).slice(0, 200),
  ];
  const through = (pieces, each) => [pushAll(defaultScanner.text({ vault: each }), pieces)];
  return theOnly(
    stagings(vault).flatMap((stages) => splits.map((pieces) => stages.reduce(through, pieces)[0])),
  );
}

const call = (pieces) =>
  sse(
    chunk({ tool_calls: [{ index: 0, function: { name: 'write', arguments: '' } }] }),
    ...pieces.map((piece) => toolChunk(piece)),
  ) + CHAT_END;

function argument(vault, text, key = 'content') {
  const results: string[] = [];
  for (const stages of stagings(vault))
    for (const tools of ['hold', 'stream', 'pass'])
      for (const size of [1, 7, 9999]) {
        const input = call(inPieces(JSON.stringify({ [key]: text }), size));
        const output = stages.reduce(
          (stream, each) => run('openai-chat', stream, { vault: each, tools }).text,
          input,
        );
        results.push(JSON.parse(chatArguments(output))[key]);
      }
  return theOnly(results);
}

const FILES = [
  'https://crm.norvale.com/u?email=mira.holt%40norvale.com&x=1\nor ?to=mira+bills@norvale.com\n',
  'Contact: mira\\_holt@norvale.com\n',
  '<td>&#43;1 415 867 0132</td>\n<password>Kite&amp;9xQ7</password>\n',
  'DB_PASSWORD=Kite%409x\nAPI_SECRET="Xk9\\nq7Lm2"\nDATABASE_URL=postgres://app:Tr4v%2Fel9@db/shop\n',
  'to\nmira%40norvale.com\nbo%40norvale.com\n',
  `{\n  "owner": "j\\u00f6rg@norvale.com",\n  "password": "Xk9\\/q\\"7Lm",\n  "key": "${LINES.join('\\n').replaceAll('/', '\\/')}\\n"\n}\n`,
  `${JSON.stringify({ body: JSON.stringify({ password: 'Xk9"q\\z7Lm' }) })}\n`,
  `${PEM}\n`,
  `${LINES.join('\r\n')}\r\n`,
  `tls:\n  key: |\n${eachLine(PEM, () => '    ')}\n`,
  `A=1\nKEY="${PEM}"\n`,
  `A=1\nKEY="${LINES.join('\\n')}"\n`,
  `${eachLine(PEM, () => '# ')}\n`,
  `const key =\n  "${LINES.join('\\n" +\n  "')}\\n";\n`,
];

describe('a file that an agent has read', () => {
  it.each(FILES)('is written back byte for byte: %j', (file) => {
    const { vault, masked } = having(file);
    expect(masked).toMatch(PLACEHOLDERS);
    expect(argument(vault, masked)).toBe(file);
  });

  it.each(FILES)('loses the line numbers of the tool that read it: %j', (file) => {
    for (const numbering of NUMBERINGS) {
      const { vault, masked } = having(eachLine(file, numbering));
      const written = masked.replace(/^ *\d+(?:\t|\| |→|: )/gm, '');
      expect(argument(vault, written)).toBe(file);
    }
  });

  it.each(FILES)('is matched by an edit of any line, and by a patch: %j', (file) => {
    const { vault, masked } = having(file);
    for (const line of masked.split('\n').filter((each) => each.match(PLACEHOLDERS)))
      expect(file).toContain(argument(vault, line, 'old_string'));
    for (const mark of '-+')
      expect(argument(vault, `@@\n${eachLine(masked, () => mark)}`)).toBe(
        `@@\n${eachLine(file, () => mark)}`,
      );
  });
});

const ELSEWHERE = [
  ['https://x.com/u?email=mira%40norvale.com', '§', 'mira@norvale.com'],
  ['{"email":"mira%40norvale.com"}', '§ it is', 'mira@norvale.com it is'],
  ['https://x.com/u?phone=%2B1+415+867+0132', 'Dial §', 'Dial +1 415 867 0132'],
  ['Contact: mira\\_holt@norvale.com', '§', 'mira_holt@norvale.com'],
  ['<td>&#43;1 415 867 0132</td>', '§', '+1 415 867 0132'],
  ['<a>mira&#64;norvale.com</a>', 'To §', 'To mira@norvale.com'],
  ['a.json:3:  "password": "Xk9\\/q7Lm",', 'Use §', 'Use Xk9/q7Lm'],
  ['postgres://app:Kite%2F9%23x@db/shop', 'PGPASSWORD=§', 'PGPASSWORD=Kite/9#x'],
  ['postgres://app:Kite%2f9%23x@db/shop', 'mysql://root:§@db', 'mysql://root:Kite%2f9%23x@db'],
  ['DB_PASSWORD=Kite%409x', 'Use §', 'Use Kite%409x'],
  ['DB_PASSWORD=Kite%409x', 'mysql://root:§@db', 'mysql://root:Kite%25409x@db'],
  ['DB_PASSWORD="Kite\\n9&amp;x"', 'Use §', 'Use Kite\\n9&amp;x'],
  ['DB_PASSWORD="Kite/9#x"', 'postgres://app:§@db', 'postgres://app:Kite%2F9%23x@db'],
  [
    'mira+bills@norvale.com',
    'See https://x.com/find?email=§',
    'See https://x.com/find?email=mira%2Bbills%40norvale.com',
  ],
  [
    'mira+bills@norvale.com',
    '[§](mailto:§), §',
    '[mira+bills@norvale.com](mailto:mira+bills@norvale.com), mira+bills@norvale.com',
  ],
  ['Call +1 415 867 0132', 'https://x.com/calls/§', 'https://x.com/calls/+1%20415%20867%200132'],
  [EMAIL, 'smtp://§@mail', 'smtp://ana%40norvale.com@mail'],
  [`password: 'Xk9"q\\z7Lm'`, '"pass": "§"', '"pass": "Xk9\\"q\\\\z7Lm"'],
  [
    `password: 'Xk9"q\\z7Lm'`,
    JSON.stringify({ a: JSON.stringify(['§']) }),
    JSON.stringify({ a: JSON.stringify(['Xk9"q\\z7Lm']) }),
  ],
  [eachLine(PEM, NUMBERINGS[0]), '§\n', `${PEM}\n`],
  [eachLine(PEM, NUMBERINGS[1]), 'key: |\n  §\n', `key: |\n${eachLine(PEM, () => '  ')}\n`],
  [eachLine(PEM, (n) => `id.pem:${n}:`), '§\n', `${PEM}\n`],
  [`@@ -0,0 +1,5 @@\n${eachLine(PEM, () => '+')}\n`, '§\n', `${PEM}\n`],
  [`@@ -1,5 +0,0 @@\n${eachLine(PEM, () => '-')}\n`, '§\n', `${PEM}\n`],
  [`key: |\n${eachLine(PEM, () => '    ')}\n`, '§\n', `${PEM}\n`],
  [`KEY="${LINES.join('\\n')}"`, '§\n', `${PEM}\n`],
  [JSON.stringify({ key: `${PEM}\n` }), '§\n', `${PEM}\n`],
  [`key = "${LINES.join('\\n" +\n  "')}";`, '§\n', `${PEM}\n`],
  [eachLine(PEM, NUMBERINGS[0]), '{"key":"§"}', JSON.stringify({ key: PEM })],
];

describe('in another place', () => {
  it.each(ELSEWHERE)('the value of %j in %j is decoded, and encoded for that', (source, text, expected) => {
    const { vault, fill } = having(source);
    expect(argument(vault, fill(text))).toBe(expected);
    expect(answer(vault, fill(text))).toBe(expected);
  });

  it.each(ELSEWHERE)('the value of %j in %j is masked when it comes back', (source, text, restored) => {
    const { fill } = having(source);
    const messages = [source, restored].map((content) => ({ role: 'user', content }));
    const { content } = maskRequest(vaultOf(), { messages }).json.messages[1];
    expect(content.replace(PLACEHOLDERS, '§')).toBe(fill(text).replace(PLACEHOLDERS, '§'));
  });

  it("gives a system prompt's value to no answer because a call had it encoded", () => {
    const vault = vaultOf();
    const tool_calls = [{ function: { arguments: '{"url":"mysql://root:Kite%2F9%23x@db"}' } }];
    const messages = [
      { role: 'system', content: 'DB_PASSWORD="Kite/9#x"' },
      { role: 'assistant', tool_calls },
    ];
    const placeholders = JSON.stringify(maskRequest(vault, { messages }).json).match(PLACEHOLDERS);
    expect(vault.restore(placeholders.join(' '))).not.toContain('Kite');
  });

  it('restores an entry that was saved with no places', () => {
    const { vault, placeholder } = having('?email=mira%40norvale.com');
    const later = vaultOf();
    for (const { writings, decoded, ...entry } of JSON.parse(JSON.stringify([...vault.entries])))
      later.entries.add(entry);
    expect(later.restore(`https://x.com/?to=${placeholder}`)).toBe('https://x.com/?to=mira%40norvale.com');
  });

  it('keeps a bounded entry, which survives JSON', () => {
    const { vault, placeholder } = having(
      Array.from({ length: 999 }, (_, at) => `?a${at}=mira%40norvale.com`).join('\n'),
    );
    const saved = JSON.stringify([...vault.entries]);
    expect(saved.length).toBeLessThan(2000);
    const later = vaultOf();
    for (const entry of JSON.parse(saved)) later.entries.add(entry);
    expect(later.restore(`To ${placeholder}`)).toBe('To mira@norvale.com');
  });
});

describe('the URL of an image', () => {
  const { vault, fill } = having(`SSN ${SSN}`);
  const URL = 'https://x.test/p.png?d=§';

  it.each([
    `![](${URL})`,
    `![a [b](c) d](<https://x.test/)?d=§>)`,
    `![a\`]\`](${URL})`,
    `![a\\]](\n${URL})`,
    `![](https://x.test/(a)${'a'.repeat(5000)}?d=§)`,
    '![](https://§.x.test/)',
    `[a]\\ ![](${URL})`,
    JSON.stringify([`![a\\] b](https://x.test/\\)?d=§)`]),
    `${'Some prose. '.repeat(85)}and![](${URL})`,
    `![a][1]\n\n[1]: ${URL}`,
    `[1]:\n  ${URL}\n\n![1]`,
    `> [1]:\n> <https://x.test/a b?d=§>`,
    `<img src="${URL}">`,
    `<IMG alt=">" SRC = ${URL}>`,
    `<img alt="src=" srcset='a.png 1x, ${URL} 2x'>`,
    `<video poster="${URL}">`,
    `<svg><image href="${URL}"/>`,
    `<p style="background:url('${URL}')">`,
    JSON.stringify({ html: `<img src="${URL}">` }),
  ])('gets no value in an answer: %#', (text) => {
    expect(answer(vault, fill(text))).toBe(text.replace('§', '<US_SSN>'));
    expect(argument(vault, fill(text))).toBe(text.replace('§', SSN));
  });

  it.each([
    `[a](${URL})`,
    `[![a](b.png)](${URL})`,
    '![§](a.png) §',
    `[a][1]\n\n[1]: ${URL}`,
    '[SSN]: §',
    'for a in b[1:]:\n    client.send("§")',
    '[INFO]: user.login §',
    `<img src="a.png" alt="§"> <a href="${URL}">§</a>`,
    'if (a<b) src = "§"',
    'vec![1, 2]; f(§)',
  ])('is not %j', (text) => {
    expect(answer(vault, fill(text))).toBe(text.replaceAll('§', SSN));
  });
});

describe('a placeholder that a model has changed', () => {
  const { vault, placeholder } = having(EMAIL);
  const code = placeholder.slice(-12);

  it.each([
    ...['-', ' ', '', '__'].map((separator) => placeholder.replaceAll('_', separator)),
    `email-address-${code}`,
    `Email Address ${code}`,
    `EMAIL_ADRESS_${code}`,
    `EMAIL_ADDRESSS_${code}`,
    `EMAIL_ADDRESS_${code.slice(0, 4)}o${code.slice(5)}`,
    `EMAIL_ADDRESS_${code.slice(1)}`,
    `EMAIL_ADDRESS_${code.slice(0, 4)}u${code.slice(4)}`,
    `${placeholder}@example.com`,
    `${placeholder.toLowerCase()}@mail.norvale.co.uk`,
  ])('is restored as %s', (text) => {
    expect(answer(vault, `To ${text}. Or {"to":"a\\n${text}"}`)).toBe(
      `To ${EMAIL}. Or {"to":"a\\n${EMAIL}"}`,
    );
    expect(argument(vault, text)).toBe(EMAIL);
  });

  it('is not guessed from two mistakes, or between two values', () => {
    expect(answer(vault, `EMAIL_ADDRESS_00${code.slice(2)}`)).toBe('<EMAIL_ADDRESS>');
    const two = having(EMAIL).vault;
    two.entries.add({ ...[...two.entries][0], value: 'bo@norvale.com', code: `0${code.slice(1)}` });
    expect(answer(two, `EMAIL_ADDRESS_1${code.slice(1)}`)).toBe('<EMAIL_ADDRESS>');
  });

  it('gives the same answer at every split, whatever stands around it', () => {
    const pieces = [
      placeholder,
      code,
      'EMAIL',
      'email',
      'ADDRESS',
      'URL_',
      'k3f9a2bc7dq4',
      '![',
      '](',
      '<img src=',
      ...'_- @.\\"{:)\nx',
    ];
    const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(''));
    const property = fc.property(texts, fc.integer({ min: 1, max: 9 }), (text, size) => {
      const stream = () => defaultScanner.text({ vault });
      expect(pushAll(stream(), cut(text, [size]))).toBe(pushAll(stream(), [text]));
    });
    fc.assert(property, runs(3000));
  });
});

describe("a system prompt's value", () => {
  const shown = (value, options = {}) => {
    const { vault, placeholder } = having(`Call or write to ${value}`, options, 'system');
    expect(placeholder).toBeDefined();
    return answer(vault, placeholder) === value;
  };

  it.each([
    'refunds@norvale.com',
    'Customer-Care@norvale.com',
    '1-800-867-0132',
    '(888) 867-0132',
    '+44 800 867 0132',
  ])("reaches the answer if it is an organisation's contact: %s", (value) => {
    const against = [
      { restoreRoles: ['user'] },
      { neverRestore: ['EMAIL_ADDRESS', 'PHONE_NUMBER'] },
      { responses: 'redact' },
    ];
    expect([{}, ...against].map((options) => shown(value, options))).toEqual([true, false, false, false]);
  });

  it.each([EMAIL, 'ana.sales@norvale.com', 'admin@norvale.com', '+1 415 867 0132'])(
    'does not as %s',
    (value) => {
      expect(shown(value)).toBe(false);
    },
  );
});

describe('a placeholder that no vault knows', () => {
  const UNKNOWN = 'EMAIL_ADDRESS_k3f9a2bc7dq4';

  it('becomes its entity in an answer, before a moderator reads it', () => {
    expect(answer(vaultOf(), `To ${UNKNOWN}.`)).toBe('To <EMAIL_ADDRESS>.');
    const stream = defaultScanner.text({ vault: vaultOf().forStage('redact') });
    expect(pushAll(stream, [UNKNOWN])).toBe('<EMAIL_ADDRESS>');
    expect(stream.stats).toMatchObject({ findings: 0, unknownPlaceholders: 1 });
  });

  it.each(['hold', 'stream', 'pass'])('fails a call under %s', (tools) => {
    for (const [vault] of stagings(vaultOf())) {
      const { wire, text } = run('openai-chat', call(inPieces(`{"to":"${UNKNOWN}"}`, 3)), { vault, tools });
      expect(wire.error).toMatchObject({
        code: 'UNKNOWN_PLACEHOLDER',
        message: expect.stringContaining('EMAIL_ADDRESS'),
      });
      expect(text).not.toMatch(/k3f|"EMA/);
    }
  });

  it('stays if the request had it, also in a field that is not masked', () => {
    const vault = vaultOf();
    const content = [{ type: 'image', source: { type: 'url', url: `https://files.test/${UNKNOWN}` } }];
    maskRequest(vault, { messages: [{ role: 'user', content }] }, 'anthropic');
    for (const each of [vault, having(UNKNOWN).vault])
      expect([answer(each, UNKNOWN), argument(each, UNKNOWN)]).toEqual([UNKNOWN, UNKNOWN]);
  });

  it.each(['PASSWORD_requirements', 'URL_enhancements', 'URL_202401011200', `${UNKNOWN}x`])(
    'is not %s',
    (text) => {
      expect(argument(vaultOf(), text)).toBe(text);
    },
  );
});

describe("the Responses API's own tools", () => {
  const items = (text) => ({
    shell: { type: 'shell_call', action: { commands: [text] } },
    local_shell: { type: 'local_shell_call', action: { type: 'exec', command: [text] } },
    apply_patch: { type: 'apply_patch_call', operation: { type: 'create_file', path: 'a', diff: text } },
    computer: { type: 'computer_call', action: { type: 'type', text } },
  });
  const STREAMS = { shell: 'shell_call_command', apply_patch: 'apply_patch_call_operation_diff' };

  it.each(Object.keys(items('')))('get values by restoreTools: %s', (name) => {
    for (const [role, restoreTools] of [
      ['system', [name]],
      ['user', ['other']],
    ]) {
      const { vault, placeholder } = having(EMAIL, { restoreTools }, role);
      const item = items(placeholder)[name];
      const response = { object: 'response', status: 'completed', output: [item] };
      const at = { output_index: 0, command_index: 0 };
      const stream = typedSse(
        { type: 'response.output_item.added', ...at, item: items('')[name] },
        ...(STREAMS[name] ? inPieces(placeholder) : []).map((delta) => ({
          type: `response.${STREAMS[name]}.delta`,
          ...at,
          delta,
        })),
        { type: 'response.output_item.done', ...at, item },
        { type: 'response.completed', response },
      );
      const whole = defaultScanner.body(Buffer.from(JSON.stringify(response)), 'auto', { vault }).body;
      for (const text of [Buffer.from(whole).toString(), run('auto', stream, { vault }).text])
        expect([text.includes(EMAIL), text.includes('<EMAIL_ADDRESS>')]).toEqual([
          role === 'system',
          role === 'user',
        ]);
    }
  });
});

it("masks a password in the name of a snapshot's row, which comes before its cell", () => {
  const row = (role, ...cells) => [
    `- row "${cells.join(' ')}":`,
    ...cells.map((cell) => `  - ${role} "${cell}"`),
  ];
  const lines = [
    '- table:',
    ...row('columnheader', 'User', 'Password'),
    ...row('cell', 'rvoss', 'Fable!Iron27'),
  ];
  const { masked, placeholder } = having(lines.join('\n'));
  expect(masked).toBe(lines.join('\n').replaceAll('Fable!Iron27', placeholder));
});
