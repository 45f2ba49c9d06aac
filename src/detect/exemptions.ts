// Matches that have an entity's form and are nobody's data. Like an allowed value, each also shields
// the shorter readings of itself.

import { lazy } from '../core/lazy.js';
import { wordSet } from '../core/word-set.js';
import { digitAt, digitsOf } from './checksums/algorithms.js';

export type Exemption = (value: string) => boolean;

/** Crisis, abuse and poison lines of seven digits or more, by calling code, without a trunk prefix. */
const HELPLINES: Readonly<Record<string, string>> = {
  1: `8002738255 8007842433 8886289454 8007994889 8002221222 8884264435 8557647661 8007997233 8007873224
      8006564673 8004224453 8006624357 8009855990 8009506264 8664887386 8775658860 8773306366 8883737888
      8007862929 8663319474 8009312237 8338526262 8008435678 8004262537 8005224700 8009444773 8888434564
      8774243838 8006771116 8008528336 8334564566 8006686868 8662773553 8552423310 8447647669 8002689017`,
  44: `8000684141 800585858 8082000247 8088005000 3001233393 3003047000 8006895652 8088088000 8085002222
       8088029999 8457909090 1202509000 8088010327 8088010677`,
  353: '18092166 18092566 1800247247 1800666666 1800341900',
  61: '1300224636 1800551800 1300659467 1800737732 1300789978',
  64: '800543354 508828865 800764766 800376633',
  49: '8001110111 8001110222 8001110333 8000116016 3019240',
  33: '972394050 145394000 140054848 800235236',
  34: '717003717 915620420',
  39: '223272327',
  31: '8000113',
  91: '9820466726 9152987821 18005990019 18602662345 9999666555 18008914416',
};

