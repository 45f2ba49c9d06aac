import { describe, expect, it } from 'vitest';
import { redactText, standIn } from './support.js';

/** The model finds a place in each `[…]`, and a person in each `{…}`. */
async function redacted(marked, split = (text) => [text]) {
  const entities = new Map(
    Array.from(marked.matchAll(/\[(.+?)\]|\{(.+?)\}/g), ([, place, person]) => [
      place ?? person,
      place ? 'LOCATION' : 'PERSON',
    ]),
  );
  const judge = (text) =>
    [...entities].flatMap(([name, entity]) =>
      Array.from(text.matchAll(new RegExp(name, 'g')), ({ index }) => ({
        entity,
        start: index,
        end: index + name.length,
        score: 0.9,
      })),
    );
  return redactText(split(unmarked(marked)), { ner: standIn({ judge }) });
}

const unmarked = (marked) => marked.replace(/[[\]{}]/g, '');

describe('a country or a large city', () => {
  it.each([
    'What is the capital of [France]?',
    'weather in [paris]',
    'Flights from [New York] to [São Paulo], [Brazil].',
    'It is in [Paris, France].',
    '[Tokyo], [Delhi] and [Shanghai] are the largest.',
    'Both [the United States] and the [U.K.] signed.',
    "[Côte d'Ivoire] and [Trinidad and Tobago]",
    'Die Hauptstadt von [Frankreich]',
    'In 2024, [Paris] had the games: the 2024 [Paris] Olympics.',
    'A [London] street at night',
    'Of the top 10 cities, [Berlin] is cheapest.',
    '[France] has 68000000 people.',
    'city: [Paris]',
  ])('is no finding in %j', async (marked) => {
    expect(await redacted(marked)).toBe(unmarked(marked));
  });

  it.each([
    ['I live in [Quillhaven].', 'I live in <LOCATION>.'],
    ['I live in [Vevay].', 'I live in <LOCATION>.'],
    ['[Quillhaven], [France]', '<LOCATION>, <LOCATION>'],
    ['12 [Rue Lepic], [Paris], [France]', '12 <LOCATION>, <LOCATION>, <LOCATION>'],
    ['12 rue Lepic, [Paris]', '12 rue Lepic, <LOCATION>'],
    ['221b baker street\n[London]\n[UK]', '221b baker street\n<LOCATION>\n<LOCATION>'],
    ['Seestrasse 5, 8002 [Zurich]', 'Seestrasse 5, 8002 <LOCATION>'],
    ['75018 [Paris]', '75018 <LOCATION>'],
    ['[Austin], TX 78701', '<LOCATION>, TX 78701'],
    ['on [London] Road', 'on <LOCATION> Road'],
    ['at 4 [london] road', 'at 4 <LOCATION> road'],
    ['at 4 [London Road]', 'at 4 <LOCATION>'],
    ['Ask {Paris}.', 'Ask <PERSON>.'],
    ['Ask {Jack London}.', 'Ask <PERSON>.'],
    ['Ask [Paris] {Marwick}.', 'Ask <LOCATION> <PERSON>.'],
    ['Dear [Sydney], ask Mr. [Jordan].', 'Dear <LOCATION>, ask Mr. <LOCATION>.'],
    ['first_name: [Sofia]', 'first_name: <LOCATION>'],
    ['{Ysolde Marwick} flew to [Paris].', '<PERSON> flew to Paris.'],
    ['Send it to 75018 [Paris]. Is it warm in [Paris]?', 'Send it to 75018 <LOCATION>. Is it warm in Paris?'],
  ])('is judged by its neighbours in %j', async (marked, expected) => {
    expect(await redacted(marked)).toBe(expected);
    expect(await redacted(marked, (text) => [...text])).toBe(expected);
  });
});
