import { BESIDE, type JsonNode } from '../json/node.js';
import { tokenPaths } from './choices.js';
import { sse } from './codecs/codec.js';
import {
  asObject,
  compilePaths,
  DONE,
  END_ALL,
  each,
  elementOf,
  type Format,
  indexIn,
  type JsonObject,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  type OutFrame,
  type Paths,
  type Received,
  type Role,
  type Roles,
  rootOf,
  routingId,
  type Target,
  type TextKind,
  under,
  WHOLE,
} from './table.js';

/** By the middle of an event's type: the item's field that it streams, and the kind of that text. */
const STREAMS = new Map<string, [field: string, kind: TextKind]>([
  ['output_text', ['content', 'answer']],
  ['refusal', ['content', 'answer']],
  ['reasoning_text', ['content', 'reasoning']],
  ['reasoning', ['content', 'reasoning']],
  ['reasoning_summary_text', ['summary', 'reasoning']],
  ['reasoning_summary_part', ['summary', 'reasoning']],
  ['content_part', ['content', 'answer']],
  ['function_call_arguments', ['arguments', 'tool']],
  ['mcp_call_arguments', ['arguments', 'tool']],
  ['custom_tool_call_input', ['input', 'tool']],
  ['code_interpreter_call_code', ['code', 'tool']],
  ['shell_call_command', ['command', 'tool']],
  ['shell_call_output_content', ['output', 'tool']],
  ['apply_patch_call_operation_diff', ['diff', 'tool']],
]);
/** Fields that are lists, and the event's field that says which element. */
const INDEXES: Record<string, string> = {
  content: 'content_index',
  summary: 'summary_index',
  command: 'command_index',
  output: 'command_index',
};
export const TERMINAL = /^response\.(completed|incomplete|failed)$/;

export const typeOf = (at: JsonNode): string => String(rootOf(at).field('type') ?? '');
const stemOf = (at: JsonNode): string =>
  /^response\.([a-z_.]{1,64})\.(?:delta|done|added)$/.exec(typeOf(at))?.[1] ?? '';
/** A body has no `type`. */
const isFinal = (at: JsonNode): boolean => /^$|\.done$/.test(typeOf(at)) || TERMINAL.test(typeOf(at));

function itemOf(at: JsonNode): string {
  let listed = elementOf(at, 'output');
  // A shell's output is a list of that name inside an item.
  if (listed?.parent?.parent?.key !== 'response' && listed?.parent?.parent?.parent !== undefined) {
    listed = elementOf(listed.parent.parent, 'output');
  }
  return `output.${listed?.position ?? indexIn(rootOf(at), 'output_index')}`;
}

/** Only where an event has no `output_index`: some servers give each event of an item another id. */
const itemKeyOf = (at: JsonNode): JsonNode | undefined =>
  rootOf(at).get('output_index') === undefined ? rootOf(at).get('item_id') : undefined;

/** Each channel is its own group: every one has an end of its own. */
const target = (channel: string, kind: TextKind): Target => ({
  channel,
  kind,
  group: channel,
  isResult: channel.split('.')[2] === 'output',
});

/** The channel that an event is about. An event that is new to this table still gets one. */
function eventTarget(at: JsonNode, suffix = ''): Target {
  const stem = stemOf(at).replace(/\.annotation$/, '');
  // With its dot, `audio.transcript` would end with `audio`.
  const [field, kind] = STREAMS.get(stem) ?? [stem.replaceAll('.', '_') || 'other', 'answer'];
  const index = Object.hasOwn(INDEXES, field) ? `.${indexIn(rootOf(at), INDEXES[field]!)}` : '';
  return { ...target(`${itemOf(at)}.${field}${index}${suffix}`, kind), key: itemKeyOf(at) };
}

const copy = (at: JsonNode, to: Target): Role => ({
  is: 'copy',
  final: isFinal(at),
  mayBeMoved:
    TERMINAL.test(typeOf(at)) || (typeOf(at) !== '' && rootOf(at).get('output_index') === undefined),
  ...to,
});

function citationPaths(targetOf: (at: JsonNode) => Target): Paths {
  return {
    ...each('start_index index', (at) => ({ is: 'offset', edge: 'start', ...targetOf(at) })),
    end_index: (at) => ({ is: 'offset', edge: 'end', ...targetOf(at) }),
    ...each('type file_id container_id', OPAQUE),
  };
}

function partPaths(targetOf: (at: JsonNode) => Target): Paths {
  return {
    ...each('text refusal', (at) => copy(at, targetOf(at))),
    logprobs: (at) => [{ is: 'tokens', group: targetOf(at).group, blank: '[]' }, OPAQUE_VALUE],
    ...under('annotations[]', citationPaths(targetOf)),
  };
}

function inItem(field: string, kind: TextKind, list?: string, suffix = ''): (at: JsonNode) => Target {
  return (at) => {
    const index = list === undefined ? '' : `.${elementOf(at, list)?.position}`;
    const isReasoning = field === 'content' && elementOf(at, field)?.field('type') === 'reasoning_text';
    return target(`${itemOf(at)}.${field}${index}${suffix}`, isReasoning ? 'reasoning' : kind);
  };
}

