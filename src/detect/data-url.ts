import type { NativeGuard } from '../native.js';

const SLASH = '(?:\\\\?/|%2f)';
const APPLICATION =
  'pdf|octet-stream|wasm|msword|ogg|(?:x-)?(?:g?zip|tar|protobuf|font)[\\w-]*|vnd\\.[\\w.-]+';
const BINARY_TYPE = `(?:image|audio|video|font|model)${SLASH}[\\w.+-]+|application${SLASH}(?:${APPLICATION})`;
const PREFIX = `(?i:data(?::|%3a)(?:${BINARY_TYPE})(?:; ?[\\w-]+=[\\w.%+-]+)*(?:;|%3b)base64(?:, ?|%2c))`;
/** With the escapes that URLs, JSON and HTML give to `+` and `/`. */
const BASE64 = '[0-9A-Za-z+/]|\\\\[+/]|%2[BbFf]|&#(?:4[37]|x2[BbFf]);';

/**
 * Every pattern's guard against the bytes of a picture or a font, which look like a key now and
 * then. A file starts with its format's signature, so a value straight after the comma is found.
 */
export const NOT_IN_BINARY_DATA: NativeGuard = {
  regex: `${PREFIX}(?:${BASE64})+`,
  ignoreCase: false,
  mustMatch: false,
};
