import { type FieldsOf, listOf, type RecordShape, type Shape, TEXT, WORDS } from '../../core/shape.js';
import type {
  CitationRule,
  DeltaRule,
  EndRule,
  FileRule,
  FormatDefinition,
  InChannel,
  OffsetRule,
  Placed,
  RequestDefinition,
  SpellingRule,
  ToolRule,
  TurnRule,
} from './definition.js';

export const PATH_PATTERN = /^(?!\$[.[]|.*\.\d+(?:$|[.[]))(?:\[\]|[^.[\]\s]+)(?:\.[^.[\]\s]+|\[\])*$/u;
export const FORMAT_NAME: Shape = {
  kind: 'string',
  pattern: /^(?!(?:auto|text)$)[a-z][a-z\d-]{0,63}$/u,
  expected: 'a name in lower case, such as "acme-chat", other than auto and text',
};

const PATH: Shape = {
  kind: 'string',
  pattern: PATH_PATTERN,
  expected: 'a path, such as "parts[].text", with no "$." and no positions',
};
const SCALARS: Shape[] = [TEXT, { kind: 'boolean' }, { kind: 'number', min: Number.MIN_SAFE_INTEGER }];

const either = (...shapes: Shape[]): Shape => ({ kind: 'either', shapes });
const choice = (...values: string[]): Shape => ({ kind: 'choice', values });

function record<Rule>(fields: FieldsOf<Rule>, ...required: (keyof Rule & string)[]): RecordShape {
  return { kind: 'record', fields, ...(required.length > 0 && { required }) };
}

const MATCH: Shape = {
  kind: 'map',
  value: either(...SCALARS, listOf(either(...SCALARS))),
  about: 'By path, the value or values that it may have. A last * stands for any rest.',
};
const MATCHES = either(MATCH, listOf(MATCH));
const PLACED: FieldsOf<Placed> = { path: PATH, when: MATCH };
const PLACE = either(PATH, record<Placed>(PLACED, 'path'));
const IN_CHANNEL: FieldsOf<InChannel> = {
  when: MATCH,
  channel: { kind: 'string', pattern: /^[\w-]{1,64}$/u, expected: 'one word' },
  key: { ...either(PATH, listOf(PATH)), about: 'What tells apart the texts of one channel.' },
};
const FRAME = either(WORDS, {
  kind: 'record',
  fields: { event: { kind: 'string', pattern: /^[^\r\n]+$/u, expected: 'one line' }, data: WORDS },
  required: ['data'],
});

const REQUEST = record<RequestDefinition>({
  route: { kind: 'string', pattern: /^\/[^\s?#]+$/u, expected: 'the end of a path, such as "/v1/ask"' },
  detect: MATCHES,
  turns: listOf(
    either(
      PATH,
      record<TurnRule>({ ...PLACED, by: choice('system', 'user', 'assistant', 'call', 'tool') }, 'path'),
    ),
    'The messages, each masked as one.',
  ),
  text: listOf(PLACE, 'Prose in a turn.'),
  arguments: listOf(PLACE, 'JSON that goes to a tool.'),
  results: listOf(PLACE, 'JSON that comes from a tool.'),
  offsets: listOf(
    record<OffsetRule>({ start: PATH, end: PATH, into: PATH, text: PATH }, 'start', 'end', 'into'),
  ),
  never: listOf(PLACE, 'Values that are not masked.'),
  files: listOf(PLACE, 'Files, which are counted and not masked.'),
  refusal: { ...WORDS, about: 'The JSON of an error, with "$message", "$code" and "$status".' },
});

export const FORMAT = record<FormatDefinition>(
  {
    name: FORMAT_NAME,
    framing: { ...choice('sse', 'ndjson'), about: 'Default sse.' },
    detect: { ...MATCHES, about: 'A frame that fits one of these is in the format.' },
    deltas: listOf(
      record<DeltaRule>(
        {
          ...PLACED,
          ...IN_CHANNEL,
          kind: choice('answer', 'reasoning'),
          settlesWhenIdle: { kind: 'boolean' },
        },
        'path',
      ),
      'Pieces of text.',
    ),
    tools: listOf(
      {
        ...record<ToolRule>({ ...IN_CHANNEL, name: PATH, delta: PATH, input: PATH }),
        needsOneOf: ['name', 'delta', 'input'],
      },
      "A tool's name, pieces of its input, or its whole input.",
    ),
    ends: listOf(record<EndRule>(IN_CHANNEL, 'when'), 'Frames that end a channel.'),
    last: { ...MATCH, about: 'The frame that ends the response.' },
    citations: listOf(
      record<CitationRule>({ ...IN_CHANNEL, start: PATH, end: PATH, text: PATH }, 'start', 'end'),
    ),
    offsetUnit: { ...choice('codePoints', 'bytes', 'utf16'), about: 'Of citations. Default codePoints.' },
    copies: listOf(PLACE, 'Strings that may repeat all of a channel.'),
    results: listOf(PLACE, 'JSON from a tool.'),
    whole: listOf(PLACE, 'Values in which no string is a piece of a longer text.'),
    opaque: listOf(PLACE, 'Ids, signatures and binary data, which are not scanned.'),
    files: listOf(record<FileRule>({ ...PLACED, mediaType: PATH }, 'path', 'mediaType'), 'Files in base64.'),
    spellings: listOf(
      either(PATH, record<SpellingRule>({ ...PLACED, blank: WORDS }, 'path')),
      'Values that spell the text another way, and go once it is edited.',
    ),
    ahead: { ...MATCH, about: 'Frames whose spellings may be of the text that follows them.' },
    block: listOf(FRAME, 'The frames that end a blocked stream. Default: those of "fail".'),
    fail: listOf(FRAME, 'The frames that end a failed stream, with "$message" and "$code".'),
    request: REQUEST,
  },
  'name',
  'detect',
);
