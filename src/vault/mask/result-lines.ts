// Where a value may stand by itself in what a tool has printed.

export type Span = [start: number, end: number];

/** More lines than this are a listing. */
const MAX_VALUES = 4;
/** Of a long output, so many UTF-16 units are read at either end. */
const REACH = 8192;
/** A longer line is judged by its two ends, which bounds the work of each expression. */
const LINE_ENDS = 256;

/** What a tool prints around its output on the same line: a line's number, a heading or a tag. */
const OUTPUT_LINE =
  /^(\s*(?:\d+(?:\t|→|\| ?|: )|(?:stdout|output|result|value): *|<\w+>)?\s*["'`]?)(\S+?|[+(]?\d[\d ().-]+\d)(["'`]?(?:<\/\w+>)?\s*)$/i;
const WRAPPER_LINE =
  /^\s*(?:$|```|[$>] |<\/?\w+>\s*$|<(?!stdout|output|result|value|content)\w+>.*>\s*$|[-=+]+\s*$|\(.*\)\s*$|[A-Za-z][\w ]{0,24}:(?:\s|$))|\bexit(?:ed)?[ _](?:with |code|status)/i;
const STATUS =
  /^(?:ok(?:ay)?|done|success|fail(?:ure)?|error|(?:un)?set|sent|(?:not_?)?found|missing|exists|present|absent|empty|complete|match|mismatch|strong|medium|weak|timeout|forbidden|unknown|written|enoent|eacces|eperm|\d{1,3})[.!]?$/i;
const PATH = /^(?:[\w.~-]*\/)*[\w.-]+\.[a-z]{1,4}(?::\d+)*$|^[.~]*\/[a-z.]+(?:\/[\w.-]*)+$/;
/** A full line of base64, which the next one continues. */
const WRAPPED = /^(?:[A-Za-z\d+/]{4}){15,19}$/;
/** Among other text, a line of code or of a list is indented, or has punctuation that a value seldom has. */
const IN_CODE = /^\s|[()[\]{}<>:;,/]|=[^=]|\.$/;

export interface ResultLines {
  spans: Span[];
  /** All its other lines are a tool's wrapping. */
  isBare: boolean;
}

function* linesOf(text: string): Generator<Span> {
  const resumes = text.lastIndexOf('\n', text.length - REACH);
  for (let start = 0; start < text.length; ) {
    const next = text.indexOf('\n', start);
    const end = next < 0 ? text.length : next;
    yield [start, text[end - 1] === '\r' ? end - 1 : end];
    start = end < REACH ? end + 1 : Math.max(end, resumes) + 1;
  }
}

/** The lines that are one word or number. */
export function readResult(text: string): ResultLines {
  const found: { span: Span; standsOut: boolean }[] = [];
  let isBare = true;
  let wrappedEnd = -1;
  for (const [start, end] of linesOf(text)) {
    const line =
      end - start > 2 * LINE_ENDS
        ? text.slice(start, start + LINE_ENDS) + text.slice(end - LINE_ENDS, end)
        : text.slice(start, end);
    const [, lead = '', value, tail = ''] = OUTPUT_LINE.exec(line) ?? [];
    const isWrapper = WRAPPER_LINE.test(line);
    isBare &&= value !== undefined || isWrapper;
    if (value === undefined || (isWrapper && lead.trim() === '')) continue;
    const span: Span = [start + lead.length, end - tail.length];
    if (wrappedEnd >= 0 && start - wrappedEnd <= 2 && /^[A-Za-z\d+/=]+$/.test(value))
      found.at(-1)!.span[1] = span[1];
    else if (STATUS.test(value) || PATH.test(value)) continue;
    else
      found.push({
        span,
        standsOut: value.length > LINE_ENDS || WRAPPED.test(value) || !IN_CODE.test(lead + value),
      });
    wrappedEnd = WRAPPED.test(value) ? end : -1;
  }
  const spans = found.filter(({ standsOut }) => isBare || standsOut).map(({ span }) => span);
  return { spans: spans.length > MAX_VALUES ? [] : spans, isBare };
}