/** A phone pattern may run on into "24 hours". */
const OPENING_HOURS = / \(?(?:24|7)$/;

/** Every helpline has seven digits. */
const LAST_SEVEN = 10_000_000;

function lastDigits(value: string): number {
  let last = 0;
  for (let at = value.length - 1, worth = 1; at >= 0 && worth < LAST_SEVEN; at--) {
    const digit = digitAt(value, at);
    if (digit < 0 || digit > 9) continue;
    last += digit * worth;
    worth *= 10;
  }
  return last;
}

/** In every form that is dialled. Their `ends` tell most numbers from them with no string made. */
const helplines = lazy(() => {
  const dialled = Object.entries(HELPLINES).flatMap(([country, numbers]) =>
    [...wordSet(numbers)].flatMap((number) =>
      ['', '0', country, `${country}0`, `00${country}`].map((prefix) => prefix + number),
    ),
  );
  return { numbers: new Set(dialled), ends: new Set(dialled.map(lastDigits)) };
});

const isListed = (value: string): boolean =>
  helplines().ends.has(lastDigits(value)) && helplines().numbers.has(digitsOf(value));

const isHelpline: Exemption = (value) =>
  isListed(value) || (OPENING_HOURS.test(value) && isListed(value.replace(OPENING_HOURS, '')));

/** Longer than any address, so that the expressions below stay quick. */
const MAX_ADDRESS_LENGTH = 320;
/** Endings that are more often a domain's than a method's. */
const MAIL_ENDINGS = wordSet(`
  com org net edu gov mil info biz app dev tech online site xyz cloud email mail shop store club pro name live
  life agency studio digital company solutions systems network global world media design academy health law
  finance local internal corp lan test example`);
const TWO_LETTER_METHOD = /^(?:to|at|gt|lt|eq|ne|mm|mv)$/;
const OBJECT = /@(?:self|this|cls|params|model|layer\d*|np|jnp|tf|torch)\./;
const ATTRIBUTE = /^(?:weights?|bias|kernel|data|values|shape|grad|real|imag|mT|matrix|coef|size|length)$/;

function isProduct(value: string): boolean {
  if (value.endsWith('.com')) return false;
  const [, ending = '', call] = /\.(\w+)(\()?$/.exec(value) ?? [];
  if (
    MAIL_ENDINGS.has(ending.toLowerCase()) ||
    (/^[a-z]{2}$/i.test(ending) && !TWO_LETTER_METHOD.test(ending))
  ) {
    return false;
  }
  return call !== undefined || ATTRIBUTE.test(ending) || (ending.length > 2 && OBJECT.test(value));
}

/** `a@b.mean(` is a matrix product, and `a@odata.type` an annotation. */
function isCodeOrLogin(value: string): boolean {
  if (value.length > MAX_ADDRESS_LENGTH) return false;
  return (
    /^\$|:/.test(value) ||
    isProduct(value) ||
    /@(?:odata\.(?!com$|org$)|(?:OData|Org\.OData|Microsoft\.Dynamics|microsoft\.graph|Redfish|Core)\.\w{4})/.test(
      value,
    )
  );
}

const RESERVED_HOST = /(?:^|\.)(?:example\.(?:com|org|net|edu)|example|test|invalid|localhost)$/;
const STAND_IN_HOST =
  /^(?:(?:your|my|some|another|other|the)-?(?:domain|company|site|website|app|server|org|organization|business|email|mail|host|provider)|domain|company|e?mail|test|example|sample|website|server|host|provider|acme|foo|bar|xyz|abc)$/;
const STAND_IN_USER =
  /^(?:you|me|(?:my|some|test)?[._-]?(?:user(?:name)?|name|e?mail)|someone|somebody|test|example|sample|foo|sender|recipient|receiver|(?:john|jane)[._-]?doe|first(?:name)?[._-]?last(?:name)?)(?:[._-]?(?:e?mail|address))?\d?$/;
const ROLE_OR_FIRST_NAME = /^(?:admin|info|support|contact|hello|sales|no-?reply|john|jane|alice|bob|bar)$/;

function isSampleAddress(value: string): boolean {
  if (value.length > MAX_ADDRESS_LENGTH) return false;
  const [, user = '', host = ''] = /^(.*)@(.*)$/.exec(value.toLowerCase()) ?? [];
  const site = /([^.]+)\.(?:co\.)?[a-z]+$/.exec(host)?.[1] ?? '';
  if (RESERVED_HOST.test(host) || site === 'example' || STAND_IN_USER.test(user.replace(/^your[._-]?/, '')))
    return true;
  if (/^your(?:[._-]|gmail|account|app)/.test(user) || /^your-/.test(site)) return true;
  return STAND_IN_HOST.test(site) && (/^(?:your|my|some)/.test(site) || ROLE_OR_FIRST_NAME.test(user));
}

/** Numbers that card networks and payment services publish for testing. */
const TEST_CARDS = wordSet(`
  4111111111111111 4242424242424242 4012888888881881 4222222222222 4444333322221111 4000056655665556
  4000000000000002 4000000000009995 4000000000009987 4000000000009979 4000000000000069 4000000000000127
  4000000000000119 4000000000000341 4000000000003220 4000000000003063 4000002500003155 4000002760003184
  4000000000000077 4005519200000004 4009348888881881 4012000033330026 4012000077777777 4007000000027
  4917610000000000 5555555555554444 5105105105105100 5200828282828210 5454545454545454 5500000000000004
  5555444433331111 5424000000000015 2223003122003222 2223000048400011 378282246310005 371449635398431
  378734493671000 370000000000002 340000000000009 6011111111111117 6011000990139424 6011000000000004
  6011000000000012 6011981111111113 30569309025904 38520000023237 36227206271667 3056930009020004
  3530111333300000 3566002020360505 6200000000000005 6205500000000000004 5610591081018250`);

const ROW = /^\d{4}(?: \d{4}){4,6}$/;
/** With these, a card and the number beside it make a series less than once in ten million times. */
const MAX_SPREAD = 100;
const ROUND = 100;
const COMMON_PORTS = wordSet(`
  1433 1521 1883 2181 2222 2375 2379 3001 3306 3389 4317 4318 5001 5173 5432 5601 5672 6379 6443 8001 8008 8080 8081
  8082 8443 8888 9001 9042 9090 9092 9093 9229`);

/** Five or more numbers that are close, round or evenly spaced, as readings, prices and ports are. A test card repeats a group. */
function isSeries(value: string): boolean {
  if (!ROW.test(value)) return false;
  const numbers = value.split(' ').map(Number);
  const steps = numbers.slice(1).map((number, at) => number - numbers[at]!);
  return (
    new Set(numbers).size > 3 &&
    (Math.max(...numbers) - Math.min(...numbers) <= MAX_SPREAD ||
      numbers.every((number) => number % ROUND === 0 || COMMON_PORTS.has(`${number}`)) ||
      new Set(steps).size === 1)
  );
}

const ALWAYS: Readonly<Record<string, Exemption>> = {
  CREDIT_CARD: isSeries,
  EMAIL_ADDRESS: isCodeOrLogin,
  PHONE_NUMBER: isHelpline,
};

const isTestCard: Exemption = (value) => TEST_CARDS.has(digitsOf(value));

/** Only North America sets these aside: +354 555 0123 may be someone's. */
const isFictionalPhone: Exemption = (value) =>
  !/^\(?(?:\+|00) ?[2-9]/.test(value) &&
  /^(?:(?:00)?1?[2-9]\d\d)?55501\d\d$/.test(digitsOf(value.replace(/[ex].*/, '')));

const isReservedUrl: Exemption = (value) =>
  RESERVED_HOST.test(/^(?:\w+:\/\/)?([\w.-]*)(?::\d+)?\/?$/.exec(value)?.[1]?.toLowerCase() ?? '');

const SAMPLES: Readonly<Record<string, Exemption>> = {
  CREDIT_CARD: isTestCard,
  EMAIL_ADDRESS: isSampleAddress,
  PHONE_NUMBER: isFictionalPhone,
  URL: isReservedUrl,
};

/** What software ships with or its manual sets. A weak password that people choose, such as `123456`, is someone's. */
const DEFAULT_PASSWORDS = wordSet(`
  postgres postgresql mysql mariadb mongo mongodb redis rabbitmq cassandra neo4j elastic oracle minioadmin keycloak
  grafana airflow wordpress vagrant root admin guest user test password secret example default changeme changeit
  change-me change_me mysecretpassword my-secret-pw`);

const isDefaultPassword: Exemption = (value) => DEFAULT_PASSWORDS.has(value.toLowerCase());

/** Each tests all of the value, since it may be the union of several matches. */
const NOBODYS = new Map<string, Exemption>([
  ['CREDIT_CARD', (value) => /^[\d -]+$/.test(value) && isTestCard(value)],
  [
    'EMAIL_ADDRESS',
    (value) => RESERVED_HOST.test(/^[\p{L}\d._+'-]+@([\w.-]+)$/u.exec(value)?.[1]?.toLowerCase() ?? ''),
  ],
  [
    'PHONE_NUMBER',
    (value) => /^[\d ().+-]+(?:(?:x|ext\.? ?)\d{1,5})?$/.test(value) && isFictionalPhone(value),
  ],
  ['URL', isReservedUrl],
  ['PASSWORD', isDefaultPassword],
  ['URL_PASSWORD', isDefaultPassword],
]);

/** True if the value is reserved or published. A stand-in such as `john@acme.com` is neither. */
export const isNobodys = (entity: string, value: string): boolean =>
  value.length <= MAX_ADDRESS_LENGTH && NOBODYS.get(entity)?.(value) === true;

/** What a built-in recognizer leaves alone. */
export function exemptionsOf(entity: string, keepsSamples: boolean): Exemption[] {
  return [ALWAYS[entity], keepsSamples ? SAMPLES[entity] : undefined].filter((test) => test !== undefined);
}
