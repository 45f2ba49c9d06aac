// Reads a value as words: which they are, and whether they are words at all or random text.

import { wordSet } from '../../core/word-set.js';

/** What an env file has in place of a password. */
const FLAGS = wordSet(`
  true false yes no y n on off null nil none undefined empty blank unset n/a na tbd todo auto never always enabled
  disabled required optional hidden masked hashed redacted removed omitted unchanged str string value prompt stdin ask
  on_create`);

/** Types, and the small words that follow a label in a sentence. */
const KEYWORDS = wordSet(`
  default unknown same text bytes bool boolean int integer number char varchar any object array
  email input hash field flag option switch argument parameter file variable random strong weak
  a an the and or not to is are for from in of if as at by with when that this it instead new await`);

/** Words that programmers build names from, and that a person's own password seldom holds. */
const CODE_WORDS = wordSet(`
  secret secrets key keys token tokens hash hashed encrypted encoded plain raw cred creds credentials auth
  env environ config cfg conf settings options opts args argv params props process self this os var vars
  req request body form data input entered value values result response field str string type text name
  user username uid url db database get read load vault ssm ref current old new stored generated
  line row item entry payload`);

/** What a validator says is wrong, and the words that it says so with. */
const FAULTS = wordSet(`
  too not no cannot can't doesn't isn't must should needs missing invalid required expected already previously before
  min max minimum maximum mismatch weak compromised breached`);
const FAULT_DETAILS = wordSet(`
  a an the is was has have be been in of to at least one any enough err error errors validation auth password
  short long small big common simple similar strong complex valid blank empty taken used reused allowed appeared data
  breach match contain include received length size type format string number numbers digit digits letter letters
  uppercase lowercase upper lower case special symbol symbols char chars character characters confirmation`);
/** Alone, these are nobody's choice, as `incorrect` and `pwned` are. */
const LONE_FAULT = /^(?:invalid|taken|mismatch|confirmation|compromised|breached|m(?:in|ax)length)$/i;

/** A validation error's code or message, such as `too_weak`, `min:8` or `can't be blank`. Any other word makes it a password. */
export function isValidationError(text: string): boolean {
  if (LONE_FAULT.test(text)) return true;
  const words = text
    .replace(/^(m(?:in|ax)\D*[_:])\d{1,3}$/, '$1length')
    .split(/[_./:-]|,? |(?<=^[a-z]\w*)(?=[A-Z][a-z])/)
    .map((word) => word.toLowerCase());
  return (
    words.length > 1 &&
    words.some((word) => FAULTS.has(word)) &&
    words.every((word) => FAULTS.has(word) || FAULT_DETAILS.has(word))
  );
}

const PASSWORD_WORD =
  /^(?:pass(?:word|wd|phrase|code|wort)?s?|pwd?|kennwort|contrase[nñ]a|passe|senha|wachtwoord|has[lł]o|пароль|salasana|lösenord|adgangskode|passord|heslo|jelszó|şifre|parol[aăe]|lozinka|contrasenya|geslo|slaptažodis|parool|lykilorð|κωδικός|парола|лозинка)$/;

/** Names with digits that are not a person's choice. */
const TECHNICAL =
  /(?<![a-z])(?:(?:base|sha|md|utf|aes|rsa|u?int|float|ipv|wpa|argon|pbkdf|gpt)-?\d{1,3}(?!\d)|(?:oauth|saml|tls)-?\d(?:\.\d)?(?!\d)|(?:ed|x)25519|b(?:16|32|64)(?=[de][en]code)|(?:auth|ec|[bsvx])\d{1,3}(?![a-z\d]))|(?<![a-z\d])(?:2fa|1password|[a-z]\d{1,2}[a-z])(?![a-z\d])/gi;

const PIECE = /\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\d+/gu;
const SHORT_WORD = /^(?:to|id|of|or|by|is|in|on|at|as|if|my|no|db|ad|js|pw|o)$/i;

/** The words of a name in any case style, in lower case. */
export const wordsOf = (name: string): string[] =>
  (name.match(PIECE) ?? []).map((word) => word.toLowerCase());

