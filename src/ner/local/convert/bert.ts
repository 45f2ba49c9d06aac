import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs';
import type { OnBytes } from '../download.js';
import { Graph, TYPES } from './graph.js';
import type { Encoded } from './protobuf.js';
import { quantizeTable, quantizeWeights } from './quantize.js';
import { Safetensors } from './safetensors.js';

/** Part of a cached graph's name. Raise it when the graph changes. */
export const FORMAT_VERSION = 1;

/** The two families differ in the names of their tensors, and in BERT's embedding of the sentence. */
const NAMES = {
  bert: {
    layer: 'encoder.layer',
    query: 'attention.self.query',
    key: 'attention.self.key',
    value: 'attention.self.value',
    attended: 'attention.output.dense',
    attendedNorm: 'attention.output.LayerNorm',
    widen: 'intermediate.dense',
    narrow: 'output.dense',
    outputNorm: 'output.LayerNorm',
  },
  distilbert: {
    layer: 'transformer.layer',
    query: 'attention.q_lin',
    key: 'attention.k_lin',
    value: 'attention.v_lin',
    attended: 'attention.out_lin',
    attendedNorm: 'sa_layer_norm',
    widen: 'ffn.lin1',
    narrow: 'ffn.lin2',
    outputNorm: 'output_layer_norm',
  },
};

export interface Architecture {
  family: keyof typeof NAMES;
  layers: number;
  heads: number;
  width: number;
  epsilon: number;
}

/** What config.json describes, if it is a model that `convert` can write. */
export function architectureOf(config: Record<string, unknown>): Architecture | undefined {
  const family = config.model_type;
  if (family !== 'bert' && family !== 'distilbert') return undefined;
  if ((config.hidden_act ?? config.activation ?? 'gelu') !== 'gelu') return undefined;
  if ((config.position_embedding_type ?? 'absolute') !== 'absolute') return undefined;
  const sizes = {
    layers: Number(config.num_hidden_layers ?? config.n_layers),
    heads: Number(config.num_attention_heads ?? config.n_heads),
    width: Number(config.hidden_size ?? config.dim),
  };
  if (!Object.values(sizes).every(Number.isInteger)) return undefined;
  return { family, ...sizes, epsilon: Number(config.layer_norm_eps ?? 1e-12) };
}

/** One text with no padding, so there is no mask, and the states are [tokens, width]. */
function build(architecture: Architecture, file: Safetensors, onStep: () => void): Encoded {
  const { family, layers, heads, width, epsilon } = architecture;
  const names = NAMES[family];
  const graph = new Graph();

  function floats(name: string): string {
    const { data, shape } = file.tensor(name);
    return graph.constant(data, shape);
  }

  function norm(input: string, name: string): string {
    const parts = file.has(`${name}.gamma`) ? ['gamma', 'beta'] : ['weight', 'bias'];
    const inputs = [input, ...parts.map((part) => floats(`${name}.${part}`))];
    return graph.node('LayerNormalization', inputs, { epsilon: { float: epsilon } });
  }

  function dense(input: string, name: string): string {
    const weights = file.tensor(`${name}.weight`);
    const { values, scales } = quantizeWeights(weights);
    onStep();
    return graph.node('com.microsoft:DynamicQuantizeMatMul', [
      input,
      graph.constant(values, weights.shape.toReversed()),
      graph.constant(scales),
      '',
      floats(`${name}.bias`),
    ]);
  }

  function embed(ids: string, name: string): string {
    const table = file.tensor(`${name}.word_embeddings.weight`);
    const { values, scales } = quantizeTable(table);
    const rows = graph.node('Gather', [graph.constant(values, table.shape), ids]);
    const words = graph.node('Mul', [
      graph.node('Cast', [rows], { to: TYPES.float32 }),
      graph.node('Gather', [graph.constant(scales, [scales.length, 1]), ids]),
    ]);
    const positions = floats(`${name}.position_embeddings.weight`);
    const used = graph.node('Slice', [positions, graph.integers(0), graph.node('Shape', [ids])]);
    let sum = graph.node('Add', [words, used]);
    if (family === 'bert') {
      const firstSentence = file.tensor(`${name}.token_type_embeddings.weight`).data.subarray(0, width);
      sum = graph.node('Add', [sum, graph.constant(firstSentence)]);
    }
    return norm(sum, `${name}.LayerNorm`);
  }

  function attend(input: string, layer: string): string {
    const byHead = (name: string, perm: number[]): string => {
      const split = graph.node('Reshape', [dense(input, `${layer}.${name}`), graph.integers(0, heads, -1)]);
      return graph.node('Transpose', [split], { perm });
    };
    const products = graph.node('MatMul', [byHead(names.query, [1, 0, 2]), byHead(names.key, [1, 2, 0])]);
    const scale = graph.constant(Float32Array.of(Math.sqrt(heads / width)), []);
    const attention = graph.node('Softmax', [graph.node('Mul', [products, scale])]);
    const mixed = graph.node('MatMul', [attention, byHead(names.value, [1, 0, 2])]);
    const byToken = graph.node('Transpose', [mixed], { perm: [1, 0, 2] });
    return dense(graph.node('Reshape', [byToken, graph.integers(0, width)]), `${layer}.${names.attended}`);
  }

  const ids = graph.node('Reshape', [
    graph.input('input_ids', TYPES.int64, [1, 'tokens']),
    graph.integers(-1),
  ]);
  let state = embed(ids, `${family}.embeddings`);
  for (let index = 0; index < layers; index++) {
    const layer = `${family}.${names.layer}.${index}`;
    state = norm(graph.node('Add', [state, attend(state, layer)]), `${layer}.${names.attendedNorm}`);
    const wide = graph.node('com.microsoft:Gelu', [dense(state, `${layer}.${names.widen}`)]);
    const narrow = dense(wide, `${layer}.${names.narrow}`);
    state = norm(graph.node('Add', [state, narrow]), `${layer}.${names.outputNorm}`);
  }
  // The last product is small and decides the labels, so it stays in floats.
  const classifier = [state, floats('classifier.weight'), floats('classifier.bias')];
  return graph.encode(graph.node('Gemm', classifier, { transB: 1 }, 'logits'), ['tokens', 'labels']);
}

/** Writes the ONNX graph of the safetensors file `from` at `to`, with int8 weights. */
export function convert(architecture: Architecture, from: string, to: string, onBytes: OnBytes): void {
  const input = openSync(from, 'r');
  let output: number | undefined;
  try {
    output = openSync(to, 'w');
    const file = new Safetensors(input);
    for (const part of build(architecture, file, () => onBytes(file.bytesRead, file.size))) {
      writeFileSync(output, part);
    }
    fsyncSync(output);
    onBytes(file.size, file.size);
  } finally {
    closeSync(input);
    if (output !== undefined) closeSync(output);
  }
}
