import { describe, expect, it } from 'vitest';
import { presidioNer } from '../../src/ner/index.js';
import { byList, NAME, PLACE, startAnalyzer } from '../ner/support.js';
import { send } from '../support/upstream.js';
import { SSN } from '../support/wire.js';
import { serve } from './support.js';

const EMAIL = 'ana@norvale.com';
const zip = (settings = {}) => ({
  name: 'Zip code',
  supported_language: 'en',
  supported_entity: 'Zip',
  patterns: [{ name: 'weak', regex: String.raw`(\b\d{5}(?:\-\d{4})?\b)`, score: 0.01 }],
  context: ['zip'],
  ...settings,
});

describe('/analyze', () => {
  it("has Presidio's shape and order, and counts code points", async () => {
    const { post } = await serve();
    expect(await post('/analyze', { text: `😀𠮷 ${SSN} 请 ${EMAIL}`, language: 'en' })).toEqual({
      status: 200,
      body: [
        { analysis_explanation: null, entity_type: 'EMAIL_ADDRESS', start: 17, end: 32, score: 1 },
        { analysis_explanation: null, entity_type: 'US_SSN', start: 3, end: 14, score: 0.85 },
      ],
    });
  });

  it('gives a list for each text of a list, however long', async () => {
    const { post } = await serve();
    const { body } = await post('/analyze', { text: ['', `${EMAIL} `.repeat(3000), 'hello'] });
    expect(body.map(({ length }) => length)).toEqual([0, 3000, 0]);
    expect(body[1].at(-1).end).toBe(47_999);
  });

  it('reads null as absent, and passes over unknown keys', async () => {
    const { found } = await serve();
    const options = { entities: null, score_threshold: null, trace: true, ad_hoc_recognizers: [] };
    expect(await found(EMAIL, options)).toEqual([`EMAIL_ADDRESS ${EMAIL}`]);
  });

  it('finds all that a stock Presidio does by patterns, unless the config has entities', async () => {
    const id = '550e8400-e29b-41d4-a716-446655440000';
    const text = `From 10.24.3.17 on 2020-01-02, see https://norvale.com/a and ${id}. Paris: 01 42 68 53 00. password=Tr4vel9Kite`;
    expect(await (await serve()).found(text)).toEqual([
      'IP_ADDRESS 10.24.3.17',
      'DATE_TIME 2020-01-02',
      'URL https://norvale.com/a',
      `UUID ${id}`,
      'PHONE_NUMBER 01 42 68 53 00',
      'PASSWORD Tr4vel9Kite',
    ]);
    const { found } = await serve({ scanner: { entities: ['PASSWORD'] } });
    expect(await found(text)).toEqual(['PASSWORD Tr4vel9Kite']);
    expect(await found(text, { entities: ['IP_ADDRESS'] })).toEqual(['IP_ADDRESS 10.24.3.17']);
  });

  it('finds a value inside one of an entity that was not asked for', async () => {
    const { found } = await serve();
    expect(await found(`https://norvale.com/?ssn=${SSN}`, { entities: ['US_SSN'] })).toEqual([
      `US_SSN ${SSN}`,
    ]);
  });

  it('gives a value inside a URL its own result', async () => {
    const { found } = await serve();
    expect(await found(`https://a.com/?card=4111111111111111&to=1 ${EMAIL}`)).toEqual([
      'URL https://a.com/?card=',
      'CREDIT_CARD 4111111111111111',
      'URL &to=1',
      `EMAIL_ADDRESS ${EMAIL}`,
    ]);
  });

  it.each([
    ['AC432223', ['driver', 'license'], 'US_DRIVER_LICENSE AC432223'],
    ['945456787654', ['bank'], 'US_BANK_NUMBER 945456787654'],
    ['My license is AC432223', [], 'US_DRIVER_LICENSE AC432223'],
    ['Chase, account 945456787654', [], 'US_BANK_NUMBER 945456787654'],
    ['Smith, 2126647665, NY', [], 'PHONE_NUMBER 2126647665'],
  ])('needs no more context than Presidio for %s', async (text, context, result) => {
    expect(await (await serve()).found(text, { context })).toEqual([result]);
  });

  it.each([
    [String.raw`user: \w+ [\w-]+`, 'user: José Müller', 'user: José Müller'],
    [String.raw`\bÉmile\b`, 'Über Émile x', 'Émile'],
    [String.raw`\bX\w+|Y\w+\b`, 'Xénia', 'Xénia'],
  ])("reads %s with Python's letters", async (regex, text, value) => {
    const ad_hoc_recognizers = [zip({ patterns: [{ regex, score: 1 }] })];
    expect(await (await serve()).found(text, { ad_hoc_recognizers })).toEqual([`Zip ${value}`]);
  });

  it("puts no request's own name in its metrics, and takes a doubled slash", async () => {
    const { url, post } = await serve();
    await post('//analyze', { text: '90210', ad_hoc_recognizers: [zip()] });
    expect((await send(`${url}/metrics`)).text.match(/(?<=findings_total)\{.*/g)).toEqual([
      '{entity="AD_HOC"} 1',
    ]);
  });

  it('takes every entity that it lists', async () => {
    const recognizers = [{ entity: 'TICKET', patterns: [String.raw`TK-\d{4}`] }];
    const { url, found } = await serve({ scanner: { recognizers, operators: { TICKET: 'block' } } });
    const entities = JSON.parse((await send(`${url}/supportedentities?language=en`)).text);
    expect(await found('TK-1234', { entities })).toEqual(['TICKET TK-1234']);
    expect(await found('TK-1234', { entities: ['US_SSN'] })).toEqual([]);
    expect(JSON.parse((await send(`${url}/recognizers`)).text)).toContain('CreditCardRecognizer');
  });

  it('follows score_threshold in both directions, and context', async () => {
    const { found } = await serve();
    const [bare, entities] = ['412557301', ['US_SSN']];
    expect(await found(bare, { entities })).toEqual([]);
    expect(await found(bare, { entities, score_threshold: 0 })).toEqual([`US_SSN ${bare}`]);
    expect(await found(bare, { entities, context: ['name', 'SSN'] })).toEqual([`US_SSN ${bare}`]);
    expect(await found(`${SSN} ${EMAIL}`, { score_threshold: 0.9 })).toEqual([`EMAIL_ADDRESS ${EMAIL}`]);
    expect(await found(SSN, { score_threshold: 0.9, context: ['ssn'] })).toEqual([`US_SSN ${SSN}`]);
    expect(await found(bare, { entities })).toEqual([]);
  });

  it('leaves what allow_list has, as it is or by a pattern that matches in it', async () => {
    const { found } = await serve();
    const [text, entities] = [`${EMAIL}, bo@harbour.org`, ['EMAIL_ADDRESS']];
    const rest = ['EMAIL_ADDRESS bo@harbour.org'];
    expect(await found(text, { entities, allow_list: [EMAIL, ''] })).toEqual(rest);
    expect(await found(text, { entities, allow_list: ['norvale'] })).toHaveLength(2);
    const byPattern = { entities, allow_list: ['NORVALE\\.com$', '^harbour'], allow_list_match: 'regex' };
    expect(await found(text, byPattern)).toEqual(rest);
    expect(await found(text, { ...byPattern, regex_flags: 0 })).toHaveLength(2);
  });

  it("runs a request's own recognizers, under their own names, for that request alone", async () => {
    const { found, post } = await serve();
    const titles = { supported_entity: 'TITLE', deny_list: ['Dr.', 'Prof'] };
    expect(await found('PROF, 90210', { ad_hoc_recognizers: [zip(), titles] })).toEqual([
      'TITLE PROF',
      'Zip 90210',
    ]);
    const { body } = await post('/analyze', {
      text: 'zip 90210',
      entities: ['Zip'],
      ad_hoc_recognizers: [zip()],
    });
    expect(body).toMatchObject([{ entity_type: 'Zip', score: 0.4 }]);
    expect(await found('90210', { ad_hoc_recognizers: [zip({ supported_language: 'de' })] })).toEqual([]);
    expect(await found('PROF, 90210')).toEqual([]);
  });

  it('has no names without a model, and says so where Presidio lists what it finds', async () => {
    const { post, url } = await serve();
    expect((await post('/analyze', { text: `${NAME}, ${SSN}`, language: 'en' })).body).toMatchObject([
      { entity_type: 'US_SSN' },
    ]);
    expect(await (await fetch(`${url}/supportedentities`)).json()).not.toContain('PERSON');
  });

  it('explains a result on request', async () => {
    const { body } = await (await serve()).post('/analyze', { text: EMAIL, return_decision_process: true });
    expect(body[0].analysis_explanation).toMatchObject({ recognizer: 'EmailAddressRecognizer', score: 1 });
  });

  const pattern = (regex) => ({ ad_hoc_recognizers: [zip({ patterns: [{ regex, score: 1 }] })] });
  it.each([
    [{ entities: ['US_SSN', 'PERSON'] }, /PERSON needs a model.*--ner default/],
    [{ entities: ['NRP'] }, /NRP needs a model/],
    [{ entities: ['EMAIL'] }, /No recognizer finds "EMAIL"/],
    [{ entities: 'US_SSN' }, /entities must be an array/],
    [{ text: 412_557_301 }, /text must be a string, or an array, received a number/],
    [{ text: [SSN, 412_557_301] }, /text\[1\] must be a string, received a number/],
    [{ text: undefined }, /text is required/],
    [{ score_threshold: 2 }, /score_threshold must be a number from 0 to 1, received 2/],
    [pattern(String.raw`(\d)\1`), /ad_hoc_recognizers\[0\], pattern 1: .*[Bb]ackreference/],
    [pattern('a*'), /empty/],
    [pattern('a'.repeat(70_000)), /65536 characters/],
    [pattern(String.raw`\pL{1000}`), /too large/],
    [{ ad_hoc_recognizers: [{ supported_entity: 'A' }] }, /needs patterns or a deny_list/],
    [{ allow_list: [`(${SSN}`], allow_list_match: 'regex' }, /allow_list\[0\].*missing \)$/],
    [pattern(`(${SSN}`), /missing \)$/],
    [
      { entities: ['Zip'], ad_hoc_recognizers: [zip({ supported_language: 'de' })] },
      /another supported_language/,
    ],
  ])('refuses %#, and repeats none of the text', async (options, message) => {
    const { post, log } = await serve();
    const { status, body } = await post('/analyze', { text: SSN, language: 'en', ...options });
    expect([status, body.error]).toEqual([400, expect.stringMatching(message)]);
    expect(log).toEqual([expect.stringContaining('[path=/analyze requestId=')]);
    expect(JSON.stringify([body, log])).not.toMatch(/412-?55/);
  });

  it('can be the model of our own adapters', async () => {
    const ner = presidioNer({ url: (await serve()).url, entities: ['US_SSN'] });
    expect(await ner.find([`😀 ${SSN}`])).toEqual([[{ entity: 'US_SSN', start: 3, end: 14, score: 0.85 }]]);
  });
});

