// Takes the encoding of its source off a value, and puts on that of a URL.

import { percentEncoded } from '../../core/escapes.js';
import { escapeJson, MAY_BE_ESCAPED } from '../../core/offsets.js';
import { decodeJsonString } from '../../detect/operators.js';
import { addon } from '../../native.js';
import { bareLines } from './lines.js';
import { type UrlPart, urlPartAt } from './surroundings.js';

/** Any character may be a part of these, so only their place can show them to be encoded. */
const FREE_FORM = /PASS|SECRET|KEY|TOKEN|CREDENTIAL|AUTH|USER|CONNECTION/;
/** A value with none of this is its own decoded form, whatever stands before it. */
export const MAY_BE_ENCODED = /[%&\\<\p{Cc}]|.\+/su;
/** Most values: nothing in one is encoded or needs an escape in JSON, and it has no `restoredForms`. */
export const HAS_ONE_FORM = /^(?:[\w.@-]*|[\w ().-]*|\+[\w.-]*)$/;
/** A path keeps these, and a query does not. */
const KEPT_IN_PATH = /[@+:=,]/;
const PERCENT = /(?:%(?:25)?[\da-f]{2})+/gi;
const REFERENCE = /&#?\w{1,32};/g;
const JSON_ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/nrt])/g;
const PRINTED = /\\x[\da-f]{2}|\\[!-/:-@[-`{-~]|\p{Cc}\[[\d;]*[mK]/giu;
const IN_MARKUP = /<[a-z][^<>]*(?:>[^<>\n]*|=["'][^"'<>]*)$/i;
const HOST = /^(?:[\w.-]+(?::\d+)?(?:\/.*)?|[\da-f:]+)$/i;

export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const seen = (markup: string): string => addon.fold(markup);

function decodeSecret(name: string, value: string, before: string, part: UrlPart | undefined): string {
  const isInUrl = part !== undefined && part !== 'host';
  const text = IN_MARKUP.test(before) ? value.replace(REFERENCE, seen) : value;
  if (isInUrl) return percentDecoded(text);
  return /PASS|SECRET|USER/.test(name) ? text : text.replace(/\\(?=[_-])/g, '');
}

/** `isEscaped`: the value stands in a JSON string, and still has its escapes. */
export function decodedValue(name: string, written: string, before: string, isEscaped: boolean): string {
  if (!MAY_BE_ENCODED.test(written)) return written;
  let value = isEscaped ? decodeJsonString(written) : written;
  if (name === 'PRIVATE_KEY') {
    value = bareLines(value, before).replace(/(?:\\+r)?\\+n\n?|<br ?\/?>\n?|`n/g, '\n');
    return value.replace(/\\+\//g, '/').replace(REFERENCE, seen).replace(PERCENT, percentDecoded);
  }
  const part = urlPartAt(before);
  if (FREE_FORM.test(name)) return decodeSecret(name, value, before, part);
  value = bareLines(value, before).replace(JSON_ESCAPE, decodeJsonString);
  value = value.replace(REFERENCE, seen).replace(PRINTED, seen);
  // A URL keeps its own encoding, and an address may have a percent sign.
  if (part === undefined && /@|:\/\//.test(value)) return value;
  if (part === 'query' && !/EMAIL|URL/.test(name)) value = value.replace(/(?<=.)\+/g, ' ');
  return name === 'URL'
    ? percentDecoded(value)
    : value.replace(PERCENT, (run) => percentDecoded(percentDecoded(run)));
}

const inPath = (value: string): string =>
  percentEncoded(value).replace(/%(?:40|2B|3A|3D|2C)/g, percentDecoded);

export function encodedFor(part: UrlPart, value: string): string {
  if (part === 'host' || (part === 'user' && HOST.test(value))) return value;
  return part === 'path' ? inPath(value) : percentEncoded(value);
}

/** What restoring may write of a decoded value, beyond its echoes. Each must be masked when it comes back. */
export function restoredForms(value: string): string[] {
  if (/^[\w.@+-]*$/.test(value)) return [];
  if (!MAY_BE_ESCAPED.test(value)) return KEPT_IN_PATH.test(value) ? [inPath(value)] : [];
  const once = escapeJson(value);
  const twice = escapeJson(once);
  return [inPath(value), once, twice, escapeJson(twice)];
}