/** The name of the provider's own tool that an item calls. */
function builtInOf(item: JsonNode): string | undefined {
  const name = /^(?:[a-z_]{1,40}(?=_call$)|program$)/.exec(String(item.field('type')))?.[0];
  return /^(function|custom_tool|mcp)$/.test(name ?? '') ? undefined : name;
}

function itemRoles(at: JsonNode): Roles {
  const tool = at.get('name');
  const builtIn = builtInOf(at);
  const isCall = tool !== undefined || builtIn !== undefined;
  return isCall ? [WHOLE, { is: 'call', ...target(itemOf(at), 'tool'), tool, builtIn }] : WHOLE;
}

/** Members of a call whose own members are read one by one, since some of those stream or are results. */
const INPUT_GROUP = /^(?:action|operation)$/;
const STREAMED_INPUT = /^(?:arguments|input|code|diff|commands)$/;
/** What the tool gave back, and what the provider says of the call. */
const NOT_INPUT =
  /result|output|response|error|sources|logs|safety_checks|(?:^|_)id$|^(?:type|status|name|caller|created_by|execution|environment|fingerprint)$/;
/** A channel's name is reported, so it has no other key. */
const NAMED_INPUT = /^(?:actions|arguments|command|env|keys|path|pattern|queries|query|text|url)$/;

const isGroup = ({ key, type }: JsonNode): boolean => type === 'object' && INPUT_GROUP.test(key ?? '');
const isInput = ({ key, type }: JsonNode): boolean => type !== 'literal' && !NOT_INPUT.test(key!);
const isStreamed = ({ key, type }: JsonNode): boolean => type !== 'object' && STREAMED_INPUT.test(key!);

function firstMembers({ first }: JsonNode): JsonNode[] {
  const members: JsonNode[] = [];
  for (let at = first; at !== undefined && members.length < BESIDE.members; at = at.next) members.push(at);
  return members;
}

function isItem({ key, parent }: JsonNode): boolean {
  if (key === 'item') return parent!.parent === undefined;
  const response = parent?.key === 'output' ? parent.parent : undefined;
  return response !== undefined && (response.parent === undefined || response.key === 'response');
}

/** All of a call to the provider's own tool is input, but for `NOT_INPUT`. So a new tool or action is covered. */
function inputRole(at: JsonNode): Role | undefined {
  if (at.key === undefined) return undefined;
  const item = isGroup(at.parent!) ? at.parent!.parent! : at.parent!;
  const builtIn = isItem(item) && isInput(at) ? builtInOf(item) : undefined;
  if (builtIn === undefined) return undefined;
  // Each member asks, so only the first few are looked at.
  const inputs = firstMembers(item)
    .flatMap((each) => (isGroup(each) ? firstMembers(each) : each))
    .filter(isInput);
  // One value stands for the call in `stats.passedCalls`, in one of the item's copies.
  const isFirst = /^$|^response\.output_item\.done$/.test(typeOf(at)) && inputs[0]?.start === at.start;
  return {
    is: 'json',
    ...target(`${itemOf(at)}.${NAMED_INPUT.test(at.key) ? at.key : 'other'}_input`, 'tool'),
    builtIn,
    tool: item.get('name'),
    label: at.key,
    isInput: true,
    hasLaterCopies: true,
    isLaterCopy: !isFirst || inputs.some(isStreamed),
  };
}

const itemPaths: Paths = {
  '': itemRoles,
  ...each('id call_id container_id type status role encrypted_content signature content[].type', OPAQUE),
  ...under('content[]', partPaths(inItem('content', 'answer', 'content'))),
  'summary[].text': (at) => copy(at, inItem('summary', 'reasoning', 'summary')(at)),
  ...each(
    'arguments input code operation.diff',
    (at) =>
      (isStreamed(at) ? undefined : inputRole(at)) ??
      copy(at, { ...inItem(at.key!, 'tool')(at), tool: at.parent?.get('name') }),
  ),
  ...each('fingerprint approval_request_id caller.caller_id pending_safety_checks[].id', OPAQUE),
  'action.commands[]': (at) => copy(at, inItem('command', 'tool', 'commands')(at)),
  ...each('output[].stdout output[].stderr', (at) =>
    copy(at, inItem('output', 'tool', 'output', `.${at.key}`)(at)),
  ),
  result: (at) => (at.parent?.field('type') === 'image_generation_call' ? OPAQUE : undefined),
};

const responsePaths: Paths = {
  ...each('id object model status previous_response_id conversation.id', OPAQUE),
  output_text: { is: 'loose copy' },
  ...under('output[]', itemPaths),
};

