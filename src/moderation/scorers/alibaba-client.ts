import { createHash } from 'node:crypto';
import { requireOptional } from '../../core/optional.js';
import type { Fault, ServiceFailure } from '../../services/failure.js';
import { malformedReply, post, type Reply, statusFailure, wellFormed } from '../../services/http.js';
import { ScorerFailure, scorerCalled } from '../scoring/failure.js';
import type { Judgement } from '../scoring/scorer.js';
import { field, readBasicData, readPlusData } from './alibaba-replies.js';

export const OPERATIONS = ['TextModerationPlus', 'TextModeration'] as const;

export interface AlibabaConnection {
  name: string;
  url: URL;
  accessKeyId: string;
  accessKeySecret: string;
  securityToken: string | undefined;
  operation: (typeof OPERATIONS)[number];
  service: string;
}

/** A fragment that the service turned away before it joined it to the session. */
export class Refusal extends ScorerFailure {}

export type SendFragment = (content: string, sessionId: string | undefined) => Promise<Judgement>;

/**
 * The part of the optional SDK that is used here, so that neither build nor users need its types. It only encodes and
 * signs: its own client takes options for a proxy, but ignores them.
 */
interface Sdk {
  OpenApiUtil: {
    toForm(fields: object): string;
    getTimestamp(): string;
    getNonce(): string;
    getAuthorization(
      request: object,
      algorithm: string,
      bodyHash: string,
      id: string,
      secret: string,
    ): string;
  };
}

/** A fragment is not cancelled, so this is what closes the socket of a call that the batcher gave up on. */
const SOCKET_TIMEOUT_MS = 30_000;

/** The quota is counted by the second. */
const QUOTA_PAUSE_MS = 1000;

const CODES: ReadonlyMap<number, readonly [string, Fault]> = new Map([
  [400, ['BAD_REQUEST', 'request']],
  [407, ['NOT_SUPPORT', 'request']],
  [408, ['PERMISSION_DENY', 'setup']],
  [500, ['GENERAL_ERROR', 'busy']],
  [581, ['TIMEOUT', 'busy']],
]);

const loadSdk = (): Sdk => requireOptional('@alicloud/openapi-core', 'The Alibaba Cloud scorer');

function codeFailure(name: string, code: number): ServiceFailure {
  if (code === 588) return new Refusal(name, 'got code 588 EXCEED_QUOTA', 'busy', QUOTA_PAUSE_MS);
  const [meaning, fault] = CODES.get(code) ?? ['(unknown)', 'unknown'];
  return new ScorerFailure(name, `got code ${code} ${meaning}`, fault);
}

/** The gateway's codes are free text from outside, so they are classed and not quoted. */
function gatewayFailure(name: string, { status, json }: Reply): ServiceFailure {
  const code = field(json, 'Code') ?? field(json, 'code');
  if (String(code).includes('Throttling')) return new Refusal(name, 'was throttled', 'busy', QUOTA_PAUSE_MS);
  if (/Signature|AccessKey|SecurityToken/.test(String(code))) {
    return new ScorerFailure(name, `got HTTP ${status}: check its key`, 'setup');
  }
  return statusFailure(scorerCalled(name), status);
}

function signedHeaders(
  sdk: Sdk['OpenApiUtil'],
  connection: AlibabaConnection,
  body: string,
): Record<string, string> {
  const { url, operation, securityToken } = connection;
  const [id, secret] = [connection.accessKeyId.trim(), connection.accessKeySecret.trim()];
  const bodyHash = createHash('sha256').update(body).digest('hex');
  const headers = {
    host: url.host,
    accept: 'application/json',
    'content-type': 'application/x-www-form-urlencoded',
    'x-acs-version': '2022-03-02',
    'x-acs-action': operation,
    'x-acs-date': sdk.getTimestamp(),
    'x-acs-signature-nonce': sdk.getNonce(),
    'x-acs-content-sha256': bodyHash,
    ...(securityToken && { 'x-acs-accesskey-id': id, 'x-acs-security-token': securityToken.trim() }),
  };
  const request = { method: 'POST', pathname: url.pathname, query: {}, headers };
  return {
    ...headers,
    authorization: sdk.getAuthorization(request, 'ACS3-HMAC-SHA256', bodyHash, id, secret),
  };
}

export function connect(connection: AlibabaConnection): SendFragment {
  const { name, url, operation, service } = connection;
  const { OpenApiUtil: sdk } = loadSdk();
  const readData = operation === 'TextModerationPlus' ? readPlusData : readBasicData;

  return async (content, sessionId) => {
    const parameters = JSON.stringify({ content: wellFormed(content), sessionId });
    const body = sdk.toForm({ Service: service, ServiceParameters: parameters });
    const headers = signedHeaders(sdk, connection, body);
    const reply = await post(scorerCalled(name), url, {
      headers,
      body,
      signal: AbortSignal.timeout(SOCKET_TIMEOUT_MS),
    });
    if (reply.status !== 200) throw gatewayFailure(name, reply);
    // A failing code arrives inside HTTP 200.
    const code = String(field(reply.json, 'Code'));
    if (!/^\d{3}$/.test(code)) throw malformedReply(scorerCalled(name));
    if (code !== '200') throw codeFailure(name, Number(code));
    const judgement = readData(field(reply.json, 'Data'));
    if (!judgement) throw malformedReply(scorerCalled(name));
    return judgement;
  };
}
