// A country or a large city says nothing about anyone, and a question about it cannot be answered without it.

/** Each one adds words that could be a small town's name somewhere else, so they are few. */
const LANGUAGES = ['en', 'de', 'es', 'fr', 'it', 'nl', 'pt'];

/** What Intl lacks, or calls otherwise. */
const COUNTRIES = `America, Britain, Burma, Congo, Czech Republic, England, Great Britain, Holland, Ivory Coast, Korea,
  Myanmar, Northern Ireland, Palestine, Scotland, Turkey, UAE, United States of America, USA, Wales, Africa, Asia,
  Europe, Latin America, Middle East, North America, South America`;

/** Time zones elsewhere are as often named after villages, so their cities are listed below. */
const CITY_ZONE = /^(?:Africa|Asia|Europe)\/(.+)/;
const SMALL_ZONES =
  /^(?:Anadyr|Busingen|Ceuta|Famagusta|Hovd|Khandyga|Mariehamn|Srednekolymsk|Ust-Nera|Vaduz)$/;

const CITIES = `Atlanta, Austin, Baltimore, Boston, Chicago, Dallas, Denver, Detroit, Houston, LA, Las Vegas, Los Angeles,
  Miami, Minneapolis, Nashville, New Orleans, New York, New York City, NYC, Philadelphia, Phoenix, Portland, San Antonio,
  San Diego, San Francisco, San Jose, Seattle, Washington, Washington DC, Calgary, Montreal, Ottawa, Toronto, Vancouver,
  Bogota, Brasilia, Buenos Aires, Caracas, Guadalajara, Havana, Lima, Medellin, Mexico City, Montevideo, Quito,
  Rio de Janeiro, Santiago, Sao Paulo, Adelaide, Auckland, Brisbane, Canberra, Melbourne, Perth, Sydney, Wellington,
  Barcelona, Bern, Birmingham, Cologne, Edinburgh, Florence, Frankfurt, Geneva, Glasgow, Hamburg, Krakow, Kyiv, Liverpool,
  Lyon, Manchester, Marseille, Milan, Munich, Naples, Porto, Reykjavik, Rotterdam, Saint Petersburg, Seville, St Petersburg,
  Turin, Valencia, Venice, Abu Dhabi, Ankara, Bangalore, Beijing, Bengaluru, Busan, Chengdu, Chennai, Delhi, Doha, Guangzhou,
  Hanoi, Ho Chi Minh City, Hyderabad, Islamabad, Kathmandu, Kolkata, Kyoto, Lahore, Mecca, Mumbai, New Delhi, Osaka,
  Shenzhen, Tel Aviv, Wuhan, Yangon, Yokohama, Abuja, Alexandria, Cape Town, Durban, Marrakesh, Pretoria, Rabat`;

/** `São Paulo`, `the U.S.` and `Trinidad & Tobago` as `sao paulo`, `us` and `trinidad and tobago`. */
const keyOf = (name: string): string =>
  name
    .normalize('NFD')
    .toLowerCase()
    .replace(/[\p{M}.]|['’]s$/gu, '')
    .replaceAll('&', 'and')
    .replace(/[\s_'’-]+/g, ' ')
    .trim()
    .replace(/^the /, '');

function countryNames(): string[] {
  const letters = [...'ABCDEFGHIJKLMNOPQRSTUVWXYZ'];
  const codes = letters.flatMap((first) => letters.map((second) => first + second));
  const namesIn = (language: string, style: 'long' | 'short'): string[] => {
    const names = new Intl.DisplayNames(language, { type: 'region', style, fallback: 'none' });
    return codes.flatMap((code) => names.of(code) ?? []);
  };
  return [...namesIn('en', 'short'), ...LANGUAGES.flatMap((language) => namesIn(language, 'long'))];
}

const zoneCities = (): string[] =>
  Intl.supportedValuesOf('timeZone')
    .flatMap((zone) => CITY_ZONE.exec(zone)?.[1] ?? [])
    .filter((city) => !SMALL_ZONES.test(city));

let keys: Set<string> | undefined;

/** Also several of them, as in `Paris, France`. */
export function isPublicPlace(name: string): boolean {
  keys ??= new Set([...countryNames(), ...zoneCities(), ...`${COUNTRIES},${CITIES}`.split(',')].map(keyOf));
  return keys.has(keyOf(name.replace(',', ''))) || name.split(',').every((part) => keys!.has(keyOf(part)));
}
