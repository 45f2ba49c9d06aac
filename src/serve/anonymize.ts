// Presidio's POST /anonymize and POST /deanonymize. They change the spans that the client names, and scan nothing.

import { CodePoints } from '../core/code-points.js';
import { bufferExceeded, CommitHorizonError } from '../core/errors.js';
import { formatPath, listOf, type RecordShape, WORDS } from '../core/shape.js';
import { eachOf, inSlices, type Work } from '../core/work.js';
import type { Reply } from '../exchange/http.js';
import { safeText } from '../exchange/report/safe-text.js';
import { TEXTS } from './analyze-request.js';
import { type Call, Refusal } from './call.js';
import { answering, badRequest, checked, readJson } from './json.js';
import { ANONYMIZERS, DEANONYMIZERS, type Operator, readOperators } from './operators.js';

/** In code points. */
interface Span {
  entity_type: string;
  start: number;
  end: number;
  score?: number;
}

const OFFSET = { kind: 'number', min: 0, integer: true } as const;
const SPAN: RecordShape = {
  kind: 'record',
  fields: { entity_type: WORDS, start: OFFSET, end: OFFSET, score: { kind: 'number', min: 0 } },
  required: ['entity_type', 'start', 'end'],
};
const MAX_OPERATORS = 1000;
/** What is read and written for a request's spans, as a multiple of `maxBufferBytes`. Spans may overlap. */
const MAX_GROWTH = 4;

const inOrder = (a: Span, b: Span): number => a.start - b.start || a.end - b.end;

/**
 * Presidio's three steps, in its order. Spans of one entity that overlap are united. One inside another goes, and of
 * equal ones the best or last stays. Neighbours of one entity with only spaces between them become one.
 */
function resolved(spans: Span[], between: (start: number, end: number) => string): Span[] {
  const latest = new Map<string, Span>();
  const united = new Set<Span>();
  for (const span of spans.sort(inOrder)) {
    const last = latest.get(span.entity_type);
    if (last !== undefined && Math.min(last.end, span.end) > span.start) {
      united.delete(last);
      Object.assign(span, {
        start: last.start,
        end: Math.max(last.end, span.end),
        score: Math.max(last.score ?? 0, span.score ?? 0),
      });
    }
    latest.set(span.entity_type, span);
    united.add(span);
  }
  const kept: Span[] = [];
  for (const span of [...united]
    .reverse()
    .sort((a, b) => a.start - b.start || b.end - a.end || (b.score ?? 0) - (a.score ?? 0))) {
    const last = kept.at(-1);
    if (last !== undefined && last.end >= span.end) continue;
    if (last?.entity_type === span.entity_type && /^ +$/.test(between(last.end, span.start)))
      span.start = kept.pop()!.start;
    kept.push(span);
  }
  return kept;
}

interface Direction {
  spans: string;
  operators: string;
  makers: typeof ANONYMIZERS;
  /** The operator for an entity that has none. */
  fallback: Record<string, unknown>;
  resolve: typeof resolved;
}

const ANONYMIZE: Direction = {
  spans: 'analyzer_results',
  operators: 'anonymizers',
  makers: ANONYMIZERS,
  fallback: { DEFAULT: { type: 'replace' } },
  resolve: resolved,
};

const DEANONYMIZE: Direction = {
  spans: 'anonymizer_results',
  operators: 'deanonymizers',
  makers: DEANONYMIZERS,
  fallback: {},
  resolve: (spans) => spans.sort(inOrder),
};

class Rewriter {
  private readonly operators: Map<string, Operator>;
  private units = 0;

  constructor(
    private readonly call: Call,
    private readonly direction: Direction,
    given: Record<string, unknown>,
  ) {
    const { makers, operators, fallback } = direction;
    if (Object.keys(given).length > MAX_OPERATORS)
      throw badRequest(`${operators} has more than ${MAX_OPERATORS} entries.`);
    this.operators = readOperators(makers, operators, { ...fallback, ...given }, (key) => this.show(key));
  }

  /** `path` leads to `given`, the spans. */
  *rewriting(text: string, given: unknown, path: (string | number)[]): Work<object> {
    const points = new CodePoints(text);
    const slice = (start: number, end: number): string =>
      text.slice(points.toUnit(start), points.toUnit(end));
    const listed: Span[] = [];
    yield* eachOf(checked<unknown[]>(listOf({ kind: 'any' }), given, path), (item) => {
      const span = checked<Span>(SPAN, item, [...path, listed.length]);
      if (span.start > span.end || span.end > points.length)
        throw badRequest(
          `${formatPath([...path, listed.length])} is not within the text, which has ${points.length} code points.`,
        );
      listed.push(span);
      return 0;
    });
    const spans = this.direction.resolve(listed, slice);
    const items: object[] = [];
    let [output, written, copied] = ['', 0, 0];
    yield* eachOf(spans, ({ entity_type, start, end, score = null }) => {
      const operator = this.operators.get(entity_type) ?? this.operators.get('DEFAULT');
      if (operator === undefined)
        throw badRequest(`${this.direction.operators} has neither ${this.show(entity_type)} nor DEFAULT.`);
      const value = slice(start, end);
      const replacement = operator.apply(value, entity_type);
      this.count(value.length + replacement.length);
      output += slice(copied, start) + replacement;
      const at = written + Math.max(0, start - copied);
      written = at + new CodePoints(replacement).length;
      copied = Math.max(copied, end);
      items.push({ start: at, end: written, entity_type, text: replacement, operator: operator.name, score });
      return value.length;
    });
    return { text: output + slice(copied, points.length), items: items.reverse() };
  }

  private count(units: number): void {
    const { maxBufferBytes } = this.call.policy.limits;
    this.units += units;
    if (this.units > MAX_GROWTH * maxBufferBytes) throw bufferExceeded('The answer', maxBufferBytes);
  }

  private show(key: string): string {
    return JSON.stringify(safeText(this.call.policy.scanner, key)).slice(1, -1);
  }
}

async function rewrite(call: Call, direction: Direction): Promise<Reply> {
  const { spans, operators } = direction;
  const any = { kind: 'any' } as const;
  const fields = { text: TEXTS, [spans]: listOf(any), [operators]: { kind: 'map', value: any } } as const;
  const request = await readJson<Record<string, unknown>>(call, {
    kind: 'record',
    fields,
    required: ['text', spans],
  });
  const [text, lists] = [request.text as string | string[], request[spans] as unknown[]];
  const rewriter = new Rewriter(call, direction, (request[operators] ?? {}) as Record<string, unknown>);

  function* rewriting(): Work<Reply> {
    if (typeof text === 'string')
      return yield* answering(call, yield* rewriter.rewriting(text, lists, [spans]));
    if (lists.length !== text.length) throw badRequest(`${spans} must have one list for each text.`);
    const results: object[] = [];
    for (const [index, each] of text.entries())
      results.push(yield* rewriter.rewriting(each, lists[index], [spans, index]));
    return yield* answering(call, results);
  }

  return inSlices(rewriting(), call.signal);
}

/** Presidio's anonymizer has this status for a wrong parameter. */
function unprocessable(thrown: unknown): never {
  throw thrown instanceof CommitHorizonError && thrown.code === 'INVALID_ARGUMENT'
    ? new Refusal(422, thrown)
    : thrown;
}

export const anonymize = (call: Call): Promise<Reply> => rewrite(call, ANONYMIZE).catch(unprocessable);

export const deanonymize = (call: Call): Promise<Reply> => rewrite(call, DEANONYMIZE).catch(unprocessable);
