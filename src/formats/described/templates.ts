// The frames and errors that a description gives as JSON with blanks.

import { asObject, type Failure, type JsonObject, type OutFrame } from '../table.js';
import type { FrameTemplate } from './definition.js';

export const FIRST = '$first.';

export const dataOf = (template: FrameTemplate): string =>
  (typeof template === 'string' ? template : template.data).trim();

export const isMarker = (data: string): boolean => /^\[?[A-Za-z_]+\]?$/.test(data);

/** A blank is all of a string, so what fills it stays JSON. */
export function fill(json: string, blanks: Failure & { status?: number; first?: JsonObject }): JsonObject {
  return JSON.parse(json, (_, value: unknown) => {
    if (typeof value !== 'string') return value;
    if (/^\$(?:message|code|status)$/.test(value)) return blanks[value.slice(1) as keyof typeof blanks];
    if (!value.startsWith(FIRST)) return value;
    const keys = value.slice(FIRST.length).split('.');
    return keys.reduce<unknown>((node, key) => asObject(node)[key], blanks.first);
  });
}

export function toFrames(
  templates: readonly FrameTemplate[],
  failure: Failure,
  first: JsonObject,
): OutFrame[] {
  return templates.map((template) => {
    const data = dataOf(template);
    const event = typeof template === 'string' ? undefined : template.event;
    return {
      data: isMarker(data) ? data : fill(data, { code: failure.code, message: failure.message, first }),
      lines: event === undefined ? [] : [`event: ${event}`],
    };
  });
}
