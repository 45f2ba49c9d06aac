import type { Tensor } from './safetensors.js';

export interface Quantized {
  values: Int8Array;
  /** For each row of the original: what a value of 1 stands for. */
  scales: Float32Array;
}

function quantize({ data, shape }: Tensor, limit: number, isTransposed: boolean): Quantized {
  const [rows, columns] = shape as [number, number];
  const [rowStep, columnStep] = isTransposed ? [1, rows] : [columns, 1];
  const values = new Int8Array(data.length);
  const scales = new Float32Array(rows);
  for (let row = 0; row < rows; row++) {
    const weights = data.subarray(row * columns, (row + 1) * columns);
    let largest = 0;
    for (let column = 0; column < columns; column++) largest = Math.max(largest, Math.abs(weights[column]!));
    const scale = largest === 0 ? 1 : largest / limit;
    scales[row] = scale;
    for (let column = 0; column < columns; column++) {
      values[row * rowStep + column * columnStep] = Math.round(weights[column]! / scale);
    }
  }
  return { values, scales };
}

/** For a table whose rows are looked up. */
export const quantizeTable = (table: Tensor): Quantized => quantize(table, 127, false);

/**
 * From [outputs, inputs] to [inputs, outputs], for a product. A CPU without VNNI adds two products with
 * activations of up to 255 in 16 signed bits, so weights beyond 64 could saturate.
 */
export const quantizeWeights = (weights: Tensor): Quantized => quantize(weights, 64, true);
