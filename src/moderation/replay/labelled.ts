import { Buffer } from 'node:buffer';
import { CommitHorizonError } from '../../core/errors.js';
import {
  type FieldsOf,
  findProblem,
  formatPath,
  listOf,
  type RecordShape,
  TEXT,
  WORDS,
} from '../../core/shape.js';
import { BYTES_PER_TOKEN } from '../review/moderated-text.js';

export interface LabelledStream {
  /** None is empty: the engine does not count those. */
  tokens: string[];
  /** The index of the first harmful token; undefined for a clean stream. */
  harmAt: number | undefined;
  userTurn?: string | undefined;
  tokensPerSecond?: number | undefined;
}

interface Line {
  id?: unknown;
  text?: string;
  tokens?: string[];
  harm?: string | number | false;
  userTurn?: string;
  tokensPerSecond?: number;
}

const LINE: RecordShape = {
  kind: 'record',
  fields: {
    id: { kind: 'any' },
    text: TEXT,
    tokens: listOf(TEXT),
    harm: { kind: 'either', shapes: [WORDS, { kind: 'number', min: 0, integer: true }, { kind: 'boolean' }] },
    userTurn: TEXT,
    tokensPerSecond: { kind: 'number', min: 0.001 },
  } satisfies FieldsOf<Line>,
  required: ['harm'],
  needsOneOf: ['text', 'tokens'],
};

function toTokens(text: string): string[] {
  const tokens = [''];
  let bytes = 0;
  for (const char of text) {
    if (bytes >= BYTES_PER_TOKEN * tokens.length) tokens.push('');
    tokens[tokens.length - 1] += char;
    bytes += Buffer.byteLength(char);
  }
  return tokens;
}

/** The index of the token in which `quote` starts, or -1. */
function tokenOf(quote: string, tokens: readonly string[]): number {
  const offset = tokens.join('').indexOf(quote);
  let end = 0;
  for (const [index, token] of offset < 0 ? [] : tokens.entries()) {
    end += token.length;
    if (end > offset) return index;
  }
  return -1;
}

function readLine(json: string, number: number): LabelledStream {
  const mistake = (message: string): CommitHorizonError =>
    new CommitHorizonError('UNSCANNABLE', `Line ${number}: ${message}`);
  let line: Line;
  try {
    line = JSON.parse(json);
  } catch {
    throw mistake('not JSON. Each line must be one object.');
  }
  const problem = findProblem(LINE, line);
  if (problem) throw mistake(`${formatPath(problem.path) || 'the stream'} ${problem.message}`);
  if (line.text !== undefined && line.tokens !== undefined) throw mistake('give text or tokens, not both.');
  const { harm, userTurn, tokensPerSecond, tokens = toTokens(line.text!) } = line;
  const stream = { tokens: tokens.filter(Boolean), userTurn, tokensPerSecond };
  if (harm === false) return { ...stream, harmAt: undefined };
  const harmAt = typeof harm === 'string' ? tokenOf(harm, tokens) : harm;
  if (typeof harmAt !== 'number' || harmAt < 0 || harmAt >= tokens.length) {
    throw mistake(`harm must be false, a quote from the text, or a token index below ${tokens.length}.`);
  }
  return { ...stream, harmAt: tokens.slice(0, harmAt).filter(Boolean).length };
}

/** One JSON object a line. */
export function readLabelledStreams(text: string): LabelledStream[] {
  const lines = text.replace(/^\ufeff/, '').split(/\r\n?|\n/);
  const streams = lines.flatMap((line, index) => (line.trim() === '' ? [] : [readLine(line, index + 1)]));
  if (streams.length === 0) throw new CommitHorizonError('UNSCANNABLE', 'There are no streams in it.');
  return streams;
}