describe('/analyze with a model', () => {
  const withParis = (text) => {
    const at = text.indexOf('Paris');
    return [...byList(text), ...(at < 0 ? [] : [{ entity: 'LOCATION', start: at, end: at + 5, score: 0.6 }])];
  };
  async function serveNames(settings = {}) {
    const model = await startAnalyzer(withParis);
    return { model, ...(await serve({ ner: { type: 'presidio', url: model.url, ...settings } })) };
  }
  const text = `😀 ${NAME} left ${PLACE} and flew to Paris with ${SSN}.`;

  it('finds what is asked for, and counts a large city as Presidio does', async () => {
    const { found } = await serveNames();
    const [name, ...places] = [`PERSON ${NAME}`, `LOCATION ${PLACE}`, 'LOCATION Paris'];
    expect(await found(text)).toEqual([name, ...places, `US_SSN ${SSN}`]);
    expect(await found(text, { entities: ['PERSON'] })).toEqual([name]);
    expect(await found(text, { entities: ['LOCATION'] })).toEqual(places);
    expect(await found(text, { entities: ['LOCATION'], score_threshold: 0.7 })).toEqual([places[0]]);
    expect(await found(text, { entities: ['PERSON'], allow_list: [NAME] })).toEqual([]);
  });

  it('does not ask the model for patterns', async () => {
    const { found, model } = await serveNames();
    expect(await found(text, { entities: ['US_SSN'], language: 'de' })).toEqual([`US_SSN ${SSN}`]);
    expect(model.requests).toEqual([]);
  });

  it('refuses what the model cannot find', async () => {
    const { found } = await serveNames({ entities: ['PERSON'] });
    await expect(found(text, { entities: ['LOCATION'] })).rejects.toThrow('model does not find LOCATION');
    await expect(found(text, { entities: ['PERSON'], language: 'de' })).rejects.toThrow(
      'the model reads "en"',
    );
  });

  it('answers 503, and is not ready, while the model is down', async () => {
    const { url, post, model } = await serveNames({ batching: { retries: 0 } });
    expect((await send(`${url}/readyz`)).status).toBe(200);
    model.close();
    expect(await post('/analyze', { text })).toMatchObject({ status: 503, body: { code: 'NER_FAILED' } });
    expect(await post('/redact', { text })).toMatchObject({ status: 503, body: { code: 'NER_FAILED' } });
    expect(await send(`${url}/readyz`)).toMatchObject({ status: 503, text: 'the model is down\n' });
    expect((await send(`${url}/healthz`)).status).toBe(200);
  });

  it("gives /redact the library's reading of places", async () => {
    const { post } = await serveNames();
    expect((await post('/redact', { note: text })).body).toEqual({
      note: '😀 <PERSON> left <LOCATION> and flew to Paris with <US_SSN>.',
    });
  });
});
