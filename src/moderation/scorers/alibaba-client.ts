import { requireOptional } from '../../core/optional.js';
import type { Fault, ServiceFailure } from '../../services/failure.js';
import { malformedReply, networkFailure, statusFailure, wellFormed } from '../../services/http.js';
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

/** The part of the optional SDK that is used here, so that neither build nor users need its types. */
interface Sdk {
  default: new (
    config: object,
  ) => { callApi(params: object, request: object, runtime: object): Promise<unknown> };
  $OpenApiUtil: Record<'Config' | 'Params' | 'OpenApiRequest', new (fields: object) => object>;
}

/** The SDK takes no signal, so this is what closes the socket of a call that the batcher gave up on. */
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
function sdkFailure(name: string, thrown: unknown): ServiceFailure {
  if (thrown instanceof SyntaxError) return malformedReply(scorerCalled(name));
  const { statusCode, code } = (thrown ?? {}) as { statusCode?: unknown; code?: unknown };
  if (typeof statusCode !== 'number') return networkFailure(scorerCalled(name), thrown);
  if (String(code).includes('Throttling')) return new Refusal(name, 'was throttled', 'busy', QUOTA_PAUSE_MS);
  if (/Signature|AccessKey|SecurityToken/.test(String(code))) {
    return new ScorerFailure(name, `got HTTP ${statusCode}: check its key`, 'setup');
  }
  return statusFailure(scorerCalled(name), statusCode);
}

export function connect(connection: AlibabaConnection): SendFragment {
  const { name, url, operation, service } = connection;
  const { default: Client, $OpenApiUtil: models } = loadSdk();
  const client = new Client(
    new models.Config({
      accessKeyId: connection.accessKeyId.trim(),
      accessKeySecret: connection.accessKeySecret.trim(),
      securityToken: connection.securityToken?.trim(),
      endpoint: url.host,
      protocol: url.protocol.slice(0, -1),
      connectTimeout: SOCKET_TIMEOUT_MS,
      readTimeout: SOCKET_TIMEOUT_MS,
    }),
  );
  const params = new models.Params({
    action: operation,
    version: '2022-03-02',
    method: 'POST',
    pathname: url.pathname,
    authType: 'AK',
    style: 'RPC',
    reqBodyType: 'formData',
    bodyType: 'string',
  });
  const readData = operation === 'TextModerationPlus' ? readPlusData : readBasicData;

  return async (content, sessionId) => {
    const parameters = JSON.stringify({ content: wellFormed(content), sessionId });
    const request = new models.OpenApiRequest({ body: { Service: service, ServiceParameters: parameters } });
    let reply: unknown;
    try {
      const response = await client.callApi(params, request, {});
      const { statusCode, body } = response as { statusCode: number; body: string };
      if (statusCode !== 200) throw response;
      reply = JSON.parse(body);
    } catch (thrown) {
      throw sdkFailure(name, thrown);
    }
    // A failing code arrives inside HTTP 200, and the SDK lets it through.
    const code = String(field(reply, 'Code'));
    if (!/^\d{3}$/.test(code)) throw malformedReply(scorerCalled(name));
    if (code !== '200') throw codeFailure(name, Number(code));
    const judgement = readData(field(reply, 'Data'));
    if (!judgement) throw malformedReply(scorerCalled(name));
    return judgement;
  };
}
