// Rules for `choices[]`, which OpenAI's completions and DashScope have in common.

import type { JsonNode } from '../json/node.js';
import {
  DONE,
  each,
  elementOf,
  indexIn,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  type Paths,
  type ReadOptions,
  type Role,
  type Roles,
  type Target,
  type TextKind,
  under,
  WHOLE,
} from './table.js';

export function choiceIndex(at: JsonNode): number {
  const choice = elementOf(at, 'choices');
  return indexIn(choice, 'index', choice?.position);
}

export const groupOf = (at: JsonNode): string => (elementOf(at, 'choices') ? choiceOf(at) : '');

const choiceOf = (at: JsonNode): string => `choices.${choiceIndex(at)}`;

export function inChoice(at: JsonNode, name: string, kind: TextKind): Target {
  const group = choiceOf(at);
  return { channel: `${group}.${name}`, kind, group };
}

/** DashScope writes the string "null" while a choice goes on. */
export function finishReason(at: JsonNode): Roles {
  const reason = at.consult();
  if (typeof reason !== 'string' || reason === '' || reason === 'null') return OPAQUE;
  return [
    OPAQUE,
    { is: 'end', channel: choiceOf(at), how: 'soft', undo: 'null' },
    note(`${DONE}.${choiceIndex(at)}`),
  ];
}

/** Entries of the form `{ token, bytes, top_logprobs }`. */
export function tokenPaths(groupAt: (at: JsonNode) => string): Paths {
  return {
    token: (at) => ({ is: 'token text', group: groupAt(at) }),
    ...each('id bytes top_logprobs', OPAQUE_VALUE),
  };
}

export const choiceLogprobs: Paths = {
  logprobs: (at) => ({ is: 'tokens', group: choiceOf(at), blank: 'null' }),
  ...under('logprobs.content[]', tokenPaths(choiceOf)),
  ...under('logprobs.refusal[]', tokenPaths(choiceOf)),
  'logprobs.tokens[]': (at) => ({ is: 'token text', group: choiceOf(at) }),
  ...each('logprobs.top_logprobs logprobs.token_logprobs logprobs.text_offset', OPAQUE_VALUE),
  ...each('token_ids delta.token_id', (at) => ({
    is: 'tokens',
    group: choiceOf(at),
    blank: 'null',
    ids: true,
  })),
};

const isSigned = (detail: JsonNode): boolean =>
  detail.get('signature')?.type === 'string' || String(detail.field('format')).startsWith('anthropic');
/** It says that no provider's signature is to come. */
export const isUnsignedFormat = (detail: JsonNode): boolean =>
  [null, 'unknown'].includes(detail.field('format') as string);
const mayBeSigned = (detail: JsonNode): boolean => !isUnsignedFormat(detail);

function detailsBeside(at: JsonNode): readonly JsonNode[] {
  const detail = elementOf(at, 'reasoning_details');
  return detail ? [detail] : (at.parent?.get('reasoning_details')?.children ?? []);
}

/** The paths of a message or of a delta to one. `roleOf` says which. */
export function messagePaths(roleOf: (target: Target, field: string, options: ReadOptions) => Role): Paths {
  const text =
    (name: string, kind: TextKind, field = name) =>
    (at: JsonNode, options: ReadOptions): Role =>
      roleOf(inChoice(at, name, kind), field, options);
  // OpenRouter's details go back with their signature, which comes last. The plain field shares their edits.
  const reasoning =
    (field: string) =>
    (at: JsonNode, options: ReadOptions): Role => {
      const role = text('reasoning', 'reasoning', field)(at, options);
      const details = options.hasVault ? detailsBeside(at) : [];
      if (role.is !== 'text' || !details.some(mayBeSigned)) return role;
      const isKept = options.keepThinking && field === 'details' && isSigned(at.parent!);
      return isKept ? OPAQUE : { ...role, isSigned: true };
    };
  const toolInput = (at: JsonNode, options: ReadOptions): Role => {
    const call = elementOf(at, 'tool_calls');
    const target = inChoice(at, `tool_calls.${indexIn(call, 'index', call?.position)}`, 'tool');
    const role = roleOf({ ...target, tool: at.parent?.get('name') }, 'input', options);
    const hasIndex = call?.get('index')?.type === 'number' || call?.position !== 0;
    return role.is === 'text' && !hasIndex && !options.whole ? { ...role, mayContinue: true } : role;
  };
  const offset =
    (edge: 'start' | 'end') =>
    (at: JsonNode): Role => ({ is: 'offset', edge, ...inChoice(at, 'content', 'answer') });
  return {
    ...each('content content[].text', text('content', 'answer')),
    refusal: text('refusal', 'answer'),
    'audio.transcript': text('transcript', 'answer'),
    'audio.data': { is: 'audio' },
    // An audio stream may have no finish_reason.
    'audio.expires_at': (at) =>
      at.parent?.get('transcript')
        ? undefined
        : { is: 'end', channel: `${choiceOf(at)}.transcript`, how: 'soft' },
    reasoning: reasoning('reasoning'),
    ...each('reasoning_content reasoning_content.text', reasoning('reasoning_content')),
    ...each('reasoning_content.signature reasoning_content.redactedContent', OPAQUE),
    reasoning_text: text('reasoning', 'reasoning', 'reasoning_text'),
    ...each('reasoning_details[].text reasoning_details[].summary', reasoning('details')),
    ...each('content[].thinking content[].thinking[].text', text('reasoning', 'reasoning', 'thinking')),
    ...each('tool_calls[].function.arguments tool_calls[].custom.input', toolInput),
    // A call's first piece may have no arguments.
    ...each('tool_calls[].function tool_calls[].custom', (at, options) =>
      at.get('arguments') || at.get('input')
        ? undefined
        : ({ ...toolInput(at.get('name') ?? at, options), is: 'call' } as Role),
    ),
    'function_call.arguments': (at, options) =>
      roleOf({ ...inChoice(at, 'function_call', 'tool'), tool: at.parent?.get('name') }, 'input', options),
    ...each('annotations executed_tools images', WHOLE),
    'annotations[].url_citation.start_index': offset('start'),
    'annotations[].url_citation.end_index': offset('end'),
    ...each(
      'role audio.id tool_calls[].id tool_calls[].type content[].type content[].signature content[].thinking[].type',
      OPAQUE,
    ),
    ...under('reasoning_details[]', each('type id format signature data', OPAQUE)),
    'tool_calls[].extra_content.google.thought_signature': OPAQUE,
  };
}

export const asDelta = (target: Target, field: string): Role => ({ is: 'text', field, ...target });
