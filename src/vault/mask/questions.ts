// A bare value takes its label from what it answers: a short reply from the question before it, and a tool's result
// from its call. Any few words of those may be the label, so the answer itself must look like a value.

import type { Detector } from '../../detect/detector.js';
import type { PendingFinding } from '../../detect/findings.js';
import { isValue } from '../../detect/labels/values.js';
import { isSecret } from '../../detect/secrets.js';
import { holdsValue, MAX_LABELLED_LENGTH, nearestName } from '../../json/labels.js';
import { JsonPlace } from '../../native.js';
import { firstCells } from './result-cells.js';
import { isStatusOrPath, type ResultLines, readResult, SAMPLE_LINES, type Span } from './result-lines.js';

/** What a text answers. `read` is called only if the text may be a value, and makes the turns that it reads needed. */
export interface Question {
  kind: 'reply' | 'result' | 'long result';
  read(): string;
}

/** In UTF-16 units. */
export const MAX_REPLY_LENGTH = 160;
export const MAX_QUESTION_LENGTH = 1024;
const MAX_VALUES = 4;
/** As in "date of birth" and "social security card number". */
const LABEL_WORDS = 4;
const WORD = /[\p{L}\p{M}\d_]+(?:[.'’-][\p{L}\p{M}\d_]+)*#?/gu;

const SENTENCE_END = /(?<=[.?!][*_"')]*)(?<!\b(?:e\.g|i\.e|[Nn]o|\d)\.)\s+|(?<=[。？！])|\n+/;
const ASKS =
  /[?？]|\b(?:please|need|require[ds]?|provide|enter|send|give|tell|share|paste|type|confirm|reply)\b/i;
const REFERS_BACK = /\b(?:it|that|this|them|those|one)\b/i;
/** A warning, or what the value is wanted for. */
const NOT_ASKED =
  /\b(?:never|not|don['’]t|won['’]t|no need to) (?:\w+ ){0,2}?(?:share|send|need|ask|include|give|paste|tell)\b[^,;.?]*|\b(?:reset|change|recover|forgot(?:ten)?) (?:your|the) \w+/gi;
const CODE_BLOCK = /```[\s\S]*?(?:```|$)/g;
const PROMISE = /^\W*(?:then|once|after|(?:I|we)(?:['’]ll| will| can))\b/i;

/** A digit, an inner symbol, three joined words, or a case that changes more often than in a name. */
const UNLIKE_A_WORD =
  /\d|\p{L}[!@#$%^&*+=~]+\p{L}|\p{L}{3}([-._])\p{L}{3,24}\1\p{L}{3}|\p{Ll}\p{Lu}\p{L}{0,24}\p{Ll}\p{Lu}|\p{Ll}\p{Lu}{2}\p{L}{0,8}\p{Ll}/u;
const DIGIT_WORD = '(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double|triple)';
const SPOKEN_DIGITS = new RegExp(`\\b${DIGIT_WORD}(?:\\W+${DIGIT_WORD}){6}`, 'i');
const LONG_NUMBER = /^\W*(?:\d\W{0,2}){7,19}$/;
const OTHER_THING = 'error|order|ticket|invoice|case|version|port|page|room';
const OTHER_NUMBER = new RegExp(`\\b(?:${OTHER_THING})(?: (?:number|code|id|is|was))*\\W*$`, 'i');
const ASKS_FOR_OTHER = new RegExp(`\\b(?:which|what) (?:${OTHER_THING})\\b`, 'i');
/** A secret has no form, so in a reply it stands apart, or is plainly given. */
const BEFORE_SECRET =
  /(?:^|[\n,.:;!—–\p{sc=Han}，：-]|(?:\b(?:is|was|be|its|use|try|password|key|token|ok(?:ay)?|sure|yes|ist|lautet|est|es)|['’]s|[éè]) )[\s"'`*“]*$/iu;
/** Or it is too long and mixed for a word, and no product that one is on or has, as in "on Windows11". */
const LIKE_A_SECRET = /^(?=.*\p{L}{2})(?=.*(?:\d\d|\d\p{L}|[!@#$%^&*])).{8,}$/u;
/** No name or word looks so, whatever follows it. */
const PLAINLY_A_SECRET = /^(?=.*\p{Lu})(?=.*\p{Ll})(?=.*\d)(?=.*\w[!#$%^&*]).{8,}$/u;
const BEFORE_NAME = /\b(?:on|in|at|from|with|for|of|the|an?|my|our|using|running|get(?:ting)?|got) $/i;
const AFTER_SECRET = /^(?! +(?!(?:and|but|thanks?|thx|please|if|I|for|btw)\b)\p{L})/iu;

/** As in `blue.horse7`, which ends as no host or file does. After a label it would be read as code, which an answer is not. */
const DOTTED_PHRASE =
  /^(?:[A-Za-z]{3,}\d*\.)+[A-Za-z]{3,}\d[A-Za-z\d]*$|^(?=.*\d)(?:[A-Za-z]{3,}\d*\.){2,}[A-Z][a-z]{2,}$/;

const RESULT_KEY = /^(?:results?|rows|output|stdout|response|body|secret(?:_?string)?|return)$/i;
/** Such a call prints something about a value, and not the value. */
const MEASURES =
  /(?:^|[\s|;(_])(?:wc|count|len(?:gth)?|ls|(?<!values_|to_)list|stat|which|(?:md5|sha\d+)(?:sum)?|git (?:log|rev-parse|commit)|grep -\w*[cl]\w*)(?:$|[\s(_])|\$\{#/im;
/** A file's ending, and what a call is given and does not print: a setting, a flag's value, a header, a lookup's key or a table of which only ids are read. */
const NOT_PRINTED =
  /\.(?:txt|[ct]sv|key|secret|env)\b|\b\w+ ?=|(?<=\s)--[\w-]+(?= [^\s|>-])|-H ?(["']).*?\1|_(?:by|for|of|from)_\w+|\b(?:select id from|SELECT id FROM) \w+/g;
/** As in `api_keys`. Labels are in the singular. */
const PLURAL = /(?<=password|key|token|secret|ssn|phone|card|number)s\b/gi;
/** Such a call lists things by their names, ids or hashes. */
const LISTS_NAMES = /\b(?:git|docker (?:images|ps))\b|[\s.]names?(?:$|[\s"'|}])|\.KeyId\b/m;
/** What chooses a listing's rows is not what it prints. */
const CONDITION = /\b(?:where|order by)\b.*/gi;
/** Names with commas between them, as after `select`. */
const NAME_LIST = /\b\w+["'`)]?(?: ?, ?["'`.:]?[\w.]+["'`)]?(?: as \w+)?)+/gi;
const NEXT_COMMAND = /&&|\|\||; /;
/** A line with the label in it is a name that the label has found. */
const HAS_LABEL = /passw|token|secret/i;
const VARIABLE = /\$\{?\w+/g;
const PRINTS_VARIABLE = /\b(?:echo|printf)\b|\$env:/i;
/** What is kept as a secret is a password, if it is no key. */
const SECRET_STORE = /(?:get|read|fetch|access)[_-]?secret|\/secrets\//i;

const sentencesOf = (prose: string): string[] =>
  prose.slice(-MAX_QUESTION_LENGTH).replace(NOT_ASKED, '').trim().split(SENTENCE_END);

/** Of a text that is not the model's, only the end may lead to a value. */
export const lastSentence = (prose: string): string => sentencesOf(prose).at(-1)!;

/** The sentences that ask for something, with those that explain them. The last two, if none is seen to ask. */
export function askingPart(prose: string): string {
  const sentences = sentencesOf(prose.replace(CODE_BLOCK, ''));
  const first = sentences.findIndex((sentence) => ASKS.test(sentence));
  if (first < 0) return sentences.slice(-2).join('\n');
  const refersBack = REFERS_BACK.test(sentences[first]!) && !ASKS_FOR_OTHER.test(sentences[first]!);
  return sentences
    .slice(first > 0 && refersBack ? first - 1 : first)
    .filter((sentence) => ASKS.test(sentence) || !PROMISE.test(sentence))
    .join('\n');
}

/** What may name a call's result, given the tool's name and its arguments. */
export function namingPart(call: string): string {
  const [name = '', ...input] = call.slice(0, MAX_QUESTION_LENGTH).split('\n');
  if (MEASURES.test(name)) return '';
  const commands = input.join('\n').split(NEXT_COMMAND);
  const printing = commands.filter((command) => !MEASURES.test(command));
  if (printing.length === 0) return '';
  const words = `${name}\n${printing.join('; ')}`.replace(NOT_PRINTED, ' ').replace(PLURAL, '');
  const named = PRINTS_VARIABLE.test(words) ? words : words.replace(VARIABLE, ' ');
  return SECRET_STORE.test(named) ? `${named}\npassword` : named;
}

/** The same for a result of many values, where a wrong label would do more harm. */
function listedPart(named: string): string {
  const printed = named.replace(CONDITION, '');
  return LISTS_NAMES.test(printed) ? '' : printed;
}

const overlaps = (found: PendingFinding, start: number, end: number): boolean =>
  found.start < end && start < found.end;

/** From each word that may start a value, to the end. The whole reply is one too, as a date or an address is. */
function spansOfReply(text: string, own: readonly PendingFinding[]): Span[] {
  if (text.length > MAX_REPLY_LENGTH) return [];
  const spoken = text.search(SPOKEN_DIGITS);
  const spans: Span[] = spoken < 0 ? [] : [[spoken, text.length]];
  if (!UNLIKE_A_WORD.test(text)) return spans;
  const starts = [...text.matchAll(/[^\s\p{sc=Han}，：]+/gu)]
    .filter(({ 0: word, index }) => UNLIKE_A_WORD.test(word) && !OTHER_NUMBER.test(text.slice(0, index)))
    .filter(
      ({ 0: word, index }) =>
        !own.some((found) => !found.placeholder && overlaps(found, index, index + word.length)),
    )
    .map(({ index }) => index);
  const all = starts.length > 0 ? new Set([text.search(/\S/), ...starts.slice(0, MAX_VALUES)]) : [];
  return spans.concat([...all].map((start) => [start, text.length]));
}

/** The last few words up to each word. */
function labelsIn(question: string): string[] {
  const labels = question.split('\n').flatMap((line) => {
    const words = line.match(WORD) ?? [];
    return words.map((_, at) => words.slice(Math.max(0, at + 1 - LABEL_WORDS), at + 1).join(' '));
  });
  return [...new Set(labels)];
}

/** One scan reads the value after each label. Offsets are the value's. */
function findAfter(detector: Detector, labels: readonly string[], value: string): PendingFinding[] {
  let lines = '';
  const starts = labels.map((label) => {
    lines += `${label}: ${value}\n\n`;
    return lines.length - value.length - 2;
  });
  return detector.find(lines).flatMap((found) => {
    const from = starts.findLast((start) => start <= found.start);
    if (from === undefined || found.placeholder || found.end > from + value.length) return [];
    return { ...found, start: found.start - from, end: found.end - from, jsonPlace: JsonPlace.outside };
  });
}

/** Any sentence would pass for a password. */
function isGiven(reply: string, { entity, start, end }: PendingFinding): boolean {
  const value = reply.slice(start, end);
  if (!UNLIKE_A_WORD.test(value) && !SPOKEN_DIGITS.test(value)) return false;
  if (!isSecret(entity)) return true;
  if (/\s/.test(value)) return false;
  if (PLAINLY_A_SECRET.test(value)) return true;
  if (!AFTER_SECRET.test(reply.slice(end))) return false;
  const before = reply.slice(0, start);
  return BEFORE_SECRET.test(before) || (LIKE_A_SECRET.test(value) && !BEFORE_NAME.test(before));
}

/** The less a result is a bare value, the more a line of it must look like one. */
function spansOfResult(
  text: string,
  { spans, kind }: ResultLines,
  key: string | undefined,
  isLong: boolean,
): Span[] {
  const isOneOfMany = isLong && text.length <= MAX_REPLY_LENGTH && key !== 'stdout';
  if (kind === 'bare' && !isOneOfMany) return spans;
  return spans.filter(([from, to]) => isEvident(firstLine(text, from, to), kind));
}

function isEvident(value: string, kind: ResultLines['kind']): boolean {
  if (kind === 'listing' && HAS_LABEL.test(value)) return false;
  return (kind === 'listing' && LONG_NUMBER.test(value)) || isValue('evident-password', 'line', value);
}

/** A value is known by its start. */
const firstLine = (text: string, from: number, to: number): string =>
  /.*/.exec(text.slice(from, Math.min(to, from + MAX_LABELLED_LENGTH)))![0];

/** A place in a text, and the labels that it may have. */
type Asked = [span: Span, labels: readonly string[]];

/**
 * Cells take the names that their call lists. In a single column, any of its words may be the label. None if the
 * call names no column that is a label.
 */
function askedCells(detector: Detector, text: string, read: () => string): Asked[] {
  const { cells, width } = firstCells(text);
  const values = cells.filter(({ span }) => UNLIKE_A_WORD.test(text.slice(...span)));
  if (values.length === 0) return [];
  if (width === 1) {
    const labels = labelsIn(listedPart(read()));
    return values
      .slice(0, SAMPLE_LINES)
      .filter(({ span }) => isEvident(text.slice(...span), 'listing'))
      .map(({ span }) => [span, labels]);
  }
  const names = read()
    .match(NAME_LIST)
    ?.map((list) => list.split(',').map((name) => name.match(/\w+/g)?.at(-1) ?? ''))
    .find(({ length }) => length === width);
  // A header has labelled them already.
  if (names === undefined || names.includes(text.slice(...cells[0]!.span))) return [];
  const labels = names.map((name) => (detector.mayLabel(name) ? [name] : []));
  if (labels.every(({ length }) => length === 0)) return [];
  return cells.map(({ span, column }) => [span, isStatusOrPath(text.slice(...span)) ? [] : labels[column]!]);
}

/** A text's `own` findings, and those that only the question shows, in their order. `label` is the text's in JSON. */
export function withAnswers(
  detector: Detector,
  own: PendingFinding[],
  text: string,
  label: string | undefined,
  { kind, read }: Question,
): PendingFinding[] {
  const key = label && nearestName(label);
  if (key !== undefined && !holdsValue(key) && !RESULT_KEY.test(key)) return own;
  const isReply = kind === 'reply';
  const lines = isReply ? undefined : readResult(text);
  let question: string | undefined;
  const ask = (): string => {
    question ??= read();
    return question;
  };
  const cells = isReply ? [] : askedCells(detector, text, ask);
  const isRow = ([from, to]: Span): boolean => cells.some(([[start, end]]) => start < to && from < end);
  const spans = lines
    ? spansOfResult(text, lines, key, kind === 'long result').filter((span) => !isRow(span))
    : spansOfReply(text, own);
  const labels = spans.length === 0 ? [] : labelsIn(lines?.kind === 'listing' ? listedPart(ask()) : ask());
  const asked = [...cells, ...spans.map((span): Asked => [span, labels])].filter(
    ([, each]) => each.length > 0,
  );
  if (asked.length === 0) return own;
  const all = [...own];
  for (const [[from, to], labels] of asked) {
    const value = isReply ? text.slice(from, to) : firstLine(text, from, to);
    const best = findAfter(
      detector,
      labels,
      DOTTED_PHRASE.test(value) ? value.replaceAll('.', '-') : value,
    ).sort((a, b) => b.score - a.score);
    for (const found of best) {
      // Punctuation ends no secret that a tool has printed by itself.
      const isWhole = !isReply && isSecret(found.entity);
      const [start, end] = isWhole ? [from, to] : [from + found.start, from + found.end];
      const moved = { ...found, start, end };
      if ((!isReply || isGiven(text, moved)) && !all.some((other) => overlaps(other, start, end)))
        all.push(moved);
    }
  }
  return all.sort((a, b) => a.start - b.start);
}
