import { expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { describeCorpus, labelledRows } from '../support/corpus.js';

/** Entity, text, and why our answer differs from the one that Presidio's tests record. */
const DISAGREEMENTS = [
  ['DE_ID_CARD', 'C01234567', 'the ninth character belongs to the serial; a check digit would be the tenth'],
  ['DE_ID_CARD', 'L01X00T47', 'as above'],
  ['DE_PASSPORT', 'C01234567', 'as above'],
  ['DE_PASSPORT', 'F12345678', 'as above'],
  ['IN_GSTIN', '38ABCDE1234F1Z5', '38 is the state code of Ladakh'],
  ['IN_PAN', 'A1111DFSFS', 'a PAN is five letters, four digits and a letter'],
  ['IP_ADDRESS', 'src=:: dst=::1', 'a bare :: identifies nobody and is an operator in several languages'],
  ['IP_ADDRESS', '192.168.1.1.1', 'five dotted numbers are a version or an object identifier'],
  ['IT_VAT_CODE', '01333550_323', 'a VAT number has no underscore'],
  ['SG_NRIC_FIN', 'A1234567Z', 'the series are S, T, F, G and M'],
  ['URL', 'http://microsoft', 'a host needs no dot, and intranet hosts have none'],
  ['URL', '"https://presidio.dataprivacystack.org/"', 'the quotes are not part of the URL'],
  ['URL', "'https://presidio.dataprivacystack.org/'", 'as above'],
  ['US_ITIN', 'my tax id 911-89-1234', 'a labelled number is taken in any range'],
];

const overlaps = (a, b) => a.start < b.end && b.start < a.end;

describeCorpus('labelled data', () => {
  it("differs from Presidio's cases only where listed", async ({ annotate }) => {
    const rows = labelledRows('presidio-cases.jsonl').filter((row) => !row.options);
    const scanners = new Map();
    const differing = rows.filter(({ entity, text, spans }) => {
      if (!scanners.has(entity)) scanners.set(entity, createScanner({ entities: [entity], minScore: 0 }));
      const found = scanners.get(entity).scan(text);
      return (
        String(found.map(({ start, end }) => [start, end])) !== String(spans.sort((a, b) => a[0] - b[0]))
      );
    });
    await annotate(`${rows.length - differing.length} of ${rows.length} agree`);
    const key = (entity, text) => `${entity} ${text}`;
    expect(differing.map(({ entity, text }) => key(entity, text)).sort()).toEqual(
      DISAGREEMENTS.map(([entity, text]) => key(entity, text)).sort(),
    );
    expect(rows.length - differing.length).toBeGreaterThanOrEqual(826);
  });

  it("has a recognizer for every entity in Presidio's cases", () => {
    const entities = [...new Set(labelledRows('presidio-cases.jsonl').map((row) => row.entity))];
    expect(createScanner({ entities }).recognizers.map(({ entity }) => entity)).toEqual(entities);
  });

  it.for([
    ['CREDIT_CARD', 15],
    ['IBAN_CODE', 28],
    ['EMAIL_ADDRESS', 15],
    ['PL_PESEL', 31],
    ['PHONE_NUMBER', 15],
  ])('%s finds all %d in pl-pii-bench, and nothing else', async ([entity, count], { annotate }) => {
    const scanner = createScanner({ entities: [entity], phoneRegions: ['PL'] });
    const [right, recalled] = [[], []];
    for (const { text, spans } of labelledRows('pl-pii-bench.jsonl')) {
      const labels = spans.filter((span) => span.entity === entity);
      const findings = scanner.scan(text);
      right.push(...findings.map((finding) => labels.some((label) => overlaps(label, finding))));
      recalled.push(...labels.map((label) => findings.some((finding) => overlaps(label, finding))));
    }
    const hits = (list) => list.filter(Boolean).length;
    await annotate(`precision ${hits(right)}/${right.length}, recall ${hits(recalled)}/${recalled.length}`);
    expect(hits(right)).toBe(right.length);
    expect([hits(recalled), recalled.length]).toEqual([count, count]);
  });

  it('default and personal cover what kiji labels, and nothing else', async ({ annotate }) => {
    const scanner = createScanner({ entities: ['default', 'personal'] });
    const rows = labelledRows('kiji.jsonl').map((row) => ({ ...row, findings: scanner.scan(row.text) }));
    const floors = {
      PASSWORD: 46,
      SECURITYTOKEN: 41,
      USERNAME: 112,
      BUILDINGNUM: 124,
      STREET: 124,
      PASSPORTID: 52,
      DRIVERLICENSENUM: 24,
      LICENSEPLATENUM: 47,
      NATIONALID: 31,
      TAXNUM: 58,
      IDCARDNUM: 35,
      // A third of its dates of birth are the days on which contracts were signed.
      DATEOFBIRTH: 49,
    };
    for (const [kind, floor] of Object.entries(floors)) {
      const covered = rows.flatMap(({ spans, findings }) =>
        spans
          .filter(({ entity }) => entity === kind)
          .map((label) => findings.some(({ start, end }) => start <= label.start && end >= label.end)),
      );
      const count = covered.filter(Boolean).length;
      await annotate(`${kind} ${count}/${covered.length}`);
      expect(count, kind).toBeGreaterThanOrEqual(floor);
    }
    const stray = rows.flatMap(({ spans, findings }) =>
      findings.map((finding) => !spans.some((label) => overlaps(label, finding))),
    );
    await annotate(`${stray.filter(Boolean).length} of ${stray.length} findings on no label`);
    expect(stray.filter(Boolean).length).toBe(0);
  });

  it('finds nothing in the Polish lookalikes with the default preset', () => {
    const scanner = createScanner();
    expect(labelledRows('pl-lookalikes.jsonl').flatMap(({ text }) => scanner.scan(text))).toEqual([]);
  });
});