function eventRoles(root: JsonNode): Roles {
  const type = typeOf(root);
  if (TERMINAL.test(type)) return [END_ALL, note(DONE)];
  if (type === 'response.created') return note('response', 'last');
  const stem = stemOf(root);
  if (stem === '' || type.endsWith('.delta')) return undefined;
  const isDone = type.endsWith('.done');
  if (stem === 'output_item') {
    const seen = note(`item.${itemOf(root)}`, 'last');
    return isDone ? [seen, { is: 'end', channel: itemOf(root) }] : seen;
  }
  const { channel, kind, key } = eventTarget(root);
  if (isDone) return { is: 'end', channel, key, how: kind === 'answer' ? 'part' : 'hard' };
  return stem.endsWith('_part') ? note(`part.${channel}`, 'last') : undefined;
}

/** An item as the client has it so far. */
function receivedItem(received: Received, name: string): JsonObject {
  const event = received.frame(`item.${name}`);
  const item = asObject(event.item);
  if (event.type === 'response.output_item.done') return item;
  for (const list of ['content', 'summary']) {
    const parts = received.names(`part.${name}.${list}.`).map((index) => {
      const part = asObject(received.frame(`part.${name}.${list}.${index}`).part);
      return {
        ...part,
        [part.type === 'refusal' ? 'refusal' : 'text']: received.text(`${name}.${list}.${index}`),
      };
    });
    if (parts.length > 0) item[list] = parts;
  }
  for (const field of ['arguments', 'input', 'code']) {
    if (typeof item[field] === 'string') item[field] = received.text(`${name}.${field}`);
  }
  return { ...item, status: 'incomplete' };
}

/** The last event replaces what a client has put together, so it must hold all of that. */
function ending(received: Received, before: JsonObject[], status: string, details: JsonObject): OutFrame[] {
  const unsent = received.unsent();
  const id = asObject(unsent.response).id ?? '';
  const first = { id, object: 'response', output: [], ...asObject(received.frame('response').response) };
  const output = received.names('item.').map((name) => receivedItem(received, name));
  const events: JsonObject[] = [
    ...(received.has('response')
      ? []
      : [{ type: 'response.created', response: { ...first, status: 'in_progress' } }]),
    ...before,
    { type: `response.${status}`, response: { ...first, status, output, ...details } },
  ];
  const { stream_id } = received.has('response') ? received.frame('response') : unsent;
  const next = Math.max(received.frameCount, Number(unsent.sequence_number) || 0);
  return events.map((event, i) => ({
    lines: [`event: ${event.type}`],
    data: { ...event, sequence_number: next + i, stream_id },
  }));
}

export const openaiResponses: Format<'openai-responses'> = {
  name: 'openai-responses',
  codecs: [sse],
  // A response repeats the request's instructions and tools.
  otherwise: (at) =>
    at.parent?.key === 'response' || (at.parent === rootOf(at) && typeOf(at) === '')
      ? { is: 'whole', isRequest: true }
      : inputRole(at),
  offsetUnit: 'codePoints',
  hasCopies: true,
  // OpenRouter ends its reasoning only after the answer.
  isOneChoice: true,
  endingsRepeatText: true,
  paths: compilePaths(() => ({
    ...responsePaths,
    ...under('response', responsePaths),
    ...under('item', itemPaths),
    ...under('part', { ...partPaths(eventTarget), type: OPAQUE }),
    ...under('annotation', { ...citationPaths(eventTarget), '': WHOLE }),
    '': eventRoles,
    ...each('item_id obfuscation partial_image_b64', OPAQUE),
    stream_id: routingId,
    type: (at) => (/^response\.[a-z_.]+$/.test(String(at.consult())) ? OPAQUE : undefined),
    delta: (at) =>
      /^(output_)?audio$/.test(stemOf(at)) ? { is: 'audio' } : { is: 'text', ...eventTarget(at) },
    ...each('delta.stdout delta.stderr', (at) => ({ is: 'text', ...eventTarget(at, `.${at.key}`) })),
    ...each('text refusal transcript arguments input code command diff', (at) =>
      stemOf(at) === '' ? undefined : copy(at, eventTarget(at)),
    ),
    ...each('output[].stdout output[].stderr', (at) =>
      copy(
        at,
        target(
          `output.${indexIn(rootOf(at), 'output_index')}.output.${at.parent!.position}.${at.key}`,
          'tool',
        ),
      ),
    ),
    logprobs: (at) => {
      const tokens: Role = { is: 'tokens', group: eventTarget(at).group, blank: '[]' };
      return isFinal(at) ? [tokens, OPAQUE_VALUE] : tokens;
    },
    ...under(
      'logprobs[]',
      tokenPaths((at) => eventTarget(at).group),
    ),
  })),
  detects: (root) => typeOf(root).startsWith('response.') || root.field('object') === 'response',
  block: (received) =>
    ending(received, [], 'incomplete', { incomplete_details: { reason: 'content_filter' } }),
  fail: (received, { code, message }) => {
    // The event is documented flat and sent nested, and clients read one or the other.
    const error = { type: 'server_error', code, message, param: null };
    return ending(received, [{ ...error, type: 'error', error }], 'failed', {
      error: { code: 'server_error', message },
    });
  },
};
