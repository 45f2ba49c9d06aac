// Tells a user name from a word, where the label before it could be followed by either.
import { wordSet } from '../../core/word-set.js';
import { ownNumbers } from './words.js';

/** Accounts of machines and roles, and the stand-ins of examples. They name nobody. */
const GENERIC_ACCOUNTS = wordSet(`
  admin administrator root superuser guest anonymous nobody system assistant bot user username myuser
  myusername testuser newuser someone test demo app service postgres mysql redis mongo ubuntu debian ec2-user
  git www-data nginx node sa docker jenkins deploy foo bar login me you usual normal another different non-root`);

export const isGenericAccount = (name: string): boolean =>
  GENERIC_ACCOUNTS.has(name.toLowerCase().replace(/[_-]?\d+$/, ''));

/** Common names that begin no English word. */
const GIVEN_NAMES = [
  ...wordSet(`
  aaron ahmed alex alice amanda andrea andrew angela anthony ashley barbara benjamin brandon brenda brian
  carlos carol charles chris cynthia daniel david deborah dennis donald donna edward elizabeth emily emma eric
  george gregory hannah heather jacob james jane jason jeff jennifer jeremy jessica john jonathan jose joshua
  juan julia julie justin karen kath kelly kenneth kevin kimberly laura linda lisa luis maria mary matthew
  melissa michael michelle mohamm nancy nathan nichol nicole olivia patricia patrick paul peter priya rachel
  rebecca richard robert ronald ryan samuel sandra sarah scott sharon sophia stephan stephen steve susan thomas
  timothy tyler william`),
];
/** These end none either. */
const SURNAMES = [
  ...wordSet(`
  adams anderson campbell carter clark collins davis edwards evans flores garcia gomez gonzalez harris
  hernandez jackson johnson jones kumar lewis lopez martin martinez miller mitchell moore morris murphy nelson
  nguyen parker patel perez phillips ramirez reyes rivera roberts robinson rodriguez rogers sanchez singh smith
  stewart taylor thompson torres walker williams wilson zhang`),
];
const holdsName = (text: string): boolean =>
  GIVEN_NAMES.some((name) => text.startsWith(name)) ||
  SURNAMES.some((name) => text.startsWith(name) || text.endsWith(name));

/** What an English word can have before its first vowel. An initial and a surname often have something else. */
const ONSET =
  /^(?:[bcfgps]l|[bcdfgptw]r|[cpst]hr?|[rw]h|s[cpt]r?|s[kmnqw]|s[cp]h|spl|[dt]w|kn|ps|[^aeiou])?[aeiou]|^[^y]{1,3}y/;

export function looksLikeHandle(name: string): boolean {
  if (/^@\w{3}/.test(name)) return true;
  if (!/^[a-z][a-z\d._]{3,}$/i.test(name) || /^[A-Z]\w*[A-Z]|^std|\.[a-z]{1,3}$/.test(name)) return false;
  if (/\d/.test(name)) return ownNumbers(name).length > 0;
  if (!/^[a-z._]+$/.test(name)) return false;
  return holdsName(name) || (/^[a-z]{1,4}[aeiouy][a-z]+$/.test(name) && !ONSET.test(name));
}
