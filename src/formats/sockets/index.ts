import type { JsonNode } from '../../json/node.js';
import { geminiLiveProtocol } from './gemini-live.js';
import type { Protocol } from './protocol.js';
import { realtimeProtocol } from './realtime.js';
import { responsesProtocol } from './responses.js';

const PROTOCOLS: readonly Protocol[] = [responsesProtocol, realtimeProtocol, geminiLiveProtocol];

export const protocolOfRoute = (path: string): Protocol | undefined =>
  PROTOCOLS.find(({ route }) => route.test(path));

/** A gateway may have paths of its own. */
export const protocolOfMessage = (root: JsonNode): Protocol | undefined =>
  PROTOCOLS.find((protocol) => protocol.detects(root));
