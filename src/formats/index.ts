import type { JsonNode } from '../json/node.js';
import { agUi } from './ag-ui.js';
import { aiSdkUi } from './ai-sdk.js';
import { anthropic } from './anthropic.js';
import { bedrockConverse } from './bedrock-converse.js';
import { bedrockInvoke } from './bedrock-invoke.js';
import { type Codec, jsonArray, ndjson, sse } from './codecs/codec.js';
import { cohere } from './cohere.js';
import { dashscope } from './dashscope.js';
import type { FormatDefinition } from './described/definition.js';
import { describedRequest } from './described/request.js';
import { describedFormat } from './described/response.js';
import { gemini } from './gemini.js';
import { geminiInteractions } from './gemini-interactions.js';
import { mcp } from './mcp.js';
import { ollama } from './ollama.js';
import { openaiChat, openaiCompletions } from './openai-chat.js';
import { openaiResponses } from './openai-responses.js';
import type { RequestFormat } from './request.js';
import { REQUEST_FORMATS } from './requests.js';
import { compilePaths, type Format } from './table.js';
import { unknownEventRoles } from './unknown.js';

export const FORMATS = [
  openaiChat,
  openaiCompletions,
  openaiResponses,
  anthropic,
  gemini,
  ollama,
  dashscope,
  aiSdkUi,
  cohere,
  geminiInteractions,
  mcp,
  agUi,
  bedrockConverse,
  // It takes the whole responses of those before it too.
  bedrockInvoke,
] as const;

/** A built-in one, or one of the option `formats`. */
export type WireFormat = (typeof FORMATS)[number]['name'] | (string & {});

export const WIRE_FORMATS: readonly WireFormat[] = Object.freeze(FORMATS.map(({ name }) => name));

/** Stands in while no format is known. All its values are unknown. */
export const generic: Format = {
  name: 'generic',
  codecs: [sse, ndjson, jsonArray],
  paths: compilePaths(() => ({ '': unknownEventRoles })),
  isOneChoice: true,
  hasCopies: true,
  detects: () => false,
  block: () => [],
  fail: () => [],
};

/** The tables of one scanner, in the order in which they are tried. */
export interface Formats {
  responses: readonly Format[];
  requests: readonly RequestFormat[];
}

export const BUILT_IN_FORMATS: Formats = { responses: FORMATS, requests: REQUEST_FORMATS };

/** One with a built-in's name takes its place, so a description keeps working when a release adds that name. */
export function withOwnFormats(definitions: readonly FormatDefinition[] = []): Formats {
  const before = <Table extends { name: string }>(own: Table[], builtIn: readonly Table[]): Table[] => [
    ...own,
    ...builtIn.filter(({ name }) => !own.some((table) => table.name === name)),
  ];
  const requests = definitions.flatMap(({ name, request }) =>
    request ? [describedRequest(name, request)] : [],
  );
  return {
    responses: before<Format>(definitions.map(describedFormat), FORMATS),
    requests: before<RequestFormat>(requests, REQUEST_FORMATS),
  };
}

/** A format's frames are binary or they are text. */
const streamsIn = (format: Format, codec: Codec | undefined): boolean =>
  format.codecs[0]!.isBinary === (codec?.isBinary ?? false);

/** A whole response of any format is JSON. */
export const canHave = (format: Format, codec: Codec | undefined): boolean =>
  codec?.isWhole || streamsIn(format, codec);

/** Its frames may also come together, in one JSON array. */
export const mayBeList = ({ codecs }: Format): boolean => codecs.some(({ isList }) => isList);

/** The format in which a stream fails that has shown none. All formats of a binary codec have its errors. */
export const formatForErrors = (codec: Codec | undefined): Format | undefined =>
  codec?.isBinary ? FORMATS.find(({ codecs }) => codecs.includes(codec)) : undefined;

export const detectFormat = (
  { responses }: Formats,
  root: JsonNode,
  codec: Codec | undefined,
): Format | undefined => responses.find((format) => canHave(format, codec) && format.detects(root));

/** A format that sends such a frame, though the frame does not show that the stream is in it. */
export const guessFormat = (
  { responses }: Formats,
  root: JsonNode,
  codec: Codec | undefined,
): Format | undefined => responses.find((format) => streamsIn(format, codec) && format.accepts?.(root));

export function isProviderError(root: JsonNode): boolean {
  const error = root.get('error');
  if (error !== undefined && error.type !== 'literal') return true;
  return root.field('type') === 'error' || root.field('object') === 'error';
}
