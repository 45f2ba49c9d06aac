import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { addon } from '../../src/native.js';
import {
  cut,
  markedTexts,
  pieceSizes,
  pushAll,
  recognizerSets,
  runs,
  toDefinition,
} from '../support/arbitraries.js';
import { referenceScan } from '../support/reference.js';
import { asSeen } from '../support/reference-reading.js';
import { expectRedacted, scannerOf } from '../support/scanners.js';

describe('the text as seen', () => {
  it('has the digits and lacks the ignorable characters of Unicode 15', () => {
    const plane = (first) =>
      Array.from({ length: 0x10000 }, (_, index) => String.fromCodePoint(first + index));
    const unusual = [0, 0x10000, 0xe0000].flatMap(plane).filter((each) => /[\p{Nd}\p{DI}]/u.test(each));
    // A later Node knows scripts that the addon cannot.
    const isNewer = (each) => Number.parseInt(process.versions.unicode, 10) > 17 && each.length === 2;
    expect(unusual.filter((each) => !isNewer(each) && addon.fold(each) !== asSeen(each)[0].seen)).toEqual([]);
  });

  it.each([
    ['&Agrave;&times;&szlig;&yuml;&sol;&commat;&grave;&raquo;&reg;&bdquo;&rlm;&hairsp;', 'À×ßÿ/@`»®„ '],
    ['&bogus; &#; &#0; &#xD800; &#1114112; &amp &amp;amp;', '&bogus; &#; &#0; &#xD800; &#1114112; &amp &'],
    ['%C0%AF %ED%A0%80 %E0%80%80 %00 %C3a %2', '%C0%AF %ED%A0%80 %E0%80%80 %00 %C3a %2'],
    ['?a=b+c a+b x=1+2 %2F+ ?a=+1+2 &amp;q=1+2', '?a=b c a+b x=1+2 /  ?a=+1 2 &q=1 2'],
    ['j=C3=B6 j=F6r a=40b a=3D1 1=202 wo=\r\nrd', 'jö jör a@b a=1 1 2 word'],
    [
      'x=41 port=22 n=400 id=2B41 =FF00 =c3=b6 a==\nb=\nc',
      'x=41 port=22 n=400 id=2B41 =FF00 =c3=b6 a==\nb=\nc',
    ],
    ['1\ta\n2\tb\nc\n+d\n-e\n f', '1\ta\nb\nc\n+d\ne\nf'],
    ['\\xa0\\u200b\\u0041\\u1234\\n', ' \\u0041\\u1234\\n'],
  ])('%s', (written, seen) => expect(addon.fold(written)).toBe(seen));
});

describe('patterns keep the text as written', () => {
  it.each([
    ['token%3D(?P<value>\\w+)', 'token%3Dabc', 'token%3D<X>'],
    ['k=(?P<value>\\S+)', 'k=a%20b c', 'k=<X> c'],
    ['AT&amp;T', 'AT&amp;T AT&T', '<X> AT&T'],
    ['[\\x{200B}\\x{E0000}-\\x{E007F}]+', 'a\u200b\u{E0041}b', 'a<X>b'],
    ['[\\x{900}-\\x{97F}]+', 'क१ 12', '<X> 12'],
    ['\\b_svc', 'CORP\\_svc', 'CORP<X>'],
    ['\\d+%', '50%41', '<X>41'],
  ])('%s', (pattern, text, redacted) => expectRedacted(scannerOf(pattern), text, redacted));

  it('allows a value however it is written', () => {
    const scanner = createScanner({ allow: ['ana%40norvale.com', 'jo_ann@norvale.com'] });
    const text = 'ana%40norvale.com ana&#64;norvale.com jo\\_ann@norvale.com';
    expectRedacted(scanner, `${text} bo%40norvale.com`, `${text} <EMAIL_ADDRESS>`);
  });
});

