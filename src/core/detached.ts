/** V8 copies a shorter part of a string. A longer one points into the whole, and so keeps it alive. */
const LEAST_SHARED_LENGTH = 13;

/** The same text with memory of its own, for a part of a request that outlives it. */
export const detached = (text: string): string =>
  text.length < LEAST_SHARED_LENGTH ? text : [text[0], text.slice(1)].join('');
