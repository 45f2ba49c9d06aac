// Tells what stands for a value from a value: flags, placeholders, paths, variables and expressions.
// Callers pass short strings only, so no expression here needs to run in linear time.
import {
  clearLength,
  hasCodeWord,
  isCodeWord,
  isKeyword,
  isMadeOfWords,
  namesPassword,
  ownNumbers,
  wordsOf,
} from './words.js';

const PLACEHOLDER_WORD = /^(?:your\w*|placeholder|example|dummy|here|redacted|tu|votre|dein|ihr|sua|ваш)$/;
/** `enter-password` is a placeholder, and `enter-sandman` a password. */
const INSTRUCTION = /^(?:enter|insert|replace)$/;
const PLACEHOLDER = new RegExp(
  [
    /^[^\p{L}\d]*$|x{4}$|^x{3,}$|x{8}|\*{3}|\.\.\.|…|•/u,
    /^(?:please)?(?:change|replace|fix)[_ -]?(?:me|it|this)(?:[_ -]?(?:now|please|in[_ -]prod\w*))?!?$/,
    /^(?:(?:my|the|some|db|root|user|new|super|secret|secure|strong)[_ -]?)*(?:pass(?:word|wd)?|pwd)(?:here)?$/,
    /^(?:(?:api|access|auth|personal)[_-]?)*token$|^api[_-]?key$/,
    /^your[_ -]|[_-]your[_-]|^<.*>$|^\[[\p{L}\s_-]*\]$|^__\w+__$|^\D*(?:[密你您]|パスワード|비밀번호)\D*$/u,
  ]
    .map(({ source }) => source)
    .join('|'),
  'iu',
);

export function isPlaceholder(value: string): boolean {
  if (PLACEHOLDER.test(value)) return true;
  if (!/^[\p{L}\s_.-]+$/u.test(value) || !isMadeOfWords(value)) return false;
  const words = wordsOf(value);
  if (words.some((word) => PLACEHOLDER_WORD.test(word))) return true;
  const others = words.filter((word) => !INSTRUCTION.test(word));
  if (others.length === words.length) return false;
  return (
    others.length !== 1 ||
    /\s/.test(value) ||
    !/[a-z]/.test(value) ||
    hasCodeWord(value) ||
    namesPassword(value)
  );
}

