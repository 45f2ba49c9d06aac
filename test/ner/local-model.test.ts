import { expect, it } from 'vitest';
import { describeModel, found, realModel } from './support-local.js';

describeModel('a trained model', () => {
  const model = realModel();

  it.each([
    ['Ada Lovelace moved to New York.', ['PERSON:Ada Lovelace', 'LOCATION:New York']],
    ["😀 I read Jean-Luc O'Brien's letter.", ["PERSON:Jean-Luc O'Brien"]],
    ['👩‍👩‍👧 Ask Jose\u0301 García🎉 in São Paulo.', ['PERSON:Jose\u0301 García', 'LOCATION:São Paulo']],
    ['你好。My name is Mar\u200bgaret Hamilton.', ['PERSON:Mar\u200bgaret Hamilton']],
    ['Restart the server and read the log.', []],
  ])('reads %j', async (text, expected) => {
    expect(await found(model.ner, text)).toEqual(expected);
  });

  it('scores a text alike in any batch', async () => {
    const texts = ['Will Smith met Paris Hilton.', 'x = 1e9; // TODO', 'Thanks, Jordan'];
    const alone = await Promise.all(texts.map((text) => model.ner.find([text])));
    expect(alone.flat(2)).not.toEqual([]);
    expect(await model.ner.find(texts)).toEqual(alone.flat());
  });

  it('finds a name after 10,000 tokens with no sentence end', async () => {
    const text = `${'and then we walked on '.repeat(2000)}and met Margaret Hamilton there`;
    expect(await found(model.ner, text)).toEqual(['PERSON:Margaret Hamilton']);
  });
});
