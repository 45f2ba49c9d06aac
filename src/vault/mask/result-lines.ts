// Where a value may stand by itself in what a tool has printed.

export type Span = [start: number, end: number];

/** More lines than this are a listing. */
const MAX_VALUES = 4;
/** So many lines of a listing show what it lists. */
export const SAMPLE_LINES = 8;
/** Of a long output, so many UTF-16 units are read at either end. */
const REACH = 8192;
/** A longer line is judged by its two ends, which bounds the work of each expression. */
const LINE_ENDS = 256;

/** What a tool prints around its output on the same line: a line's or row's number, a heading or a tag. */
const OUTPUT_LINE =
  /^(\s*(?:\d+(?:\t|→|\| ?|[:)] | {3,})|(?:stdout|output|result|value): *|<\w+>)?\s*["'`]?)(\S+?|[+(]?\d[\d ().-]+\d)(["'`]?(?:<\/\w+>)?\s*)$/i;
const WRAPPER_LINE =
  /^\s*(?:$|```|[$>] |<\/?\w+>\s*$|<(?!stdout|output|result|value|content)\w+>.*>\s*$|[-=+]+\s*$|\(.*\)\s*$|[A-Za-z][\w ]{0,24}:(?:\s|$))|\bexit(?:ed)?[ _](?:with |code|status)/i;
const STATUS =
  /^(?:ok(?:ay)?|done|success|fail(?:ure)?|error|(?:un)?set|sent|(?:not_?)?found|missing|exists|present|absent|empty|complete|match|mismatch|strong|medium|weak|timeout|forbidden|unknown|written|null|nil|true|false|none|nan|\\N|[^\p{L}\d]+|enoent|eacces|eperm|\d{1,3})[.!]?$|^sha\d+:/iu;
const PATH = /^(?:[\w.~-]*\/)*[\w.-]+\.[a-z]{1,4}(?::\d+)*$|^[.~]*\/[a-z.]+(?:\/[\w.-]*)+$/;
/** A full line of base64, which the next one continues. */
const WRAPPED = /^(?:[A-Za-z\d+/]{4}){15,19}$/;
/** Among other text, a line of code or of a list is indented, or has punctuation that a value seldom has. */
const IN_CODE = /^\s|[()[\]{}<>:;,/]|=[^=]|\.$/;

export interface ResultLines {
  /** Of a listing, only the first few. */
  spans: Span[];
  /** `bare` if all other lines are a tool's wrapping, and `listing` if it is many values and little else. */
  kind: 'bare' | 'listing' | 'mixed';
}

interface Line {
  /** Set if it is one word or number that may be a value. */
  value: string | undefined;
  span: Span;
  lead: string;
  end: number;
  /** It is neither one word nor a tool's wrapping. */
  isText: boolean;
}

/** Beyond the `reach` from either end, lines are left out. */
export function* linesOf(text: string, reach = text.length): Generator<Line> {
  const resumes = text.lastIndexOf('\n', text.length - reach);
  for (let start = 0; start < text.length; ) {
    const next = text.indexOf('\n', start);
    const end = next < 0 ? text.length : next;
    yield readLine(text, start, text[end - 1] === '\r' ? end - 1 : end);
    start = end < reach ? end + 1 : Math.max(end, resumes) + 1;
  }
}

function readLine(text: string, start: number, end: number): Line {
  const line =
    end - start > 2 * LINE_ENDS
      ? text.slice(start, start + LINE_ENDS) + text.slice(end - LINE_ENDS, end)
      : text.slice(start, end);
  const [, lead = '', word, tail = ''] = OUTPUT_LINE.exec(line) ?? [];
  const isWrapper = WRAPPER_LINE.test(line);
  return {
    value: isWrapper && lead.trim() === '' ? undefined : word,
    span: [start + lead.length, end - tail.length],
    lead,
    end,
    isText: word === undefined && !isWrapper,
  };
}

export const isStatusOrPath = (value: string): boolean =>
  value === '' || STATUS.test(value) || PATH.test(value);

/** The lines that are one word or number. */
export function readResult(text: string): ResultLines {
  const found: { span: Span; standsOut: boolean }[] = [];
  let textLines = 0;
  let wrappedEnd = -1;
  for (const { value, span, lead, end, isText } of linesOf(text, REACH)) {
    if (isText) textLines++;
    if (value === undefined) continue;
    if (wrappedEnd >= 0 && span[0] - lead.length - wrappedEnd <= 2 && /^[A-Za-z\d+/=]+$/.test(value))
      found.at(-1)!.span[1] = span[1];
    else if (isStatusOrPath(value)) continue;
    else
      found.push({
        span,
        standsOut: value.length > LINE_ENDS || WRAPPED.test(value) || !IN_CODE.test(lead + value),
      });
    wrappedEnd = WRAPPED.test(value) ? end : -1;
  }
  const isBare = textLines === 0;
  const spans = found.filter(({ standsOut }) => isBare || standsOut).map(({ span }) => span);
  if (spans.length > 0 && spans.length <= MAX_VALUES) return { spans, kind: isBare ? 'bare' : 'mixed' };
  return found.length > MAX_VALUES * Math.max(1, textLines)
    ? { spans: found.slice(0, SAMPLE_LINES).map(({ span }) => span), kind: 'listing' }
    : { spans: [], kind: 'mixed' };
}
