import { getSystemErrorMap } from 'node:util';

export type ErrorCode =
  // Misuse: thrown at once.
  | 'INVALID_ARGUMENT'
  | 'INVALID_OPTION'
  | 'INVALID_PATTERN'
  | 'INVALID_CONFIG'
  | 'UNKNOWN_ENTITY'
  | 'STREAM_CLOSED'
  | 'REENTRANT_CALL'
  | 'ADDON_LOAD_FAILED'
  // Content: a stream reports these through `state` and `error`.
  | 'BLOCKED'
  | 'CALLBACK_FAILED'
  | 'LIMIT_EXCEEDED'
  | 'MALFORMED_FRAME'
  | 'NER_FAILED'
  | 'OVERLOADED'
  | 'SCORER_FAILED'
  | 'STORE_FAILED'
  | 'UNKNOWN_FORMAT'
  | 'UNKNOWN_PLACEHOLDER'
  | 'UNSCANNABLE'
  | 'UPSTREAM_FAILED'
  | 'INTERNAL';

/** Keys and list indexes, from the outermost value inwards. */
export type KeyPath = readonly (string | number)[];

/** The only error that this library raises. Its message never contains scanned text. */
export class CommitHorizonError extends Error {
  override readonly name = 'CommitHorizonError';
  /** For a mistake in the options: the key that has it, where that is known. */
  declare readonly path?: KeyPath;

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** For a wire stream: the frame at which it stopped, counted from 1. */
    readonly frame?: number,
  ) {
    super(message);
  }
}

export function optionError(code: ErrorCode, message: string, path: KeyPath): CommitHorizonError {
  return Object.assign(new CommitHorizonError(code, message), { path });
}

export function invalidConfig(message: string): CommitHorizonError {
  return new CommitHorizonError('INVALID_CONFIG', message);
}

/** Runs `read` on the option at `path`. Its error gets that path before its own, and `label` before its message. */
export function atKey<Result>(path: KeyPath, read: () => Result, label?: string): Result {
  try {
    return read();
  } catch (thrown) {
    if (!(thrown instanceof CommitHorizonError)) throw thrown;
    const message = label === undefined ? thrown.message : `${label}: ${thrown.message}`;
    throw optionError(thrown.code, message, [...path, ...(thrown.path ?? [])]);
  }
}

/** Names a value's type for a message, without echoing the value. */
export function describeType(value: unknown): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'an array';
  return typeof value === 'object' ? 'an object' : typeof value;
}

/** Names what was thrown by its class alone: its message may quote scanned text. */
export function describeThrown(thrown: unknown): string {
  return thrown instanceof Error ? thrown.name : describeType(thrown);
}

/** Such as ECONNREFUSED. Unlike the rest of a client's error, it cannot quote a request or an address. */
export function systemCode(thrown: unknown): string | undefined {
  const { code, cause } = Object(thrown) as { code?: unknown; cause?: { code?: unknown } };
  return [code, cause?.code].find(
    (each): each is string => typeof each === 'string' && /^[A-Z_\d]{1,64}$/.test(each),
  );
}

/** The operating system's words for a failed call, such as "no such file or directory". */
export function systemReason(error: unknown): string {
  const { errno, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
}

export function asOwnError(thrown: unknown): CommitHorizonError {
  if (thrown instanceof CommitHorizonError) return thrown;
  return new CommitHorizonError('INTERNAL', `Scanning failed with ${describeThrown(thrown)}`);
}

export function wrongArgument(name: string, expected: string, received: unknown): CommitHorizonError {
  return new CommitHorizonError(
    'INVALID_ARGUMENT',
    `${name} must be ${expected}, received ${describeType(received)}`,
  );
}

export function bufferExceeded(what: string, limit: number): CommitHorizonError {
  return new CommitHorizonError('LIMIT_EXCEEDED', `${what} passed maxBufferBytes (${limit})`);
}

export function tooManyChannels(limit: number): CommitHorizonError {
  return new CommitHorizonError(
    'LIMIT_EXCEEDED',
    `The stream has more than maxChannels (${limit}) channels open`,
  );
}

/** The thrown value is left out, even as `cause`: its message may quote the text it was given. */
export function callbackFailed(role: string, entity: string, thrown: unknown): CommitHorizonError {
  const kind = describeThrown(thrown);
  return new CommitHorizonError('CALLBACK_FAILED', `The ${role} for ${entity} threw ${kind}`);
}
