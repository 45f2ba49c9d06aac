// Presidio's POST /analyze.

import { CodePoints } from '../core/code-points.js';
import { eachOf, inSlices, isDue, type Work } from '../core/work.js';
import type { Finding } from '../detect/types.js';
import type { Reply } from '../exchange/http.js';
import type { Scanner } from '../scanner.js';
import { REQUEST_CHANNEL } from '../vault/mask/request.js';
import { ANALYZE_REQUEST, type AnalyzeRequest } from './analyze-request.js';
import type { Call } from './call.js';
import { answering, readJson } from './json.js';
import type { Selector } from './selection.js';

/** As Presidio names its classes. */
export const recognizerOf = (entity: string): string =>
  `${entity.toLowerCase().replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase())}Recognizer`;

/** A finding may unite the matches of several patterns, so what describes one match is null. */
const explanationOf = ({ entity, score }: Finding): object => ({
  original_score: null,
  pattern: null,
  pattern_name: null,
  recognizer: recognizerOf(entity),
  regex_flags: null,
  score,
  score_context_improvement: null,
  supportive_context_word: null,
  textual_explanation: `Found as ${entity}`,
  validation_result: null,
});

/** What is left of each URL around the findings in it. Both lists are sorted. */
function around(urls: readonly Finding[], findings: readonly Finding[]): Finding[] {
  const parts: Finding[] = [];
  let next = 0;
  for (const url of urls) {
    while (next < findings.length && findings[next]!.end <= url.start) next++;
    let { start } = url;
    for (let at = next; at < findings.length && findings[at]!.start < url.end; at++) {
      parts.push({ ...url, start, end: findings[at]!.start });
      start = findings[at]!.end;
    }
    parts.push({ ...url, start });
  }
  return parts.filter(({ start, end }) => start < end);
}

function* scanningAll(scanner: Scanner, texts: readonly string[]): Work<Finding[][]> {
  const found: Finding[][] = [];
  for (const text of texts) {
    found.push(yield* scanner.scanning(text));
    if (isDue(text.length)) yield;
  }
  return found;
}

export async function analyze(call: Call, selector: Selector): Promise<Reply> {
  const request = await readJson<AnalyzeRequest>(call, ANALYZE_REQUEST);
  call.state.ownId = request.correlation_id || undefined;
  const texts = [request.text].flat();
  const { scanner, urls, view, spell, file } = selector.select(request);
  const found = await call.scan(
    (each) => scanningAll(each, texts),
    scanner,
    view && call.policy.openNames({ view }),
  );
  const session = call.scanner.openSession({});

  function* describing(): Work<Reply> {
    const lists: object[][] = [];
    const allUrls = urls && (yield* scanningAll(urls, texts));
    for (const [index, text] of texts.entries()) {
      const points = yield* CodePoints.of(text);
      const findings = found[index]!.concat(around(allUrls?.[index] ?? [], found[index]!));
      const results: object[] = [];
      yield* eachOf(
        findings.sort((a, b) => b.score - a.score || a.start - b.start),
        (finding) => {
          const { entity, start, end, score } = finding;
          session.report(
            { entity: file(entity), channel: REQUEST_CHANNEL, start, end, score },
            'keep',
            text.slice(start, end),
          );
          results.push({
            analysis_explanation: request.return_decision_process ? explanationOf(finding) : null,
            end: points.fromUnit(end),
            entity_type: spell(entity),
            score,
            start: points.fromUnit(start),
          });
          return 0;
        },
      );
      lists.push(results);
    }
    return yield* answering(call, typeof request.text === 'string' ? lists[0] : lists);
  }

  return inSlices(describing(), call.signal);
}
