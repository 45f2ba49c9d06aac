// The obvious way to spell how a tool may echo a value, which native/vault/echoes.cc must agree with.

import { percentEncoded, unicodeEscape } from '../../src/core/escapes.js';

const GROUPED_NUMBER = /^\+?(?:[ ().-]*\d){9,}$/;
const HTML_ESCAPES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

/** The value itself is the first. */
export const echoesOf = (value: string): Set<string> =>
  new Set([
    value,
    encodeURIComponent(value.replace(/\p{Surrogate}/gu, '\ufffd')),
    percentEncoded(value),
    value.replace(/[&<>"]/g, (mark) => HTML_ESCAPES[mark]),
    value.replace(/[\x80-\uffff]/g, unicodeEscape),
    value.replace(/[&<>]/g, unicodeEscape),
    GROUPED_NUMBER.test(value) ? value.replace(/\D/g, '') : value,
  ]);
