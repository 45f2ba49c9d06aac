// Gemini's Live API. A response has no id: it lasts until the model has generated all, is interrupted or waits for a tool.

import type { JsonNode } from '../../json/node.js';
import { wholeMessages } from '../codecs/codec.js';
import { contentPaths, groundingPaths, inCandidate, partPaths } from '../gemini.js';
import { hasPrivateSource } from '../private-sources.js';
import {
  FILE,
  GOOGLE_LABELS,
  hasAny,
  historyOf,
  messageTurn,
  never,
  RESULT,
  type RequestPaths,
  type RequestRule,
  SETTINGS,
  SYSTEM_TURN,
  stringOf,
  TOOLS,
  USER_TURN,
} from '../request.js';
import {
  compilePaths,
  DONE,
  END_ALL,
  each,
  type Format,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  type OutFrame,
  type Role,
  type Target,
  under,
  WHOLE,
} from '../table.js';
import { NOTICE } from './notice.js';
import { pieceAt } from './pieces.js';
import { hasOnly, type Protocol, type Router, SPEECH_PAUSE_MS } from './protocol.js';

const TURN = 'turn';
const HEARD = 'heard';
const HEARD_CONTENT = 'inputTranscription interimInputTranscription';
/** The transcript lags, so it may go on after a call. If it does not, the model is waiting for the result. */
const AFTER_CALL_MS = 500;
const IN_VALUE = /[\d@]\S*\s*$/;

/** A client may write any key in snake case. */
const member = (node: JsonNode | undefined, camel: string, snake: string): JsonNode | undefined =>
  node?.get(camel) ?? node?.get(snake);

const says = (root: JsonNode, flag: string): boolean => root.get('serverContent')?.field(flag) === true;

const isLast = (root: JsonNode): boolean =>
  ['generationComplete', 'interrupted', 'turnComplete'].some((flag) => says(root, flag));

/** The user's words have no end of their own, and give way to the answer as reasoning does. */
const heard = (at: JsonNode): Target => inCandidate(at, 'input_transcript', 'reasoning');

const CUT: Role = { is: 'outcome', group: '', outcome: 'cut' };
const NO_FAULT = /UNSPECIFIED$|^NEED_MORE_INPUT$|^null$/;

/** With `interrupted`, a client drops the sound that it has not played yet. */
const ending = (turnCompleteReason: string): OutFrame[] => [
  { data: { serverContent: { interrupted: true } } },
  { data: { serverContent: { turnComplete: true, turnCompleteReason } } },
];

const table: Format = {
  name: 'gemini-live',
  codecs: [wholeMessages],
  offsetUnit: 'bytes',
  isOneChoice: true,
  paths: compilePaths(() => ({
    '': (root) => (isLast(root) ? [END_ALL, note(DONE)] : undefined),
    usageMetadata: OPAQUE_VALUE,
    ...under('serverContent', {
      interrupted: (at) => (at.consult() === true ? CUT : undefined),
      turnCompleteReason: (at) => (NO_FAULT.test(String(at.consult())) ? OPAQUE : [OPAQUE, CUT]),
      'modelTurn.role': OPAQUE,
      ...under('modelTurn.parts[]', partPaths),
      ...under('groundingMetadata', groundingPaths),
      urlContextMetadata: WHOLE,
      'outputTranscription.text': (at) => ({ is: 'text', ...inCandidate(at, 'transcript', 'answer') }),
      'inputTranscription.text': (at) => ({ is: 'text', settlesWhenIdle: true, ...heard(at) }),
      'inputTranscription.finished': (at) =>
        at.consult() === true ? { is: 'end', channel: heard(at).channel, how: 'soft' } : undefined,
    }),
    ...under('toolCall.functionCalls[]', {
      '': (at) => [WHOLE, { is: 'call', ...inCandidate(at, 'args', 'tool'), tool: at.get('name') }],
      id: OPAQUE,
      args: (at) => ({ is: 'json', isInput: true, group: heard(at).group, tool: at.parent?.get('name') }),
    }),
  })),
  detects: () => true,
  block: ({ concern }) => ending(concern === 'safety' ? 'GENERATED_CONTENT_SAFETY' : 'GENERATED_OTHER'),
  fail: () => ending('RESPONSE_REJECTED'),
};

const handleIn = (root: JsonNode): string | undefined =>
  stringOf(root.get('sessionResumptionUpdate')?.get('newHandle'));