describe('an edit', () => {
  it.each([
    ['\\w+', '\x1b[32mab\x1b[0m', '\x1b[32m<X>\x1b[0m'],
    ['\\S+', '\x1b[32m\u200bab\u200b\x1b[0m', '\x1b[32m\u200b<X>\u200b\x1b[0m'],
    ['k=(?P<value>[^;<]+)', 'k=ab&lt;', 'k=<X>&lt;'],
    ['k:(?P<value>\\S+)', 'k:&nbsp;ab%0A', 'k:&nbsp;<X>%0A'],
    ['\\d{4}', 'a%201234', 'a%20<X>'],
    ['\\d{6}', '["a",123456.654321]', '["a","<X>"]'],
    ['a"', '["a\\\\","a\\\\\\""]', '["a\\\\","<X>"]'],
  ])('leaves the markup around %s whole', (pattern, text, redacted) => {
    expectRedacted(scannerOf(pattern), text, redacted);
  });
});

describe('the hold', () => {
  const released = (deltas) => {
    const stream = createScanner({ entities: ['US_SSN'] }).text();
    return deltas.map((delta) => stream.push(delta));
  };

  it('covers markup only while it is unfinished or may be part of a value', () => {
    expect(released(['a%', ' a&', 'lt', ';', '&#5', '3;', 'x'])).toEqual([
      'a',
      '% a',
      '',
      '&lt;',
      '',
      '',
      '&#53;x',
    ]);
    expect(released(['\x1b[3', '2m', '\u200b', 'a,b\n', 'c,d'])).toEqual([
      '',
      '\x1b[32m',
      '\u200b',
      'a,b\n',
      'c,d',
    ]);
  });

  it('covers the start of a line only after a line with a prefix', () => {
    expect(released(['a\n', 'b', '.c:1:d\n', 'b', '.c-2-e'])).toEqual([
      'a\n',
      'b',
      '.c:1:d\n',
      '',
      'b.c-2-e',
    ]);
  });

  it('ends when invisible text goes on and on', () => {
    expect(released(['536-2', '\u200b'.repeat(256), '\u200b']).map((text) => text.length)).toEqual([
      0, 0, 262,
    ]);
  });

  it.each([
    '%20',
    '\x1b[0m',
    '१ ',
    'a,1\n',
    '|',
    '"a",\n"',
    'a\tb\n',
    '1\ta\n',
    '-a\n+b\n',
    '10:00:01 a\n',
    '# a: ',
    '[ab] ',
    'A  B\n',
    '<td>a</td>',
    '- rowgroup:\n- row "a":\n - columnheader "a"\n - columnheader "b"\n- row:\n - cell "1"\n',
    'INSERT t (a) VALUES (1),',
    'CREATE TABLE t (a);',
    ' ',
  ])('keeps no memory of an endless %j', (piece) => {
    const stream = createScanner().text();
    const block = piece.repeat(2000);
    for (let round = 0; round < 5; round++) stream.push(block);
    const before = addon.externalBytes();
    for (let round = 0; round < 40; round++) stream.push(block);
    expect(addon.externalBytes() - before).toBeLessThan(100_000);
    stream.abort();
  });

  it('counts a match at the end of the text that was forced out whole', () => {
    const stream = scannerOf('b\\b').text({ maxHoldBytes: 4, onHoldOverflow: 'emit' });
    expect([pushAll(stream, ['&#98;']), stream.stats.partialRedactions]).toEqual(['&#98;', 1]);
  });

  it('counts a match that was forced out while its guard was undecided only as seen', () => {
    const scanner = scannerOf({ patterns: ['a '], notFollowedBy: 'b' });
    const stream = scanner.text({ maxHoldBytes: 4, onHoldOverflow: 'emit' });
    expect([pushAll(stream, ['a &shy;', 'b']), stream.stats.partialRedactions]).toEqual(['<X>&shy;b', 1]);
  });

  it('counts what leaks when markup is forced out', () => {
    // A validator that rejects a forced match can hide the true one, with or without markup.
    const unvalidated = recognizerSets.map((set) => set.map((each) => ({ ...each, validate: undefined })));
    const property = fc.property(unvalidated, markedTexts, pieceSizes, (recognizers, text, sizes) => {
      const scanner = createScanner({ entities: [], recognizers: recognizers.map(toDefinition) });
      const stream = scanner.frames({ maxHoldBytes: 6, onHoldOverflow: 'emit' });
      const frames = cut(text, sizes).flatMap((piece) => stream.push(null, [{ channel: 'c', text: piece }]));
      const edits = [...frames, ...stream.end()].flatMap((frame) => frame.edits);
      const isRemoved = (unit) => edits.some(({ start, end }) => start <= unit && unit < end);
      const leaks = referenceScan(recognizers, text).some(
        ({ start, end }) => !isRemoved(start) || !isRemoved(end - 1),
      );
      if (leaks) expect(stream.stats.partialRedactions).toBeGreaterThan(0);
    });
    fc.assert(property, runs(300));
  });
});