const TEMPLATE_START = /^(?:[$#%]\{|\$\(|\{[{%$]|<[%?]|\\\()/;
const INTERPOLATION = /\$\{\w[^{}]*\}|\{\{.*\}\}|^\{(?:\d?|[A-Za-z_][\w.[\]'"()]*(?:![rs])?)\}?$/;
const PARAMETER = /^(?:(?:%(?:\(\w+\))?[sdvq@]\W?)+|%(?![A-Z][a-z]+\d+%)\w+%|[$?:]\d{1,2}|\$\$\w+)$/;

/** What a shell runs between backticks to make or fetch a secret. */
const COMMAND =
  /^(?:cat|head|openssl|pwgen|mkpasswd|uuidgen|aws|gcloud|kubectl|vault) (?:[-/~$\d]|.* -|.*\/)/;

/** `${…}`, `{{…}}`, `{name}`, `%s`, `%NAME%`, `$1` and the like. */
export const isTemplate = (value: string): boolean =>
  [TEMPLATE_START, INTERPOLATION, PARAMETER, COMMAND].some((form) => form.test(value));

const REFERENCE = /^(?:[a-z][a-z\d+]*:\/\/|(?:arn|env|file|vault|secret|ssm|classpath):)|\/secrets?\//;
const ROOTED_PATH = /^(?:(?:~|\.\.?|\$[A-Z_]+|\/(?:run|var|etc|home|opt|mnt|tmp|usr|dev))\/|[A-Z]:[\\/])/;
/** Base64 can look like this too. */
const PATH = /^\/[\w./-]+$|^[\w./-]+\.(?:txt|json|ya?ml|pem|env)$|^(?:.*\/[\w.-]+|[\w-]+)\.key$/;

/** A file, a URL, or an entry in a store of secrets. */
export const isLocation = (value: string): boolean =>
  REFERENCE.test(value) || ROOTED_PATH.test(value) || (PATH.test(value) && isMadeOfWords(value));

const RELEASE = String.raw`v?(?:\d{1,3}|20\d\d)(?:\.(?:\d{1,3}|[x*]))`;
/** `-beta.1`, `rc2`, `.RELEASE`, `@dev`, a build, and what a lock file notes after them. */
const QUALIFIER = String.raw`(?:\.?(?:a|b|rc|post|dev|build|ubuntu)\d+|[-.@](?:alpha|beta|rc|dev|pre|snapshot|release|final)[\w.-]*)?`;
const VERSION = String.raw`${RELEASE}(?:\.(?:\d+|[x*])){1,2}(?:[-+~_=(/:][\w.+~=@/:()-]*)?|${RELEASE}|\d:${RELEASE}[\w.+~-]*`;
const COMPARISON = String.raw`(?:[\^~]|[<>=!~]=|~>|[<>=]) ?`;
const BOUND = String.raw`(?:(?:${COMPARISON})?(?:${VERSION})${QUALIFIER}|${COMPARISON}v?\d{1,3})`;
const RANGE = new RegExp(String.raw`^[[(]?${BOUND}(?:[ ,|-]{1,4}${BOUND}){0,7},?[\])]?$`, 'i');
const PACKAGE_SOURCE =
  /^(?:(?:npm|jsr|workspace|catalog|link|portal|patch|github|gitlab|jar):|(?:latest|next|canary|dev-(?:main|master)|\d\d?)$|@?[a-z][a-z\d/._-]*@[\^~]?\d+\.\d+\.\d|[A-Za-z][\w.-]*[=>~]=\d+\.\d)/;

/** What a manifest or a lock file has after a package's name, which may well end in `password` or `token`. */
export const isVersion = (value: string): boolean =>
  PACKAGE_SOURCE.test(value) || RANGE.test(value.slice(0, 80));

/** A regular expression, or a validator's rules. */
export const isPattern = (value: string): boolean =>
  /^\^.*\$$|^\.[*+](?:$|[$/|#])|\(\?[:=]|\[\^?(?:\w-\w){1,3}[\W_]*\]|\\[dw][+*{]|^(?:required|nullable|sometimes|bail)\|/.test(
    value,
  );

const EXPRESSION =
  /^[$@:&*!#([{+-]{0,2}[A-Za-z_](?:[\w.:,/\\=+|)\]}>-]|[?!]\.|[([{<][$@&*?]?|(?<=[>.,+=/:-])\$)*[!?]?$/;

/** Code numbers its names in other ways, as in `$arg1`, `row.col2` and SQL's `@Param1`. */
const ADORNED_WORD =
  /^(?!\WParam\d$)\W?[A-Z][a-z]{2,}(?:\.[A-Z]?[a-z]{2,})?\d\W?$|^\W[A-Z]?[a-z]+\d(?:[A-Za-z][a-z]{2,}\W?|!)$/;

/** A word that a person has given a sign and a digit, as in `$Summer4` and `#Hash9tag!`. */
function isAdornedWord(value: string): boolean {
  if (!ADORNED_WORD.test(value) || ownNumbers(value).length === 0) return false;
  return value.endsWith('!') || !hasCodeWord(value);
}

/** Three parts with dots or underscores are as often a host's name or a member's. */
const PASSPHRASE =
  /^(?:(?:[A-Z][a-z]{2,}){3,}|[A-Z]?[a-z]{3,}(?:(?:-[A-Z]?[a-z]{3,}){2,}|([._])(?:[A-Z]?[a-z]{3,}\1){2,}[A-Z]?[a-z]{3,}))$/;

/** Several words, joined as a password manager joins them. */
export const isPassphrase = (value: string): boolean =>
  PASSPHRASE.test(value) && !wordsOf(value).some((word) => isCodeWord(word) || isKeyword(word));

const CHAIN = /^[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)+$/;
/** What libraries are called that reads as no word: `PKey`, `secp256k1`, `Ed448PrivateKey`. */
const ODD_NAME = /^(?:[A-Za-z]{1,7}|[A-Za-z]{1,5}\d{1,5}(?:[a-z]\d)?(?:[A-Z][a-z]{2,})*)$/;
/** Random text has fewer letters in words before a bracket. */
const LEAST_METHOD_LETTERS = 10;

/** Names joined by `.` or `::`, of which at least half is words. */
export function isMemberChain(value: string): boolean {
  if (!CHAIN.test(value)) return false;
  const readable = value.replace(/\b[A-Z]+(?:_[A-Z]+)+$/, (name) => name.toLowerCase());
  if (clearLength(readable) * 2 < value.replace(/[\W_]/g, '').length) return false;
  const names = value.split(/\.|::/);
  return isMadeOfWords(names.pop()!) && names.every((name) => isMadeOfWords(name) || ODD_NAME.test(name));
}

/** A variable with a sigil, a parameter, a member chain, a call or an index. */
export function isExpression(value: string): boolean {
  if (/^(?:self|this)\.\w|^\$[a-z_]\w*(?:->|\[['"$])/.test(value)) return true;
  if (!EXPRESSION.test(value) || isAdornedWord(value) || isPassphrase(value)) return false;
  if (/^\$[A-Z_][A-Z\d_]*$/.test(value) && value.includes('_')) return true;
  // The arguments may be any names.
  const [method = '', call] = value.split('(', 2);
  if (call !== undefined && isMemberChain(method) && clearLength(method) >= LEAST_METHOD_LETTERS) return true;
  if (!isMadeOfWords(value)) return false;
  const callee = /^\W*([\w.:>?!-]+)[([<]/.exec(value)?.[1];
  if (callee) return /[._]/.test(callee) || hasCodeWord(callee) || ownNumbers(callee).length === 0;
  const isChain = /\w(?:[?!]?\.|->|::)[A-Za-z_$]/.test(value);
  if (isChain && hasCodeWord(value)) return true;
  // `@Summer24` and `john.doe85` are passwords.
  return (isChain || /^\W/.test(value)) && ownNumbers(value).join('').length < 2;
}

/** Also where no case or `_` divides the words, as in `$dbpass`. */
const SECRET_STEM = /pass|pw|secret|token|key|cred|auth/i;
const FUNCTION =
  /^(?:get|read|load|fetch|gen|make|create|prompt|ask|[a-z]*(?:crypt|code|hash)|digest|md5|sha|trim|quote|escape|concat|lookup|random|uuid)/i;
const LIST =
  /^(?:[a-z]{1,2}|arr|res|(?:part|field|row|line|col|column|cell|item|group|word|record)s?|match|split)$/;

/** `$uperman` is a password. */
function isVariable(name: string): boolean {
  if (name.length < 5 || /^[A-Z\d]+$|[_.:]|[a-z][A-Z]/.test(name)) return true;
  return SECRET_STEM.test(name) || wordsOf(name).every(isCodeWord);
}

/** `open[1]` and `Tiger(blue)` are passwords. */
function isCallOrIndex(value: string): boolean {
  const [, name, inside = ''] = /^([A-Za-z][a-z\d]*)[([]([\w-]+)[)\]]\w*!?$/.exec(value) ?? [];
  if (name === undefined) return true;
  if (FUNCTION.test(name) || LIST.test(name) || hasCodeWord(name)) return true;
  return /^[a-z]$|_/.test(inside) || hasCodeWord(inside);
}

/** `my.secret.key` is a password. */
function isMember(value: string): boolean {
  if (/^(?:my|super|top|very)(?:\.[a-z]+)+$/.test(value)) return false;
  const objects = value.replace(/\.[^.]*$/, '');
  if (objects.length < 2 || namesPassword(value) || /\.(?:value|text)$/i.test(value)) return true;
  // A secret is what code looks up, and seldom where it looks.
  return hasCodeWord(/^[a-z.]+$/.test(value) ? objects.replace(/\b(?:secret|key)\b/g, '') : objects);
}

/** Of what could be code, that which is so even where code seldom stands. `blue.horse` is not. */
export function isPlainlyCode(value: string): boolean {
  const words = wordsOf(value);
  if (/^[\w-]+$/.test(value)) {
    return /^[A-Z\d_]+$|^(?:pwd?|pass)\d$|^--/.test(value) || /passw/i.test(value) || words.every(isCodeWord);
  }
  if (/[([<]/.test(value)) return isCallOrIndex(value);
  if (/->|::|^[@:]\w\d?$/.test(value)) return true;
  if (value.startsWith('$')) return /^\$\w*[$/]/.test(value) || isVariable(value.slice(1));
  // No member is named by a number.
  if (/\.\d+$|^#/.test(value)) return false;
  if (/^\W/.test(value)) return hasCodeWord(value) || /^[@:]\w+[_A-Z]|^!\w+!$/.test(value);
  return isMember(value);
}
