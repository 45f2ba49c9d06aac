/** An encoded message, in parts, so that nesting it does not copy the weights. */
export type Encoded = Uint8Array[];

const [VARINT, LENGTH_DELIMITED, FIXED_32] = [0, 2, 5];

function varint(value: number): number[] {
  const bytes: number[] = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

export function integer(field: number, value: number): Encoded {
  return [Uint8Array.from([...varint(field * 8 + VARINT), ...varint(value)])];
}

export function float(field: number, value: number): Encoded {
  return [Uint8Array.from(varint(field * 8 + FIXED_32)), new Uint8Array(Float32Array.of(value).buffer)];
}

/** A field of bytes, or a message made of the fields in `contents`. */
export function nested(field: number, ...contents: Encoded[]): Encoded {
  const parts = contents.flat();
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return [Uint8Array.from([...varint(field * 8 + LENGTH_DELIMITED), ...varint(length)]), ...parts];
}

export function string(field: number, value: string): Encoded {
  return nested(field, [Buffer.from(value)]);
}