it("hides a log's prefix or a comment's mark at the same places for every split", () => {
  const scanner = scannerOf({ patterns: ['Q'], precededBy: '\\n *' });
  const pieces = fc.constantFrom(
    ...['\n', '\n', '\r\n', 'Q', 'Q', 'Q: ', ' ', '  ', ':', ',', '.', '-', '["', '"', '\\n', 'é', '\x1b[m'],
    ...['10:00:01 ', '2025-03-04T10:00:01.5Z ', 'Oct  8 09:13:01 h p: ', '[ab] ', 'INFO ', 'x'.repeat(29)],
    ...[
      '# ',
      '// ',
      '#',
      'E   ',
      'a-1  | ',
      '#7 0.2 ',
      'abcdef12 (A 2024-06-02 17:40:55 +0200 1) ',
      '1\t',
      '2\t',
      '+',
    ].map((each) => `\n${each}`),
    ...['\n10:00:01 ', '\n[ab] ', '\n  # ', '\nOct  8 09:13:01 h p: ', '# '],
  );
  let found = 0;
  const property = fc.property(
    fc.array(pieces, { maxLength: 120, size: 'max' }),
    pieceSizes,
    (parts, sizes) => {
      const text = parts.join('');
      const redacted = scanner.redact(text);
      found += Number(/[#|)\]] <X>/.test(redacted));
      expect(pushAll(scanner.text(), cut(text, sizes))).toBe(redacted);
    },
  );
  fc.assert(property, runs(2000));
  expect(found).toBeGreaterThan(50);
});

describe("a column's header", () => {
  const scanner = createScanner({
    entities: [],
    recognizers: [
      { entity: 'X', patterns: ['\\b\\d{6}\\b'], score: 0.1, context: ['badge'] },
      { entity: 'X', patterns: ['[^\\s"]+'], precededBy: '(?i)secret: +"?' },
    ],
    minScore: 0.4,
  });
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  const separated = (delimiter) => (cells) =>
    cells.map((cell) => (/[",;\t\n]/.test(cell) ? quoted(cell) : cell)).join(delimiter);
  const markdown = (cells) =>
    `| ${cells.map((cell) => cell.replace('|', '\\|').replace('\n', '<br>')).join(' | ')} |`;
  const layouts = fc.constantFrom(
    separated(','),
    separated(';'),
    separated('\t'),
    (cells) => cells.map(quoted).join(','),
    markdown,
  );
  const NAMES = { number: 'Badge No.', label: 'Secret', other: 'Order', text: 'Note' };
  const notes = ['', 'Ana', 'a, b', 'x|y', 'say "hi"', 'two\nlines', 'é😀', 'a%2Cb', 'long '.repeat(70)];
  const tables = fc.record({
    lead: fc.constantFrom('', 'Here it is:\n', 'Sure, here it is\n', 'a,b\n1,2\n\n', '```\n'),
    kinds: fc.array(fc.constantFrom(...Object.keys(NAMES)), { minLength: 2, maxLength: 5 }),
    rows: fc.array(fc.constantFrom(...notes), { minLength: 1, maxLength: 9 }),
    layout: layouts,
    lineEnd: fc.constantFrom('\n', '\r\n', '\r'),
    inJson: fc.boolean(),
  });

  it('is context or a label for its own column, in every row, and for nothing after the table', () => {
    const property = fc.property(
      tables,
      pieceSizes,
      ({ lead, kinds, rows, layout, lineEnd, inJson }, sizes) => {
        const write = (number, label) => {
          const header = [
            kinds.map((kind) => NAMES[kind]),
            ...(layout === markdown ? [kinds.map(() => '---')] : []),
          ];
          const body = rows.map((text) =>
            kinds.map((kind) => ({ number, label, other: '654321', text })[kind]),
          );
          const table = [...header, ...body].map(layout).join(lineEnd);
          const text = `${lead}${table}\n\n${'-'.repeat(70)} 123456`;
          return inJson ? JSON.stringify({ text }) : text;
        };
        const [text, redacted] = [write('123456', 's3cr3t'), write('<X>', '<X>')];
        expect(scanner.redact(text)).toBe(redacted);
        expect(pushAll(scanner.text(), cut(text, sizes))).toBe(redacted);
      },
    );
    fc.assert(property, runs(400));
  });

  it('stays that of its row when a dump begins inside an open quote', () => {
    const text = `,badge\n"123456${'\nCOPY t (badge, secret) FROM stdin\n'.repeat(2)}`;
    expect([scanner.redact(text), pushAll(scanner.text(), [...text])]).toEqual([text, text]);
  });

  it('is the same for every split of anything like a table', () => {
    const pieces = fc.constantFrom(
      ...[
        'badge',
        'secret',
        '123456',
        '123456',
        ',',
        ',',
        ', ',
        '|',
        '\t',
        ';',
        '\n',
        '\n',
        '\n',
        '\r\n',
        '"',
        '["',
        '\\n',
      ],
      ...['-', ' ', '│', '.', '(', 'x'.repeat(29), '\x1b[1;2m', '%2C', 'é'],
    );
    const property = fc.property(
      fc.array(pieces, { maxLength: 90, size: 'max' }),
      pieceSizes,
      (parts, sizes) => {
        const text = parts.join('');
        expect(pushAll(scanner.text(), cut(text, sizes))).toBe(scanner.redact(text));
      },
    );
    fc.assert(property, runs(1000));
  });

  it('is the same for every split of anything like the output of a tool', () => {
    const pieces = fc.constantFrom(
      ...[
        'badge',
        'secret',
        'secret: ',
        '123456',
        ',',
        '\t',
        ' ',
        '  ',
        '\n',
        '\n',
        '\n',
        '\r',
        '\r\n',
        '\n\n',
      ],
      ...['\n\x1b[32m1\x1b[m:', '\n\x1b[35m\x1b[Ka.b\x1b[m:2:', '\n\x1b[31m-', '\x1b[m', '\x1b'],
      ...['\n1\t', '\n2\t', '\n3:', '\na.b:1:', '\na.b-2-', '\n+', '\n-', '\n ', '\n-  ', '=', '=3D', '=\n'],
      ...[
        '\ninsert t (secret,badge) values (',
        'INSERT t VALUES (',
        'CREATE TABLE t (badge,secret)',
        "'",
        '),(',
      ],
      ...[
        '\nCOPY t (badge, secret) FROM stdin\n',
        '<th>secret</th>',
        '<th>badge</th>',
        '<tr>',
        '<td>',
        '</td>',
      ],
      ...[
        '\n- table:\n- row:\n - columnheader "secret"\n - columnheader "badge"\n- row "',
        '\n- row:',
        '\n - cell "',
        '\n  - text: ',
      ],
      ...[
        '\nbadge   secret\n',
        '\nsecret,badge\n',
        '["',
        '"',
        '\\n',
        '[',
        '\\',
        'é',
        'x'.repeat(45),
        '\x1b[1m',
      ],
    );
    const property = fc.property(
      fc.array(pieces, { maxLength: 120, size: 'max' }),
      pieceSizes,
      (parts, sizes) => {
        const text = parts.join('');
        expect(pushAll(scanner.text(), cut(text, sizes))).toBe(scanner.redact(text));
      },
    );
    fc.assert(property, runs(2000));
  });
});
