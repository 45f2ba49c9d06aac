// Requests that were saved to a file, for tune and bench.

import { randomUUID } from 'node:crypto';
import { CommitHorizonError } from '../core/errors.js';
import { atOnce } from '../core/work.js';
import { detecting, stringOf } from '../formats/request.js';
import { choosingRequestFormat, unknownRequest } from '../formats/requests.js';
import { parsingRequest } from '../formats/walk-request.js';
import type { Scanner } from '../scanner.js';
import { type Summary, summarize } from './statistics.js';

export interface SavedRequest {
  name: string;
  format: string;
  bytes: Buffer;
}

/** A line of OpenAI's batch files has its request under `body`, and the path that shows its format under `url`. */
function requestIn(scanner: Scanner, name: string, saved: Buffer): SavedRequest | undefined {
  const { requests } = scanner.formats;
  try {
    const root = atOnce(parsingRequest(saved));
    const [body, url] = [root.get('custom_id') && root.get('body'), stringOf(root.get('url'))];
    if (body && url !== undefined) {
      const format = atOnce(choosingRequestFormat(requests, body, url));
      const bytes = saved.subarray(body.start, body.end);
      return { name, format: format === unknownRequest ? 'auto' : format.name, bytes };
    }
    const format = atOnce(detecting(requests, root));
    // A response may repeat the settings of its request.
    return format && scanner.body(saved).format === undefined
      ? { name, format: format.name, bytes: saved }
      : undefined;
  } catch {
    return undefined;
  }
}

/** One JSON body, or one on each line. Undefined if the file has something else. */
export function parseRequests(scanner: Scanner, name: string, bytes: Buffer): SavedRequest[] | undefined {
  const whole = requestIn(scanner, name, bytes);
  if (whole !== undefined) return [whole];
  const firstEnd = bytes.indexOf('\n');
  if (firstEnd < 0 || requestIn(scanner, name, bytes.subarray(0, firstEnd)) === undefined) return undefined;
  return bytes
    .toString()
    .split('\n')
    .flatMap((text, index) => {
      if (text.trim() === '') return [];
      const request = requestIn(scanner, `${name}:${index + 1}`, Buffer.from(text));
      if (request === undefined)
        throw new CommitHorizonError(
          'UNSCANNABLE',
          `Line ${index + 1} is broken JSON or no request, unlike the first`,
        );
      return request;
    });
}

/** Masks it under a new key, so that nothing of it is cached. Returns the number of its findings. */
export function mask(scanner: Scanner, { name, format, bytes }: SavedRequest): number {
  const { error, stats } = scanner.vault({ key: randomUUID() }).request(bytes, format);
  if (error) throw new CommitHorizonError(error.code, `${name}: ${error.message}`);
  return stats.findings;
}

/** The milliseconds that masking each takes. */
export function timeMasking(scanner: Scanner, requests: readonly SavedRequest[]): Summary {
  return summarize(
    requests.map((request) => {
      const start = performance.now();
      mask(scanner, request);
      return performance.now() - start;
    }),
  );
}
