// Decides whether what follows a label is a value. The less sure its place, the more it must look like one.
import {
  isExpression,
  isLocation,
  isMemberChain,
  isPassphrase,
  isPattern,
  isPlaceholder,
  isPlainlyCode,
  isTemplate,
  isVersion,
} from './code.js';
import type { Place } from './grammar.js';
import { isGenericAccount, looksLikeHandle } from './handles.js';
import {
  clearLength,
  hasCodeWord,
  hasRareLetters,
  hasTechnicalName,
  isCodeWord,
  isFlag,
  isKeyword,
  isMadeOfWords,
  isValidationError,
  namesPassword,
  ownNumbers,
  wordsOf,
} from './words.js';

/** Longer text is judged by its start, which bounds the work for each candidate. */
const JUDGED_LENGTH = 200;

/** The quote before it closed a string, as in `"password=" + x + "&"` and `input("Password:")`. */
const AFTER_A_STRING =
  /^[+.&%|]{1,2} ?[$A-Za-z_][\w.$()[\]>-]* ?(?:[+.&|]{1,2} ?|[);]+)$|^[,:;)\]}]+(?:$|[\s"'{[.])|^[,+.] |^,\w+,$|^\/?>/;
/** The same in JSON, where what follows may be anything. */
const JSON_GOES_ON = /^[\]}]*(?:$|[,:]\s*(?:$|[{["']|-?\d[\d.e+-]*[,\]}]|(?:true|false|null)\W))/;
const JSON_CONTAINER = /^[[{](?:[[\]{},\d.e+-]|true|false|null)*$/;
/** An element's reference or state in a page's accessibility tree. */
const ELEMENT_STATE = /^\[(?:[a-z]+=[a-z\d]+|ref_\d+)(?:\]|$)|^(?:ref|uid)=[a-z\d_]+\]?$|^value=/;
const LONG_FLAG = /^--[a-z]+(?:-[a-z]+)*$/;
/** It follows the path in a request's line. */
const PROTOCOL = /^HTTP\/\d(?:\.\d)?$/;
/** It follows a command that has printed nothing. */
const SHELL_PROMPT = /^(?:(?:ba|z|k)?sh-\d\.\d|[\w.-]+@[\w.-]+:[~/][\w./-]*)[$#]$/;
const TIMESTAMP = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-][\d:]{2,5})?$/;
const MESSAGE_WORD =
  /\b(?:must|should|cannot|required?|invalid|incorrect|enter|please|least|minimum|characters?|chars|match|too)\b/i;
const ADJECTIVE = /^\p{L}{3,}(?:ed|ing|ly|[ai]ble|ive|less|ous|tion|ment|rrect|valid)!?$/iu;

/** Interface text under a key such as `password`. */
function isMessage(value: string): boolean {
  if (/^[^\p{sc=Latin}\d]+$/u.test(value) && !/^\p{Ll}+$/u.test(value)) return true;
  if (!value.includes(' ')) return false;
  if (MESSAGE_WORD.test(value) || /^--?[a-z]/.test(value) || value.split(' ').length > 12) return true;
  return !/\d/.test(value) && (namesPassword(value) || /^\p{Lu}[\p{Ll} ']+[.!?:]?$|\|/u.test(value));
}

/** What is no value in any place. */
function isSyntaxOrStandIn(value: string): boolean {
  if (isKeyword(value) || isPlaceholder(value) || isTemplate(value) || isLocation(value)) return true;
  if (LONG_FLAG.test(value) || PROTOCOL.test(value) || TIMESTAMP.test(value) || SHELL_PROMPT.test(value))
    return true;
  if ((AFTER_A_STRING.test(value) && isMadeOfWords(value)) || isPattern(value)) return true;
  return JSON_GOES_ON.test(value) || JSON_CONTAINER.test(value) || ELEMENT_STATE.test(value);
}

/** The one notion of "not a value" that every kind starts from. */
function standsForValue(value: string, place: Place): boolean {
  if (isSyntaxOrStandIn(value) || isVersion(value)) return true;
  // A string's prefix, or a number that switches or measures something.
  if (place !== 'quoted' && /^(?:[bfruLN]|-?\d\d?|-?\d\.\d+e[+-]\d+)$/.test(value)) return true;
  // Between quotes, only what a shell or a driver would expand, or what plainly names a setting.
  if (place === 'quoted' && !/^[$@:]|\(\)$/.test(value) && !hasCodeWord(value)) return false;
  return (
    isExpression(value) ||
    (/^[A-Z][A-Z\d]*(?:_[A-Z\d]+)+$/.test(value) && hasCodeWord(value) && !/\d\d$/.test(value))
  );
}

const isPlainName = (value: string): boolean => /^[\p{L}\d_-]+$/u.test(value) && isMadeOfWords(value);

/** Sizes, counts, dates, versions and ports. */
const QUANTITY =
  /^[(~]?(?:\d{1,4}(?:[-.,:/]\d{1,4})*(?:[+%]|[µμ]s|-?[a-z]+(?:-[a-z]+)?)|v?\d+(?:[-.,:/]\d+)+(?:T[\d:.]+Z?)?|[1-9]\d?0{2,}|(?:19|20)\d\d)\)?$/;
const ASSIGNMENT_OR_ADDRESS =
  /^[A-Za-z_][\w.-]*(?:[+!-]?=(?:$|[\w$/.:-]+$))|^[\w.+-]+@[\w.-]+\.(?:com|org|net|edu|io)$/;

function looksLikeSecret(value: string): boolean {
  if (/^\d+$/.test(value)) return value.length >= 4 && !QUANTITY.test(value);
  if (value.length < 5 || (QUANTITY.test(value) && !/^\d+[a-z]{3,}$/.test(value))) return false;
  if (!isMadeOfWords(value) || (/\d/.test(value) && /\w[!@#$%^&*]\w/.test(value) && value.length < 6))
    return true;
  if (value.length < 6 || ASSIGNMENT_OR_ADDRESS.test(value)) return false;
  const numbers = ownNumbers(value).join('');
  if (numbers.length === 1 && /^[a-z_][\w-]*$/.test(value) && hasCodeWord(value)) return false;
  return numbers !== '' || isPassphrase(value) || /[\p{L}\d][!@#$%^&*~]+[\p{L}\d]/u.test(value);
}

/** A word or two that could as well be a variable, a type or a remark. */
function isChosenWord(value: string): boolean {
  if (value.length < 4 || ADJECTIVE.test(value) || !/^\p{L}[\p{L}_-]*!?$/u.test(value)) return false;
  if (value === 'secret') return true;
  // An error's code, such as `too_weak`.
  if (/^[a-z]+_/.test(value) && MESSAGE_WORD.test(value.replaceAll('_', ' '))) return false;
  return (
    !hasCodeWord(value) && !/^[a-z]+[A-Z]|^(?:b|s)crypt$/.test(value) && !isKeyword(value.replace('!', ''))
  );
}

/** Too short to stand out in a sentence, as `Zk9x` is. */
const isShortMix = (value: string): boolean =>
  /^[A-Za-z][\w!@#$%^&*]{3,4}$/.test(value) && ownNumbers(value).length > 0 && !hasCodeWord(value);

/** The next setting, a tag, a link or a command. */
const STRUCTURE = /[,;&?][A-Za-z_][\w.-]+=|;[A-Z]?[a-z]{3,}$|<\/|<[a-z]+\/?>|\]\(|&&|:\/\/|\\[nrt]/;

/** A generator's output, in which punctuation separates nothing. */
function isNoise(value: string): boolean {
  const isMixed = /[!#%*?@^~|+]|^[=)\]}]/.test(value) && /[a-z]/.test(value) && /[A-Z]/.test(value);
  return (
    isMixed &&
    new Set(value.replace(/^:/, '').match(/[^\w./-]/g)).size > 1 &&
    !STRUCTURE.test(value) &&
    !/[a-z]{5}|\$[{(]/.test(value) &&
    !isPattern(value) &&
    !isExpression(value)
  );
}

/** Random, and in the alphabet of Django's keys and most password managers, in which little code can be written. */
function isGenerated(value: string): boolean {
  if (!/^[\w!@#$%^&*()+=-]{12,}$/.test(value) || !/\d/.test(value)) return false;
  const signs = new Set(value.match(/[!@#$%^&*]/g)).size;
  return signs > 3 || (signs > 1 && !isMadeOfWords(value) && !goesOnToSetting(value));
}

const TAG_TYPE_OR_COMMAND =
  /[;&]\.?\/|<\/|<(?:br|hr|p|b|i|td|li|div|span)\/?>|^[A-Za-z:.]+<[\w&,:.<[\]]+>+$|^[=>]|[-=]>/;
const NEXT_PAIR = /[;&,]([A-Za-z_][\w.-]*)[=:]([^;&,]*)/g;
const SETTING_NAME =
  /^[A-Z_]{3,}$|_|^(?:host|port|server|ssl|tls|encrypt|login|submit|remember|scope|next|commit$|csrf|redirect)/;

/** Whether what follows a separator is a setting of its own, and not more of the password. */
function goesOnToSetting(value: string): boolean {
  const pairs = [...value.matchAll(NEXT_PAIR)].filter(([, name]) => isMadeOfWords(name!));
  const isSetting = ([, name = '', setting = '']: string[]): boolean =>
    [name, name.toLowerCase()].some((form) => SETTING_NAME.test(form)) ||
    hasCodeWord(name) ||
    isKeyword(name) ||
    isFlag(setting);
  return pairs.length > 1 || pairs.some(isSetting);
}

function isJoinedPassword(value: string): boolean {
  if (standsForValue(value, 'line') && !/^\w+<\w+(?:>\w+)?$/.test(value)) return false;
  if (value.length < 5 || TAG_TYPE_OR_COMMAND.test(value) || goesOnToSetting(value)) return false;
  const parts = value.split(/[;&<>,=]+/).filter((part) => part !== '');
  const isCode = (part: string): boolean =>
    part.length > 3 && standsForValue(part, 'line') && isMadeOfWords(part);
  if (parts.length === 0 || isCode(parts[0]!)) return false;
  return looksLikeSecret(parts.join('')) || parts.every(isChosenWord);
}

/** Ports to publish, the next flag, or a variable such as `pw2`. */
const OTHER_ARGUMENT = /^\d+:\d+$|^--?[a-z]|^(?:pwd?|pass)\d$/;

/** Software ships with these, and they work until someone changes them. */
const SHIPPED_DEFAULT = /^(?:change[_-]?(?:me|it)!?|example|default)$/i;

/** Where code seldom stands, a value that only resembles code is a password. */
function isLiteral(value: string): boolean {
  if (SHIPPED_DEFAULT.test(value) || /^[a-z]{4}(?: [a-z]{4}){3}$/.test(value)) return true;
  if (value.length < 4 || /\s/.test(value) || isSyntaxOrStandIn(value)) return false;
  return !isPlainlyCode(value);
}

/** What a column of passwords says about one: `expired`, `not set`, `90 days`, `bcrypt`. */
function isRemark(value: string): boolean {
  if (value.length < 4 || /^\d+ \w+$|^[\w.-]+=| \/ | only$/.test(value)) return true;
  if (!isMadeOfWords(value)) return false;
  const words = value.split(/[,.:;)]* +\(?|^\(|[.)]+$/).filter((word) => word !== '');
  const isTelling = (word: string): boolean =>
    isKeyword(word) || ADJECTIVE.test(word) || (words.length > 1 && isCodeWord(word.toLowerCase()));
  const [first = ''] = words;
  return (hasTechnicalName(first) && ownNumbers(first).length === 0) || words.some(isTelling);
}

const PLAIN_WORD = /^[A-Za-z][a-z]*=?$/;

function isPassword(value: string, place: Place): boolean {
  if (place === 'literal') {
    // Punctuation does not make a password of `None)` or `$PW.`.
    const core = value.replace(value.includes('(') ? /[.:?]+$/ : /[).:?]+$/, '');
    if (isKeyword(core)) return core.length > 3 && !isFlag(core);
    return !value.endsWith('...') && (isPassword(core, 'setting') || isLiteral(core));
  }
  if (place === 'cell') return !isRemark(value) && isPassword(value, 'quoted');
  if ((place === 'quoted' || place === 'unbroken') && isGenerated(value)) return true;
  if (place === 'unbroken') return isNoise(value);
  // Prose has a word after most labels, and HTML the next attribute, and no test below would take it.
  if (place === 'loose' && (PLAIN_WORD.test(value) || !looksLikeSecret(value))) return false;
  if (place === 'joined') return isJoinedPassword(value);
  if (standsForValue(value, place) || isMessage(value)) return false;
  if (place !== 'setting' && isValidationError(value)) return false;
  const words = isPlainName(value) && ownNumbers(value).length === 0 ? wordsOf(value) : [];
  // `db_password` and `NewPassword` name one. `BlueHorsePassword` is one.
  const isOwnPhrase = /^\p{Lu}\p{Ll}/u.test(value) && words.filter((word) => !hasCodeWord(word)).length > 1;
  if (words.some(namesPassword) && !isOwnPhrase) return false;
  if (place === 'quoted' || place === 'loose') return true;
  if (place === 'setting') {
    const isVariable = words.length > 1 && /^[a-z]\w*$/.test(value) && hasCodeWord(value);
    return !isVariable && !(OTHER_ARGUMENT.test(value) && isMadeOfWords(value));
  }
  return looksLikeSecret(value) || isChosenWord(value) || isShortMix(value);
}

/** Under a name that may as well be a setting about passwords, so that a word or a number says too little. */
function isEvidentPassword(value: string, place: Place): boolean {
  if (/\s|^[^\p{L}]*$|^#[\da-f]+$/iu.test(value) || !looksLikeSecret(value)) return false;
  if (/[;&<>]/.test(value) && !goesOnToSetting(value)) return isJoinedPassword(value);
  // `col-md-6` and `step_2` are names.
  return !/^[a-z]+(?:[-_./][a-z]+)*[-_./]v?\d$/.test(value) && isPassword(value, place);
}

/** A short word and its digits, as in `king8`. */
const SHORT_PASSWORD = /^(?=.{5}$)[A-Za-z]{3,4}\d+$/;
/** Names and literals with operators between them, once each bracket and string is reduced to a name. */
const OPERANDS =
  /^[!$@&*#:~-]{0,2}\w[\w$]*(?:(?:[.,:;=|/+*%<>-]|[?!]\.|->|=>|::|\|\||&&|\?\??|[!=]==?)[!$]?\w[\w$]*)*[!?]?$/;
const GROUP = /\([^()[\]{}]*\)|\[[^()[\]{}]*\]|\{[^()[\]{}]*\}|<[\w,.|]*>|'[^']*'|"[^"]*"/g;

/** A tag, an entity, a link, or a part left out. */
const MARKUP_OR_GAP = /<\/\w|<(?:br|hr|p)\b|&(?:[lg]t|amp|nbsp|quot)\b|\]\([#/.]|:\/\/|\*{3}|\.{3}/;

/** The match may end inside a bracket or a string, so what is open counts as closed. */
function couldBeCode(value: string): boolean {
  let rest = value;
  for (let before = ''; before !== rest; ) [before, rest] = [rest, rest.replace(GROUP, '_')];
  return OPERANDS.test(rest.replace(/[([{]+["']?/g, '_'));
}

/** All up to the next blank, where a sentence or YAML says that the password follows. */
function isStatedPassword(value: string): boolean {
  if (SHORT_PASSWORD.test(value)) return isShortMix(value) && !isPlaceholder(value);
  const signs = new Set(value.match(/[^\w./-]/g)).size;
  const kinds = [/[a-z]/, /[A-Z]/, /\d/].filter((kind) => kind.test(value)).length;
  if (value.length < 7 || signs === 0 || kinds < 2) return false;
  if (clearLength(value) * 3 > value.length || isTemplate(value) || isVersion(value) || isPattern(value))
    return false;
  if (goesOnToSetting(value) || MARKUP_OR_GAP.test(value)) return false;
  return !isMadeOfWords(value) || (signs > 1 && !couldBeCode(value));
}

/** After a label that only a URL, a connection string or the environment has. */
function isConnectionPassword(value: string, place: Place): boolean {
  if (isPassword(value, place)) return true;
  return place === 'quoted'
    ? isPassword(value, 'literal') || isLiteral(value)
    : place === 'setting' && isLiteral(value);
}

const CONTRACT_ADDRESS = /^0x[\da-f]{40}$/i;

const DATE_OR_VERSION = /^\d{4}-\d\d-\d\d|^\d+(?:\.\d+)+$/;
/** After a setting that was left empty. */
const NEXT_SETTING = /^[A-Z][A-Z\d]*(?:_[A-Z\d]+)+=$/;
const ONE_WORD = /^(?:[A-Z]?[a-z]{1,19}|[a-z]*(?:your|key|token|secret)[a-z]*)$/;

function looksLikeKey(value: string): boolean {
  if ([CONTRACT_ADDRESS, DATE_OR_VERSION, NEXT_SETTING, ONE_WORD].some((form) => form.test(value)))
    return false;
  if (/^[A-Z]+$/.test(value)) return /[^AEIOUY]{4}/.test(value);
  const words = wordsOf(value).filter((word) => !/\d/.test(word));
  return words.length < 2 || /[!#$&*?@^]/.test(value) || !isMadeOfWords(value);
}

const isKey = (value: string): boolean =>
  looksLikeKey(value) && !isMemberChain(value) && !standsForValue(value, 'loose');

/** For one so short that ids and hashes are more common, which seldom have both cases. */
const isEvidentKey = (value: string): boolean =>
  [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(value)) && !isMadeOfWords(value) && isKey(value);

/** Under a name that only credentials have, even words are one, unless they are what code looks up. */
const isCredential = (value: string): boolean => !(isMemberChain(value) && isPlainlyCode(value));

const USER_NAME = /^@?\p{L}[\p{L}\d._\\-]{1,39}$/u;
const MEMBER = /^\w\.\w{1,3}$|\.[A-Z]{2}/;

function isUserName(value: string, place: Place): boolean {
  if (place === 'unbroken' || place === 'literal' || !USER_NAME.test(value)) return false;
  if (MEMBER.test(value) || isGenericAccount(value)) return false;
  // `ana.ruiz` is no member chain, and `@ana` no parameter.
  const name = value.replace(/^@/, '').replace(/[.\\]/g, '-');
  if (standsForValue(name, place) || hasCodeWord(name)) return false;
  if (place === 'quoted' || place === 'setting' || looksLikeHandle(value)) return true;
  return place === 'line' && !ADJECTIVE.test(value) && !/^[a-z]+[A-Z]/.test(value);
}

const [YEAR, MONTH, DAY] = [/(?:19|20)\d\d/, /(?:0?[1-9]|1[0-2])/, /(?:0?[1-9]|[12]\d|3[01])/].map(
  ({ source }) => source,
);
const DATE = new RegExp(
  String.raw`^(?:${YEAR}(?:-${MONTH}-${DAY}|-(?:20)?\d\d)?|(?:${DAY}[./-]${MONTH}|${MONTH}[./-]${DAY})[./-]${YEAR})$`,
);
const AMOUNT_OR_VERSION = /^(?:\d+\.\d\d?|(?!(?:\d\d\.){2}\d\d)\d\d?\.\d\d?\.\d\d?|\d+-[a-z]+)$/;

/** A number that an office issued. It may hold letters, and is no date, amount or word with a digit. */
function isIdentifier(value: string): boolean {
  if (isPlaceholder(value) || DATE.test(value) || AMOUNT_OR_VERSION.test(value) || isExpression(value))
    return false;
  if (/^[A-Z]?[a-z]+ /.test(value)) return false;
  if (/^[A-Z]{2,3}-[A-Z\d]{6,}$/.test(value)) return true;
  const digits = ownNumbers(value).join('').length;
  if (digits > 2 || (!isMadeOfWords(value) && (/\d/.test(value) || value.length > 7))) return true;
  // Capitals that spell no word, or that have a digit among them.
  const isCode = /^[A-Z][A-Z\d _-]{4,}$/.test(value) && !hasCodeWord(value);
  return isCode && (digits > 0 || wordsOf(value).some(hasRareLetters));
}

/** An address in memory or on a network, or code. */
const OTHER_ADDRESS = /[@=(){}<>$;]|::|\/\/|0x|^[\da-f:. -]+$|\d\.\d+\.\d|\w:\d/i;
const STREET_FORMS = [
  /^\d+[\w/-]{0,4},? (?:\p{Lu}|\d|rue|av|b[do]|place|all|chemin|impasse|quai)/u,
  /^\p{Lu}[\p{L}.'-]*(?: [\p{L}.'-]+){0,4},? \d|^(?:ul|al|ул|г)\. /u,
  /^[\p{sc=Han}\p{sc=Hangul}〒].*(?:\d.*[号號室丁番-]|[로길] ?\d)/u,
];

const isAddress = (value: string): boolean =>
  !OTHER_ADDRESS.test(value) && !isPlaceholder(value) && STREET_FORMS.some((form) => form.test(value));

const KINDS = {
  password: isPassword,
  'evident-password': isEvidentPassword,
  'connection-password': isConnectionPassword,
  'stated-password': isStatedPassword,
  key: isKey,
  'evident-key': isEvidentKey,
  'generated-key': isGenerated,
  credential: isCredential,
  'user-name': isUserName,
  identifier: isIdentifier,
  plate: (value) => value.length > 3 && !isPlaceholder(value),
  address: isAddress,
} satisfies Record<string, (value: string, place: Place) => boolean>;

export type ValueKind = keyof typeof KINDS;

/** A quote that was never closed runs on past the end of the JSON string around it. */
const LEAVES_JSON_STRING = /"(?:[}\]]+(?:$|, ?["{[\dtfn-])|[,:] ?["{[\dtfn-])/;

export function isValue(kind: ValueKind, place: Place, value: string): boolean {
  const check: (value: string, place: Place) => boolean = KINDS[kind];
  return !LEAVES_JSON_STRING.test(value) && check(value.slice(0, JUDGED_LENGTH), place);
}
