// Each surrogate counts two bytes, so that a pair counts four however it is split.
const unitBytes = (unit: number): number =>
  unit < 0x80 ? 1 : unit < 0x800 || (unit & 0xf800) === 0xd800 ? 2 : 3;

export function utf8Length(text: string): number {
  let bytes = 0;
  for (let at = 0; at < text.length; at++) bytes += unitBytes(text.charCodeAt(at));
  return bytes;
}

/**
 * UTF-16 units in the prefix of `text` that has `bytes` bytes, rounded to whole characters.
 * Reads no further than `limit` units.
 */
export function prefixUnits(text: string, bytes: number, rounding: 'down' | 'up', limit: number): number {
  let units = 0;
  for (let left = bytes; left > 0 && units < limit; ) {
    const isPair = text.codePointAt(units)! > 0xffff;
    left -= isPair ? 4 : unitBytes(text.charCodeAt(units));
    if (left < 0 && rounding === 'down') break;
    units += isPair ? 2 : 1;
  }
  return Math.min(units, limit);
}
