// What a key such as `passwords` or `apiKey` says of the members below it, whatever they are called. Each is read as
// if the two keys were one name with a suffix. Under such a name, recognizers take only what looks like a value.

import { wordSet } from '../core/word-set.js';
import { isMeasure, lastWord, namesContinuation } from './fields.js';

const ENCLOSING_KEY = /(password|secret|credential|token|api[_ -]?key|jwt|ssn|phone|number)(s?)$/i;
/** Rules out most labels at a glance. */
export const MAY_ENCLOSE = new RegExp(ENCLOSING_KEY.source.replace(/\$$/, '(?:$|\\0)'), 'i');
const KEY_END = 48;

const PASSWORD_KINDS = wordSet('password secret credential');
const NUMBER_KINDS = wordSet('ssn phone number');
/** A member whose key ends so tells of the value, or belongs to its schema or to a package of that name. */
const ABOUT_WORDS =
  wordSet(`id uid uuid guid arn name url uri path file ref version hash type kind at by public publishable prefix
  metadata properties required pattern format example examples enum title description label host hostname domain
  site region address integrity checksum dependencies`);
/** Beside a password, such a member is its account. Among tokens, it may be one. */
const ACCOUNT_WORDS = wordSet('user username login account owner client tenant project');

function read(key: string): { kind: string; singular: string; isPlural: boolean } | undefined {
  const end = key.slice(-KEY_END);
  const [, kind, plural] = ENCLOSING_KEY.exec(end) ?? [];
  const singular = plural ? end.slice(0, -1) : end;
  return kind === undefined || namesContinuation(singular)
    ? undefined
    : { kind: kind.toLowerCase(), singular, isPlural: plural !== '' };
}

/** For a list, since a recognizer knows a secret's name in the singular. */
export function singularOf(key: string): string | undefined {
  const found = read(key);
  return found?.isPlural && !NUMBER_KINDS.has(found.kind) ? found.singular : undefined;
}

/** The names that a member gets from a name around it. `isParent` says that this is the key of its own object. */
export function namesBelow(name: string, key: string, isParent: boolean, isContainer: boolean): string[] {
  const [found, word] = [read(name), lastWord(key)];
  if (found === undefined || ABOUT_WORDS.has(word)) return [];
  const { kind, singular, isPlural } = found;
  // Its other members are settings, such as the issuer.
  if (kind === 'jwt') return isParent && word === 'key' ? ['token_key'] : [];
  if (NUMBER_KINDS.has(kind))
    return isParent && !isMeasure(key) ? [isPlural ? singular : `${singular}_x`] : [];
  // Only the plural reaches further down: below `token`, most objects are records about it.
  const names = isPlural && isContainer ? [`${kind}s`] : [];
  // Its keys are people's names, and Max is no setting.
  if (kind === 'password' && isPlural && isParent) return [...names, 'password_x'];
  // The last word shows a setting, as in `password_hint`. Without the `x`, `password_confirm` would take any word.
  if (PASSWORD_KINDS.has(kind) && !ACCOUNT_WORDS.has(word)) names.push(`password_x_${word || 'x'}`);
  return kind === 'password' ? names : [...names, `token_${word || 'x'}`];
}
