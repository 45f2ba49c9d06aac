import { type Encoded, float, integer, nested, string } from './protobuf.js';

// The numbers in this file are the fields and enums of onnx.proto.
export const TYPES = { float32: 1, int8: 3, int32: 6, int64: 7 };
const IR_VERSION = 8;
const OPSETS = { '': 17, 'com.microsoft': 1 };

type Attribute = number | number[] | { float: number };

function attribute(name: string, value: Attribute): Encoded {
  const typed = (type: number, ...fields: Encoded[]): Encoded =>
    nested(5, string(1, name), ...fields, integer(20, type));
  if (typeof value === 'number') return typed(2, integer(3, value));
  if (Array.isArray(value)) return typed(7, ...value.map((item) => integer(8, item)));
  return typed(1, float(2, value.float));
}

/** A dimension is a size, or a name for one that varies. */
function valueInfo(field: number, name: string, type: number, shape: (number | string)[]): Encoded {
  const dimensions = shape.map((size) =>
    nested(1, typeof size === 'string' ? string(2, size) : integer(1, size)),
  );
  return nested(field, string(1, name), nested(2, nested(1, integer(1, type), nested(2, ...dimensions))));
}

/** Writes an ONNX model. Each method returns the name of the value that it adds. */
export class Graph {
  private readonly fields: Encoded[] = [];

  input(name: string, type: number, shape: (number | string)[]): string {
    this.fields.push(valueInfo(11, name, type, shape));
    return name;
  }

  constant(data: Float32Array | Int8Array | BigInt64Array, shape: readonly number[] = [data.length]): string {
    const name = `v${this.fields.length}`;
    const type =
      data instanceof Float32Array ? TYPES.float32 : data instanceof Int8Array ? TYPES.int8 : TYPES.int64;
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    const dimensions = shape.map((size) => integer(1, size));
    this.fields.push(nested(5, ...dimensions, integer(2, type), string(8, name), nested(9, [bytes])));
    return name;
  }

  integers(...values: number[]): string {
    return this.constant(BigInt64Array.from(values, BigInt));
  }

  /** `operator` may have a domain before it, as in `com.microsoft:Gelu`. */
  node(
    operator: string,
    inputs: string[],
    attributes: Record<string, Attribute> = {},
    output = `v${this.fields.length}`,
  ): string {
    const [type, domain = ''] = operator.split(':').reverse();
    this.fields.push(
      nested(
        1,
        ...inputs.map((input) => string(1, input)),
        string(2, output),
        string(4, type!),
        ...Object.entries(attributes).map(([name, value]) => attribute(name, value)),
        string(7, domain),
      ),
    );
    return output;
  }

  /** The bytes of the model, with the float tensor `output` as its result. */
  encode(output: string, shape: (number | string)[]): Encoded {
    return [
      integer(1, IR_VERSION),
      ...Object.entries(OPSETS).map(([domain, version]) => nested(8, string(1, domain), integer(2, version))),
      nested(7, string(2, 'model'), ...this.fields, valueInfo(12, output, TYPES.float32, shape)),
    ].flat();
  }
}
