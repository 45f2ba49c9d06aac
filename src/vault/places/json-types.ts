// Whether a value is a number or a string in JSON. One that a request has as both has one placeholder, so its key decides.

export interface JsonTypes {
  /** How it first stood as a whole value. */
  isNumber?: boolean | undefined;
  /** The keys under which it had the other type. */
  otherTypeKeys?: string[] | undefined;
}

const KEY_BEFORE = /"([^"]{0,64})"\s{0,8}:[\s[]{0,16}"?$/;
const LAST_KEY = /(?:\.([^.[]*)|\["([^"]*)"\])(?:\[\d+\])*$/;

/** From the JSON before a value, or else from its path. The items of a list have the list's key. */
export function keyAt(before: string, path: string | undefined): string {
  const match = KEY_BEFORE.exec(before) ?? LAST_KEY.exec(path ?? '');
  return match?.[1] ?? match?.[2] ?? '';
}

export const mayBeNumber = ({ isNumber, otherTypeKeys }: JsonTypes): boolean =>
  isNumber === true || otherTypeKeys !== undefined;

export const isNumberAt = (
  { isNumber, otherTypeKeys }: JsonTypes,
  before: string,
  path: string | undefined,
): boolean => (isNumber === true) !== (otherTypeKeys?.includes(keyAt(before, path)) === true);
