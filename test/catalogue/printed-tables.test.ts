// A labelled column in every layout that tools print, behind every prefix.

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { cut, pieceSizes, pushAll, runs } from '../support/arbitraries.js';

const scanner = createScanner();

const VALUES = {
  password: 'tiJa4x27RVmE',
  api_key: 'd0FcBVLWQ4rz3PrLWBjj71',
  ssn: '536228145',
  phone: '4158670132',
};
const OTHERS = {
  note: ['', 'ok', 'see the long note about this one'],
  name: ['bob', 'Ana Ruiz', 'Li'],
  role: ['admin', 'dev'],
  created: ['2024-03-06', '2025-11-30'],
};

function padded(rows, gap, left = '', right = '') {
  const widths = rows[0].map((_, at) => Math.max(...rows.map((row) => row[at].length)));
  return rows.map((row) => left + row.map((cell, at) => cell.padEnd(widths[at])).join(gap) + right);
}
const ruled = ([header, ...rows], cross) => [
  header,
  header.replace(/[^|]/g, '-').replaceAll('|', cross),
  ...rows,
];

const LAYOUTS = {
  csv: (rows) => rows.map((row) => row.join(',')),
  tsv: (rows) => rows.map((row) => row.join('\t')),
  sqlite: (rows) => rows.map((row) => row.join('|')),
  markdown: (rows) => ruled(padded(rows, ' | ', '| ', ' |'), '|'),
  psql: (rows) => ruled(padded(rows, ' | ', ' '), '+'),
  box: (rows) => padded(rows, ' │ ', '│ ', ' │'),
  aligned: (rows) => padded(rows, '   '),
};
const PREFIXES = {
  none: () => '',
  indent: () => '    ',
  numbered: (at) => `     ${at + 1}\t`,
  grep: (at) => `db/users.txt:${at + 1}:`,
  diff: () => '+',
  mail: () => '> ',
  time: (at) => `2025-03-04T10:00:0${at}Z `,
  compose: () => 'api-1  | ',
};

const keyOf = (object) => fc.constantFrom(...Object.keys(object));
const tables = fc.record({
  label: keyOf(VALUES),
  others: fc.subarray(Object.keys(OTHERS), { minLength: 2 }),
  place: fc.nat(4),
  // What the labelled column has in the first row, if that has no value.
  opening: fc.constantFrom(undefined, 'NULL', 'varchar'),
  picks: fc.array(fc.nat(5), { minLength: 1, maxLength: 3 }),
  layout: keyOf(LAYOUTS),
  prefix: keyOf(PREFIXES),
  lead: fc.constantFrom([], ['Users:'], ['Here is the result.', '']),
  lineEnd: fc.constantFrom('\n', '\r\n'),
  inJson: fc.boolean(),
});

it('finds each value of a labelled column, and nothing else', () => {
  const property = fc.property(tables, pieceSizes, (table, sizes) => {
    const { label, opening, picks } = table;
    const columns = table.others.toSpliced(table.place, 0, label);
    const rowOf = (own, pick) =>
      columns.map((name) => (name === label ? own : OTHERS[name][pick % OTHERS[name].length]));
    const rows = [
      columns,
      ...(opening ? [rowOf(opening, 1)] : []),
      ...picks.map((pick) => rowOf(VALUES[label], pick)),
    ];
    const lines = [...table.lead, ...LAYOUTS[table.layout](rows)];
    const printed = lines.map((line, at) => PREFIXES[table.prefix](at) + line + table.lineEnd).join('');
    const text = table.inJson ? JSON.stringify({ out: printed }) : printed;
    const found = scanner.scan(text).map(({ start, end }) => text.slice(start, end));
    expect(found, text).toEqual(picks.map(() => VALUES[label]));
    expect(pushAll(scanner.text(), cut(text, sizes))).toBe(scanner.redact(text));
  });
  fc.assert(property, runs(1500));
});
