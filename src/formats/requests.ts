// The tables of requests, and how one is chosen.

import type { Work } from '../core/work.js';
import type { JsonNode } from '../json/node.js';
import { agUiRequest } from './ag-ui.js';
import { anthropicRequest } from './anthropic.js';
import { converseRequest } from './bedrock-converse.js';
import { invokeRequest } from './bedrock-invoke.js';
import { cohereRequest } from './cohere.js';
import { dashscopeRequest } from './dashscope.js';
import { geminiRequest } from './gemini.js';
import { interactionsRequest } from './gemini-interactions.js';
import { mcpRequest } from './mcp.js';
import { ollamaRequest } from './ollama.js';
import { chatRequest, completionsRequest, embeddingsRequest } from './openai-chat.js';
import { responsesRequest } from './openai-responses-request.js';
import {
  detecting,
  messageTurn,
  openaiRefusal,
  type RequestFormat,
  type RequestRule,
  SYSTEM_TURN,
} from './request.js';
import { compilePaths, each } from './table.js';

/** One that takes more bodies for its own comes after one that takes fewer. */
export const REQUEST_FORMATS = [
  mcpRequest,
  agUiRequest,
  interactionsRequest,
  converseRequest,
  invokeRequest,
  cohereRequest,
  geminiRequest,
  dashscopeRequest,
  ollamaRequest,
  anthropicRequest,
  chatRequest,
  embeddingsRequest,
  responsesRequest,
  completionsRequest,
] as const;

/** A built-in one, or one of the option `formats`. */
export type RequestFormatName = (typeof REQUEST_FORMATS)[number]['name'] | (string & {});

export const unknownRequest: RequestFormat = {
  name: 'unknown',
  route: /(?!)/,
  detects: () => true,
  paths: compilePaths<RequestRule>(() => ({
    ...each('system instructions preamble system_prompt systemPrompt', SYSTEM_TURN),
    ...each('messages[] history[] chat_history[]', messageTurn),
  })),
  refusal: openaiRefusal,
};

export const formatOfRoute = (formats: readonly RequestFormat[], path: string): RequestFormat | undefined =>
  formats.find(({ route }) => route.test(path));

/** The table for this body, in a format that is known. */
export function* variantOf(format: RequestFormat, root: JsonNode): Work<RequestFormat> {
  return format.variantFor ? yield* format.variantFor(root) : format;
}

/** By the URL's path, or else by the body, since a gateway may have paths of its own. */
export function* choosingRequestFormat(
  formats: readonly RequestFormat[],
  root: JsonNode | undefined,
  path: string,
): Work<RequestFormat> {
  const routed = formatOfRoute(formats, path);
  if (root === undefined) return routed ?? unknownRequest;
  // Many services have `/messages`, and a table of another's would pass fields that hold text.
  if (routed && (routed.isRouteEnough || root.get('model') !== undefined))
    return yield* variantOf(routed, root);
  return (yield* detecting(formats, root)) ?? unknownRequest;
}