export const isFlag = (word: string): boolean => FLAGS.has(word.toLowerCase());
export const isKeyword = (word: string): boolean =>
  [word.toLowerCase(), word.replace(/(?<=\w{4})s$/, '')].some(
    (form) => FLAGS.has(form) || KEYWORDS.has(form),
  );
export const namesPassword = (name: string): boolean => wordsOf(name).some((w) => PASSWORD_WORD.test(w));
export const isCodeWord = (word: string): boolean => CODE_WORDS.has(word) || PASSWORD_WORD.test(word);
export const hasCodeWord = (name: string): boolean => wordsOf(name).some(isCodeWord);
export const hasTechnicalName = (text: string): boolean =>
  text.search(TECHNICAL) >= 0 || /[bs]crypt/i.test(text);
/** The digits left once the likes of `base64` and `S3` are set aside. */
export const ownNumbers = (text: string): string[] => text.replace(TECHNICAL, '').match(/\d+/g) ?? [];

/** Letters that seldom meet in a word. */
const RARE_PAIR =
  /q[^ul]|[^aeiousnc]q|j[^aeiousw]|[^aeioubdn]j|v[^aeiouy]|[^aeiouynt]x|x[^aeiouptcy]|[^aeiouytzh]z|z[^aeiouyz]|[bcfhkmp][gvw]|[bdgkw][fkp]|[hw][cdw]|ii|uu(?!id)|yy|[^aeiouy]{5}/g;

export const hasRareLetters = (word: string): boolean => word.length > 3 && word.search(RARE_PAIR) >= 0;

/** How unlike a word a piece is. An acronym or an abbreviation is only a little so. */
function oddness(piece: string): number {
  if (SHORT_WORD.test(piece) || /\d|\P{ASCII}/u.test(piece)) return 0;
  if (piece.length < 3) return 2;
  const isShortened = !/[a-z]/.test(piece) || !/[aeiouy]/i.test(piece);
  return Number(isShortened) + (piece.length > 3 ? (piece.toLowerCase().match(RARE_PAIR)?.length ?? 0) : 0);
}

const isClearWord = (piece: string): boolean =>
  /^[A-Za-z][a-z]{3,}$/.test(piece) && !/[^aeiouy]{4}/i.test(piece) && oddness(piece) === 0;
/** How many of its letters are in words that random text seldom holds. */
export const clearLength = (text: string): number =>
  (text.match(PIECE) ?? []).filter((piece) => isClearWord(piece) || isCodeWord(piece.toLowerCase())).join('')
    .length;
const totalOddness = (pieces: readonly string[]): number =>
  pieces.reduce((sum, piece) => sum + oddness(piece), 0);

/** Random text changes between capitals, small letters and digits far more often than words do. */
function isWordy(part: string): boolean {
  if (/^(?:[a-z\d]{1,5}|[A-Z\d]{1,5})$/.test(part)) return true;
  const numbers = part.match(/\d+/g) ?? [];
  if (numbers.length > 2 || numbers.some(({ length }) => length > 5)) return false;
  const words = (part.match(PIECE) ?? []).filter((piece) => !/\d/.test(piece));
  if (words.some((word) => word.length > 4 && hasCodeWord(word))) return true;
  if (numbers.length > 1) return false;
  // A single word may be of any language.
  if (words.length === 1 || totalOddness(words) * 2 <= words.length) return true;
  const clearLetters = words.filter(isClearWord).join('').length;
  return totalOddness(words) <= 3 && clearLetters > Math.max(5, words.join('').length * 0.6);
}

/** Whether it reads as words, whatever joins them. */
export function isMadeOfWords(text: string): boolean {
  const parts = text.replace(TECHNICAL, ' ').match(/[\p{L}\d]+/gu) ?? [];
  const mixed = parts.filter((part) => /\d/.test(part) && /\D/.test(part));
  return parts.every(isWordy) && (mixed.length < 3 || mixed.length * 2 <= parts.length);
}
