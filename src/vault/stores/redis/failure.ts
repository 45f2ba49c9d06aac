// What a failed call means. The client's messages may have the address, the user or a record, so none is quoted.

import { CommitHorizonError, describeThrown, systemCode } from '../../../core/errors.js';
import { storeFailed } from '../store.js';

const REPLIES: readonly (readonly [RegExp, string])[] = [
  [/^OOM |-OOM /, 'is full (OOM). Raise its maxmemory, or lower ttlMs or maxScopeBytes'],
  [/^(WRONGPASS|NOAUTH) |^ERR (AUTH|invalid password)/, 'refused the user or password'],
  [/^(NOPERM|ERR unknown command) .*?['`]eval['`]/i, 'does not allow EVAL, which saving needs'],
  [
    /^NOPERM |ACL failure|can't (run|access)/,
    'does not allow its user a command or key that it needs (NOPERM)',
  ],
  [/^READONLY |-READONLY /, 'is a replica, which cannot be written to (READONLY)'],
  [/^(MOVED|CROSSSLOT) /, 'is a cluster. Set its option cluster'],
  [/cluster support disabled/, 'is no cluster. Remove its option cluster'],
  [/^ERR unknown command ['`]sentinel/i, 'is no sentinel. Remove its option sentinel'],
  [/^ERR unknown command /, 'lacks a command that it needs. For a sentinel, set its option sentinel'],
  [/^ERR (DB index|SELECT)/, 'has no such database'],
  [/^ERR max number of clients/, 'has too many clients'],
  [/^MISCONF /, 'cannot write to its disk (MISCONF)'],
  [/^(Socket closed unexpectedly|The client is closed)/, 'closed the connection'],
  [/^All the root nodes are unavailable/, 'has no node that answers'],
];

/** The server did not run the command, and it or its successor soon may. */
const NOT_NOW = /^(LOADING|MASTERDOWN|CLUSTERDOWN|TRYAGAIN) |(?:^|-)READONLY /;
const OTHER_CODE = /^(BUSY|NOREPLICAS|WRONGTYPE|DENIED) /;

const messageOf = (thrown: unknown): string => String(Object(thrown).message);

export const isTurnedAway = (thrown: unknown): boolean => NOT_NOW.test(messageOf(thrown));

export function redisFailure(thrown: unknown): CommitHorizonError {
  if (thrown instanceof CommitHorizonError) return thrown;
  const message = messageOf(thrown);
  const known = REPLIES.find(([pattern]) => pattern.test(message));
  if (known !== undefined) return storeFailed(known[1]);
  const reply = (NOT_NOW.exec(message) ?? OTHER_CODE.exec(message))?.[1];
  if (reply !== undefined) return storeFailed(`answered ${reply}`);
  const code = systemCode(thrown);
  if (code === undefined) return storeFailed(`failed with ${describeThrown(thrown)}`);
  if (code === 'ECONNREFUSED') return storeFailed(`refused the connection (${code})`);
  if (/CERT|SSL|TLS|SIGNATURE/.test(code))
    return storeFailed(`failed in TLS (${code}). Check its option tls`);
  return storeFailed(`cannot be reached (${code})`);
}
