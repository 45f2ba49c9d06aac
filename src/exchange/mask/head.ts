// Masks personal values in a request's headers and query. Secrets there are meant for the provider.

import { unescape as decodePercents } from 'node:querystring';
import { isMeasure, isOpaque } from '../../json/fields.js';
import type { Recall } from '../../vault/memory/recall.js';
import type { Vault } from '../../vault/vault.js';
import type { HeaderMap, RequestHead } from '../http.js';

/** Only what has changed. */
export interface MaskedHead {
  headers: HeaderMap;
  query: string | undefined;
}

type Mask = ReturnType<Vault['personalMasker']>;

/** It logs in, or names a request, a trace or a version. A personal value inside it would be there by chance. */
const OPAQUE_NAME =
  /(?:^|[-_])(?:auth|authorization|cookie|token|(?:api|subscription|access|idempotency)[-_]?key|secret|password|credential|signature|nonce|b3|trace\w*|(?:request|correlation|invocation|span|session|event)[-_]?id|version|beta)$|^(?:key|x-auth-(?:email|key))$/i;
/** HTTP, proxies and SDKs read these. MCP's repeat the body, and are masked like it. */
const PROTOCOL_HEADER =
  /^(?:host|origin|via|forwarded|x-forwarded-(?:for|host|proto|port|server)|user-agent|date|range|expect|connection|upgrade|te|digest|openai-(?:organization|project)|x-goog-(?:user-project|api-client))$|^(?:accept|content-(?:type|length|encoding|md5|digest)|transfer-|if-|sec-|mcp-|x-amz-(?!meta-)|amz-sdk-|x-stainless-|x-b3-|x-datadog-|x-cloud-trace-)|-(?:ip|trace-id|digest)$/;
/** The URL was signed by someone else, and is void once any of its query changes. */
const SIGNED_QUERY = /(?:^|&)(?:x-(?:amz|goog|oss)-signature|signature|sig)=/i;
/** A limit or a page, which may equal a short value of the body. */
const SMALL_NUMBER = /^\d{0,6}$/;

const staysAsItIs = (name: string, value: string): boolean =>
  OPAQUE_NAME.test(name) ||
  SMALL_NUMBER.test(value) ||
  isOpaque(name, value) ||
  (isMeasure(name) && /^[\d.]+$/.test(value));

function maskQuery(query: string, mask: Mask): string {
  const decoded = (written: string): string => decodePercents(written.replaceAll('+', ' '));
  const masked = (written: string, name: string): string => {
    // Clients often leave the plus of an address or a phone number as it is.
    const text =
      /@|%40|^\+\d/.test(written) && !/\+.*\+/.test(written) ? decodePercents(written) : decoded(written);
    const result = staysAsItIs(name, text) ? text : mask(text, name, `query.${name}`);
    return result === text ? written : encodeURIComponent(result);
  };
  const maskPair = (pair: string): string => {
    const [name = '', ...value] = pair.split('=');
    const rest = value.length === 0 ? '' : `=${masked(value.join('='), decoded(name))}`;
    // A plain word is the provider's own name for something.
    return (/^[A-Za-z_-]*$/.test(name) ? name : masked(name, '')) + rest;
  };
  return query.split('&').map(maskPair).join('&');
}

/** Call once the body is masked, so that the values which it gave away are known. */
export function maskHead(
  { headers = {}, query }: RequestHead,
  vault: Vault,
  recall: Recall | undefined,
): MaskedHead {
  let masker: Mask | undefined;
  const mask: Mask = (...given) => {
    masker ??= vault.personalMasker(recall);
    return masker(...given);
  };
  const changed: HeaderMap = {};
  for (const [name, given] of Object.entries(headers)) {
    if (given === undefined || PROTOCOL_HEADER.test(name)) continue;
    const values = [given].flat().map(String);
    const masked = values.map((value) =>
      staysAsItIs(name, value) ? value : mask(value, name, `headers.${name}`),
    );
    if (masked.some((value, at) => value !== values[at]))
      changed[name] = Array.isArray(given) ? masked : masked[0];
  }
  const maskedQuery = query && !SIGNED_QUERY.test(query) ? maskQuery(query, mask) : query;
  return { headers: changed, query: maskedQuery === query ? undefined : maskedQuery };
}
