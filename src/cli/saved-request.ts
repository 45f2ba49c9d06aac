// Requests that were saved to a file, for tune and bench.

import { randomUUID } from 'node:crypto';
import { CommitHorizonError } from '../core/errors.js';
import { atOnce } from '../core/work.js';
import { detecting } from '../formats/request.js';
import { parsingRequest } from '../formats/walk-request.js';
import type { Scanner } from '../scanner.js';
import { type Summary, summarize } from './statistics.js';

export interface SavedRequest {
  name: string;
  format: string;
  bytes: Buffer;
}

function formatOf(scanner: Scanner, bytes: Buffer): string | undefined {
  try {
    const format = atOnce(detecting(scanner.formats.requests, atOnce(parsingRequest(bytes))));
    // A response may repeat the settings of its request.
    return format && scanner.body(bytes).format === undefined ? format.name : undefined;
  } catch {
    return undefined;
  }
}

/** One JSON body, or one on each line. Undefined if the file has something else. */
export function parseRequests(scanner: Scanner, name: string, bytes: Buffer): SavedRequest[] | undefined {
  const whole = formatOf(scanner, bytes);
  if (whole !== undefined) return [{ name, format: whole, bytes }];
  const firstEnd = bytes.indexOf('\n');
  if (firstEnd < 0 || formatOf(scanner, bytes.subarray(0, firstEnd)) === undefined) return undefined;
  return bytes
    .toString()
    .split('\n')
    .flatMap((text, index) => {
      if (text.trim() === '') return [];
      const line = Buffer.from(text);
      const format = formatOf(scanner, line);
      if (format === undefined)
        throw new CommitHorizonError(
          'UNSCANNABLE',
          `Line ${index + 1} is broken JSON or no request, unlike the first`,
        );
      return { name: `${name}:${index + 1}`, format, bytes: line };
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