function openRouter(): Router {
  // `turnComplete` comes only once the sound has had the time to play.
  let awaitsTurnComplete = false;
  /** The user has spoken during the model's turn, or has stopped in what may be a value. */
  let mayGoOn = false;
  return (root, isOpen) => {
    if (root.type !== 'object') return undefined;
    const content = root.get('serverContent');
    const hasCall = hasAny(root, 'toolCall');
    const isModels = hasCall || hasAny(content, 'modelTurn outputTranscription');
    if (!isModels && !isLast(root) && hasAny(content, HEARD_CONTENT)) {
      const words = content!.get('inputTranscription');
      if (words) mayGoOn = isOpen(TURN) || IN_VALUE.test(stringOf(words.get('text'))?.slice(-64) ?? '');
      // The user's words do not keep to the model's turns, so they are a stream of their own.
      return { is: 'aside', key: HEARD, table, pauseMs: SPEECH_PAUSE_MS };
    }
    const isOfTurn = isModels || hasAny(content, HEARD_CONTENT) || (content && isOpen(TURN));
    const mayEnd = hasCall || isLast(root);
    const trails = awaitsTurnComplete && mayEnd;
    if (isOfTurn || trails) awaitsTurnComplete = mayEnd && !says(root, 'turnComplete');
    if (!isOfTurn) return { ...NOTICE, trails, name: handleIn(root) };
    // A client files the user's words with the turn, so they must not come after its end.
    const isOver = isLast(root) && !says(root, 'interrupted');
    const how = !isOver ? 'short' : mayGoOn ? 'long' : 'last';
    return {
      is: 'response',
      key: TURN,
      table,
      isLast: isLast(root),
      lastUnlessMs: hasCall ? AFTER_CALL_MS : undefined,
      silences: isModels || isOver ? { key: HEARD, how } : undefined,
    };
  };
}

const settingPaths: RequestPaths = {
  '': SETTINGS,
  ...under('systemInstruction', { ...contentPaths, '': SYSTEM_TURN }),
  tools: TOOLS,
  labels: GOOGLE_LABELS,
  ...never('model sessionResumption safetySettings'),
};

const isRecording = (blob: JsonNode): boolean =>
  blob.type === 'array'
    ? blob.children.every(isRecording)
    : hasOnly(blob, 'data mimeType mime_type') &&
      /^(?:audio|video|image)\//.test(stringOf(member(blob, 'mimeType', 'mime_type')) ?? '');

const inputOf = (root: JsonNode): JsonNode | undefined => member(root, 'realtimeInput', 'realtime_input');
const contentOf = (root: JsonNode): JsonNode | undefined => member(root, 'clientContent', 'client_content');
const onlyOne = (list: JsonNode | undefined): JsonNode | undefined =>
  list?.first?.next ? undefined : list?.first;

export const geminiLiveProtocol: Protocol = {
  route: /[./]BidiGenerateContent\w*$/,
  detects: (root) => hasAny(root.get('setup'), 'model') || hasAny(root, 'setupComplete serverContent'),
  openRouter,
  request: {
    takesSnakeCase: true,
    hasPrivateSource,
    paths: compilePaths<RequestRule>(() => ({
      ...under('setup', settingPaths),
      ...under('contextUpdate', settingPaths),
      ...under('clientContent.turns[]', { ...contentPaths, '': messageTurn }),
      'realtimeInput.text': USER_TURN,
      ...under('realtimeInput', each<RequestRule>('audio.data video.data mediaChunks[].data', FILE)),
      ...under('toolResponse.functionResponses[]', {
        '': { is: 'turn', by: 'tool' },
        response: RESULT,
        ...each<RequestRule>('parts[].inlineData.data parts[].fileData.fileUri', FILE),
        ...never('id name'),
      }),
    })),
  },
  history: (root) => {
    const resumed = member(root.get('setup'), 'sessionResumption', 'session_resumption');
    return historyOf({ earlier: [stringOf(resumed?.get('handle'))], nameIn: handleIn });
  },
  isMedia: (root) =>
    hasOnly(root, 'realtimeInput realtime_input') &&
    root.size > 0 &&
    root.children.every(({ size, children }) => size > 0 && children.every(isRecording)),
  pieceIn: (root) =>
    pieceAt(inputOf(root)?.get('text')) ??
    pieceAt(onlyOne(onlyOne(contentOf(root)?.get('turns'))?.get('parts'))?.get('text'), true),
  endsText: (root) =>
    hasAny(inputOf(root), 'activityEnd activity_end') ||
    member(contentOf(root), 'turnComplete', 'turn_complete')?.raw === 'true',
  callsIn: (root) =>
    (root.get('toolCall')?.get('functionCalls')?.children ?? []).map((call) => ({
      id: call.get('id'),
      name: call.get('name'),
      input: call.get('args'),
    })),
};
