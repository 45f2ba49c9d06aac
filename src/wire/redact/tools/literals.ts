// In a tool's input, a value that is provably nobody's stays where it is a literal in code or config: an edit
// would break the file, and protect no one. Only the text before a value decides, so that a streamed call
// holds nothing more and still gets what a held one gets. A wrong guess can let only such a value through.

import type { Detector } from '../../../detect/detector.js';
import { isNobodys } from '../../../detect/exemptions.js';
import type { PendingFinding } from '../../../detect/findings.js';
import type { Origin } from '../../../json/document.js';

/** The UTF-16 units before a value that are read. It also bounds the work of each expression below. */
export const LITERAL_CONTEXT = 256;
/** A label stands this near its value. */
const LABEL_CONTEXT = 64;

const anyOf = (...forms: RegExp[]): RegExp => new RegExp(forms.map(({ source }) => source).join('|'));

/** An argument that people read. In it, `email: x` and `- x` are a note, and no YAML. */
const MESSAGE_ARGUMENT = /(?:\.text|message|body|subject|comment|description|summary|notes?)$/i;
/** What a diff or a comment puts before a line of code. */
const MARGIN = /^(?:\+|-(?![ -]))?(?:(?:\s+\*|\s*\/\/|\s*#) )?/;
/** The last quote of a line, with its prefix, as in `f"`. An apostrophe is none. */
const LAST_QUOTE = /^(.*)(?:["`]|(?<![\p{L}\d])'|(?<=\b[bfruEN]{1,2})')/su;
const QUOTE_PREFIX = /(?:\b[bfruEN]{1,2}|[@$]|\\+)?["'`]{0,2}$/;
/** What belongs to the value's own token: a URL up to its password, a scheme, or the name of a mailbox. */
const LEAD_IN = /(?:\b[a-z][\w+:]*:\/\/[^\s"'`]*|\b(?:mailto|tel):|(?:\b\p{Lu}[\p{L}.]* ){1,3}<)$/u;

const OPERATOR = /(?:[\w\])"'] *(?:[!:+]?=+|=>|=~|<-)| (?:\|\||&&|\?\??))$|\$\{\w+:-?$/;
const BRACKET = anyOf(
  /[\w>!][({]/,
  /[=:(,[{] ?[([{]/,
  /\b(?:VALUES|values|IN) ?\(|\b(?:in|of|return) \[/,
  /^\s*(?:[[{]|\(["'\d])/,
);
const CLOSED_BRACKETS = /\([^()]*\)|\[[^[\]]*\]/g;
const KEY = /(?:["']|[{(] *[\w$]+) ?:$/;
const OPENS_STRING = anyOf(
  /(?:[\w>!)\]]\(|[[{]|["')] [+.:]|, [a-z_]+:)$/,
  /(?:^|[;:{)])\s*(?:return|case|when|assert|yield)$/,
  /\b(?:I?LIKE|DEFAULT|THEN|ELSE|PASSWORD|(?:with|user \w+) password|IDENTIFIED .*BY|identified by)$/,
);
const ELEMENT = /<(?!(?:p|b|i|u|a|em|strong|span|div|li|td|br|h\d|code)\b)[\w:.-]+(?: [^<>]*)?>$/;

/** Prose has a capital or several words before its colon, and a commit's subject has its type. */
const SETTING =
  /^(?:\s*(?:- +)?(?!(?:fix|feat|chore|docs|test|refactor|note|ps):)(?:[a-z_][\w.-]*|[A-Z][A-Za-z\d]*[A-Z_.][\w.]{2,})|(?: {2}|\t)\s*\w+):$/;
const LIST_ITEM = /^\s*-(?: +(?:\S+|["'+(\d].*))?$/;
const ROW = /^[^,]*(?:,(?! )[^,]*)+$/;

const COMMAND = new RegExp(
  `(?:^|[;|&(]|run:)\\s*(?:\\$ |sudo |[A-Z_]+=\\S* )*(?:\\.{0,2}/\\S+|${`
    git gh curl wget docker podman kubectl helm npm npx pnpm yarn node python3? pytest ruby php cargo bash sh echo
    printf grep rg sed psql pg_\\w+ mysql\\w* mongo\\w* redis-cli sqlite3 sqlcmd sshpass htpasswd keytool aws gcloud az
    stripe ENV ARG RUN requirepass ServerAdmin`
    .trim()
    .replace(/\s+/g, '|')})(?: |$)`,
);
const FLAG = /(?:^|\s)(?:--[a-z][\w-]*|-[a-zA-Z])(?: +[\w.-]+:)?$/;
const MESSAGE_FLAG = /\s(?:-a?m|--(?:message|body|title|subject|text|notes))[ =]?$/;
const SENTENCE = / (?:the|an?|is|are|was|to|at|for|of|my|me|your|and|with|from)(?: |$)/i;

/** After `head`, an expression or a member has its value, in quotes or not. */
function expectsValue(head: string): boolean {
  if (OPERATOR.test(head) || KEY.test(head)) return true;
  return /(?:[,([]|, *[\w$]+:)$/.test(head) && BRACKET.test(head.replace(CLOSED_BRACKETS, ''));
}

const isArgument = (head: string): boolean => FLAG.test(head) || (COMMAND.test(head) && !SENTENCE.test(head));

/** For a value that starts its line. `earlier` are the lines before it. */
function continuesCode(line: string, earlier: readonly string[]): boolean {
  const last = earlier.at(-1) ?? '';
  return /(?:[([{=\\]|["'\d)\]}] ?[,+]|\bVALUES)$/.test(last) || (last.endsWith(',') && /^\s/.test(line));
}

/** A setting's value, an item under a setting, or a cell of a CSV file. */
function isConfig(head: string, line: string, earlier: readonly string[]): boolean {
  if (SETTING.test(head)) return true;
  if (head.trim() === '-') {
    const heading = earlier.findLast((each) => !LIST_ITEM.test(each));
    // The heading of a long list is out of sight.
    return heading === undefined ? earlier.length > 3 && head !== '-' : SETTING.test(heading);
  }
  return line === ''
    ? ROW.test(earlier.at(-1) ?? '') && !earlier.at(-1)!.endsWith(',')
    : /\S,$/.test(line) && ROW.test(line);
}

/** True if a value after this text is a literal, or inside one. */
function opensLiteral(before: string, isMessage: boolean): boolean {
  const lines = before.split(/\r?\n/).map((line) => line.replace(MARGIN, ''));
  const whole = lines.pop()!;
  const earlier = lines.slice(before.length < LITERAL_CONTEXT ? 0 : 1).map((line) => line.trimEnd());
  const line = whole.replace(LEAD_IN, '');
  const [quoted, upToQuote] = LAST_QUOTE.exec(line) ?? [];
  if (upToQuote !== undefined) {
    const opening = upToQuote.replace(QUOTE_PREFIX, '');
    const head = opening.trimEnd();
    if (MESSAGE_FLAG.test(head)) return false;
    if (expectsValue(head) || OPENS_STRING.test(head)) return true;
    if (!isMessage && isConfig(head, opening, earlier)) return true;
    if (/^\s*(?:\(|["'].*,|\w+,)?$/.test(head) && continuesCode(opening, earlier)) return true;
    // The bracket of a long row of strings is out of sight.
    if (whole.length === LITERAL_CONTEXT && /["'],$/.test(head)) return true;
    // A command's quoted argument may be a sentence.
    if (!line.slice(quoted!.length).includes(' ') && isArgument(head)) return true;
  }
  const head = line.trimEnd();
  if (expectsValue(head) || ELEMENT.test(head) || (!isMessage && isConfig(head, line, earlier))) return true;
  if (head === '') return continuesCode(line, earlier);
  return isArgument(head) && line.split('"').length % 2 === 1 && line.split("'").length % 2 === 1;
}

/** A finding is a union of matches, and a key or a number may stand before a reserved domain. */
function hidesValue(detector: Detector, before: string, value: string): boolean {
  if (!detector.isFreeOfTerms(value)) return true;
  const at = value.indexOf('@');
  if (at < 0) return false;
  const label = before.slice(-LABEL_CONTEXT);
  const closer = /["'`]$/.exec(label)?.[0] ?? '';
  return detector.find(label + value.slice(0, at) + closer).some(({ end }) => end > label.length);
}

/** True if the finding is to be left. `text` starts at `offset` in the string that the finding counts in. */
export function isSampleLiteral(
  detector: Detector,
  origin: Origin,
  { entity, start, end, placeholder, unsure }: PendingFinding,
  text: string,
  offset = 0,
): boolean {
  if (placeholder !== undefined || unsure || start < offset) return false;
  const value = text.slice(start - offset, end - offset);
  if (!isNobodys(entity, value)) return false;
  const before = text.slice(Math.max(0, start - offset - LITERAL_CONTEXT), start - offset);
  const isLiteral = origin.isFixture || opensLiteral(before, MESSAGE_ARGUMENT.test(origin.path?.() ?? ''));
  return isLiteral && !hidesValue(detector, before, value);
}
