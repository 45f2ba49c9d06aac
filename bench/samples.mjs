import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SHIPPED = fileURLToPath(new URL('../test/fixtures/streams', import.meta.url));

export const BOUNDED = ['CREDIT_CARD', 'US_SSN', 'IBAN_CODE'];
export const SEVEN = [...BOUNDED, 'EMAIL_ADDRESS', 'URL', 'PHONE_NUMBER', 'IP_ADDRESS'];

/** The answer deltas of each OpenAI chat recording, in the corpus or else among the shipped samples. */
export function answerDeltas(corpusDir) {
  const folder = join(corpusDir ? join(corpusDir, 'streams') : SHIPPED, 'openai-chat');
  const deltaOf = (line) => {
    const delta = JSON.parse(line.slice('data:'.length)).choices?.find((choice) => !choice.index)?.delta;
    return delta?.content || delta?.reasoning_content || delta?.reasoning;
  };
  return readdirSync(folder)
    .filter((name) => name.endsWith('.sse'))
    .map((name) =>
      readFileSync(join(folder, name), 'utf8')
        .split(/\r?\n/)
        .filter((line) => /^data: ?\{.*\}$/.test(line))
        .map(deltaOf)
        .filter((text) => typeof text === 'string' && text !== ''),
    )
    .filter((deltas) => deltas.length > 0);
}

/** Whole answers of real models: the corpus's, or else those of the shipped samples. */
export function modelAnswers(corpusDir) {
  if (!corpusDir) return answerDeltas().map((deltas) => deltas.join(''));
  const lines = readFileSync(join(corpusDir, 'labelled/model-answers.jsonl'), 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line).text);
}

/** The project's own TypeScript and C++, a file at a time. */
export function sourceFiles() {
  return ['../src', '../native'].flatMap((name) => {
    const folder = fileURLToPath(new URL(name, import.meta.url));
    const files = readdirSync(folder, { recursive: true }).filter((file) => /\.(?:ts|cc|h)$/.test(file));
    return files.sort().map((file) => readFileSync(join(folder, file), 'utf8'));
  });
}

/** Every other text, and the rest: two inputs of one kind with no text in common. */
export const halvesOf = (texts) => [0, 1].map((half) => texts.filter((_, at) => at % 2 === half));

/** The first texts that have a million bytes together, repeated if they are too few. */
export function megabyteOf(texts) {
  const taken = [];
  for (let bytes = 0; bytes < 1e6; bytes += Buffer.byteLength(taken.at(-1)))
    taken.push(texts[taken.length % texts.length]);
  return taken;
}

/** The bytes of a request with these messages, from the user and the assistant in turn. */
export function chatRequest(texts) {
  const messages = texts.map((content, index) => ({ role: index % 2 ? 'assistant' : 'user', content }));
  return Buffer.from(JSON.stringify({ model: 'm', messages }));
}

/** A string as a server has it: in one piece, where a concatenation is a tree. */
export const flat = (text) => Buffer.from(text).toString();

/** Repeats `items` up to `length`. Works on strings and arrays. */
export function repeatTo(items, length) {
  let repeated = items;
  while (repeated.length < length) repeated = repeated.concat(repeated);
  return repeated.slice(0, length);
}

export const slices = (text, size) =>
  Array.from({ length: Math.ceil(text.length / size) }, (_, index) =>
    text.slice(index * size, (index + 1) * size),
  );

export const PROSE_RECORDING = join(SHIPPED, 'openai-chat/prose.sse');
