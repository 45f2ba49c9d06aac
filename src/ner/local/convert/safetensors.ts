import { fstatSync, readSync } from 'node:fs';
import { isRecord } from '../../../core/shape.js';
import { nerFailed } from '../failure.js';

export interface Tensor {
  data: Float32Array;
  shape: number[];
}

interface Entry {
  dtype: string;
  shape: number[];
  /** Bytes from the end of the header. */
  data_offsets: [number, number];
}

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

function halfToFloat(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const size = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  return bits & 0x8000 ? -size : size;
}

const DECODERS: Record<string, (bytes: ArrayBuffer) => Float32Array> = {
  F32: (bytes) => new Float32Array(bytes),
  F16: (bytes) => new Float32Array(new Uint16Array(bytes)).map(halfToFloat),
  BF16: (bytes) => new Float32Array(new Uint32Array(new Uint16Array(bytes)).map((bits) => bits << 16).buffer),
};

function damaged(): Error {
  return nerFailed('model.safetensors is cut short or damaged, or is a Git LFS pointer. Fetch it again.');
}

/** Reads one tensor at a time, so that the whole file is never in memory. */
export class Safetensors {
  readonly size: number;
  bytesRead = 0;
  private readonly entries: Record<string, unknown>;
  private readonly dataStart: number;

  constructor(private readonly descriptor: number) {
    this.size = fstatSync(descriptor).size;
    const length = Number(new DataView(this.read(0, 8)).getBigUint64(0, true));
    if (length > MAX_HEADER_BYTES) throw damaged();
    this.dataStart = 8 + length;
    const header: unknown = JSON.parse(Buffer.from(this.read(8, length)).toString());
    if (!isRecord(header)) throw damaged();
    this.entries = header;
  }

  has(name: string): boolean {
    return name in this.entries;
  }

  tensor(name: string): Tensor {
    if (!this.has(name)) {
      throw nerFailed(`model.safetensors has no ${name}. Choose a token-classification model.`);
    }
    const { dtype, shape, data_offsets: offsets } = this.entries[name] as Entry;
    const decode = DECODERS[dtype];
    if (!decode) throw nerFailed(`model.safetensors holds ${dtype} weights. Save it as F32, F16 or BF16.`);
    const data = decode(this.read(this.dataStart + offsets[0], offsets[1] - offsets[0]));
    if (data.length !== shape.reduce((product, size) => product * size, 1)) throw damaged();
    return { data, shape };
  }

  private read(position: number, length: number): ArrayBuffer {
    if (!(length >= 0 && position + length <= this.size)) throw damaged();
    const bytes = new Uint8Array(length);
    if (readSync(this.descriptor, bytes, 0, length, position) !== length) throw damaged();
    this.bytesRead += length;
    return bytes.buffer;
  }
}
