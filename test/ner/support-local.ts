import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, vi } from 'vitest';
import { Graph, TYPES } from '../../src/ner/local/convert/graph.js';
import { type LocalNer, localNer } from '../../src/ner/local/index.js';
import { startUpstream } from '../support/upstream.js';

const REAL_MODEL = process.env.NER_MODEL;

/** A suite that needs a trained model. Without NER_MODEL it shows as skipped. */
export function describeModel(name, suite) {
  if (REAL_MODEL) describe(name, suite);
  else describe(name, (it) => it.skip('needs NER_MODEL', () => {}));
}

/** The model of NER_MODEL for the current suite. Its first load may include the download. */
export function realModel() {
  const model = {} as { ner: LocalNer };
  beforeAll(async () => {
    model.ner = await localNer({ model: REAL_MODEL });
  }, 600_000);
  afterAll(() => model.ner?.close());
  return model;
}

/** The tiny model gives each token the label that it has here, whatever its context. */
const TOKENS = {
  O: [
    '[PAD]',
    '[UNK]',
    '[CLS]',
    '[SEP]',
    'met',
    'in',
    'and',
    'the',
    's',
    'based',
    '##son',
    "'",
    '-',
    ',',
    '.',
  ],
  'B-PER': ['Ada', 'Jean', 'Brien', 'José', '李'],
  'I-PER': ['Lovelace'],
  'B-LOC': ['Paris', 'London'],
  'B-BUILDINGNUM': ['12'],
  'B-STREET': ['Elm', 'Road'],
  'B-ORG': ['Acme'],
};
const LABELS = Object.keys(TOKENS);
const VOCABULARY = Object.values(TOKENS).flat();
const WIDTH = 8;
const POSITIONS = 32;

const oneHot = (index, length) => Array.from({ length }, (_, column) => Number(column === index));
const tokenRows = (length) =>
  Object.values(TOKENS).flatMap((tokens, label) => tokens.map(() => oneHot(label, length)));
const filled = (rows, value = 0) => Array.from({ length: rows }, () => Array(WIDTH).fill(value));

const ENCODERS = {
  F32: (values) => Float32Array.from(values),
  BF16: (values) => Uint16Array.from(new Uint32Array(Float32Array.from(values).buffer), (bits) => bits >> 16),
  F16: (values) => Uint16Array.from(values, (value) => (value ? 0x3c00 : 0)),
};

function safetensors(tensors, dtype) {
  const header = {};
  let offset = 0;
  const parts = Object.entries(tensors).map(([name, rows]: [string, number[][]]) => {
    const bytes = Buffer.from(ENCODERS[dtype](rows.flat()).buffer);
    const shape = Array.isArray(rows[0]) ? [rows.length, rows[0].length] : [rows.length];
    header[name] = { dtype, shape, data_offsets: [offset, offset + bytes.length] };
    offset += bytes.length;
    return bytes;
  });
  const json = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, ...parts]);
}

const LAYERS = {
  bert: {
    prefix: 'bert.encoder.layer.0',
    dense: ['self.query', 'self.key', 'self.value', 'output.dense']
      .map((name) => `attention.${name}`)
      .concat('intermediate.dense', 'output.dense'),
    norms: ['attention.output.LayerNorm', 'output.LayerNorm'],
  },
  distilbert: {
    prefix: 'distilbert.transformer.layer.0',
    dense: ['q', 'k', 'v', 'out'].map((name) => `attention.${name}_lin`).concat('ffn.lin1', 'ffn.lin2'),
    norms: ['sa_layer_norm', 'output_layer_norm'],
  },
};

/** A layer of zeros passes each embedding on to the classifier. Every weight is 0 or 1. */
function weights(family, dtype) {
  const { prefix, dense, norms } = LAYERS[family];
  const tensors = {
    [`${family}.embeddings.word_embeddings.weight`]: tokenRows(WIDTH),
    [`${family}.embeddings.position_embeddings.weight`]: filled(POSITIONS),
    [`${family}.embeddings.token_type_embeddings.weight`]: filled(2),
    'classifier.weight': LABELS.map((_, label) => oneHot(label, WIDTH)),
    'classifier.bias': LABELS.map(() => 0),
  };
  const add = (name, weight) =>
    Object.assign(tensors, { [`${name}.weight`]: weight, [`${name}.bias`]: filled(1)[0] });
  for (const name of dense) add(`${prefix}.${name}`, filled(WIDTH));
  for (const name of norms) add(`${prefix}.${name}`, filled(1, 1)[0]);
  add(`${family}.embeddings.LayerNorm`, filled(1, 1)[0]);
  return safetensors(tensors, dtype);
}

/** The files of the tiny model, by name. */
export function tinyModel({ family = 'bert', dtype = 'F32', config = {} } = {}) {
  const sizes =
    family === 'bert'
      ? { num_hidden_layers: 1, num_attention_heads: 2, hidden_size: WIDTH }
      : { n_layers: 1, n_heads: 2, dim: WIDTH };
  return {
    'config.json': JSON.stringify({
      model_type: family,
      max_position_embeddings: POSITIONS,
      id2label: { ...LABELS },
      ...sizes,
      ...config,
    }),
    'tokenizer_config.json': '{"do_lower_case":false}',
    'vocab.txt': VOCABULARY.join('\n'),
    'model.safetensors': weights(family, dtype),
  };
}

/**
 * The tiny model as an ONNX file. It is right only with a mask of ones and token types of zero.
 * `products` adds that many large matrix products to each run, to keep it inside the runtime.
 */
export function tinyOnnx({ inputs = ['input_ids'], type = TYPES.int64, logit = 9, products = 0 } = {}) {
  const graph = new Graph();
  for (const name of inputs) graph.input(name, type, [1, 'tokens']);
  let ids = 'input_ids';
  if (inputs.includes('attention_mask')) ids = graph.node('Mul', [ids, 'attention_mask']);
  if (inputs.includes('token_type_ids')) ids = graph.node('Add', [ids, 'token_type_ids']);
  const table = Float32Array.from(tokenRows(LABELS.length).flat(), (value) => value * logit);
  const logits = graph.node('Gather', [graph.constant(table, [VOCABULARY.length, LABELS.length]), ids]);
  const zero = graph.node('ReduceMin', [logits], { keepdims: 0 });
  let zeros = graph.node('Expand', [zero, graph.integers(products ? 512 : 1, products ? 512 : 1)]);
  for (let count = 0; count < products; count++) zeros = graph.node('MatMul', [zeros, zeros]);
  const output = graph.node('Add', [logits, graph.node('ReduceMin', [zeros], { keepdims: 0 })], {}, 'logits');
  return Buffer.concat(graph.encode(output, [1, 'tokens', 'labels']));
}

export const onnxModel = (options = {}, file = 'model.onnx') => ({
  ...tinyModel(),
  'model.safetensors': undefined,
  [file]: tinyOnnx(options),
});

/** A folder that lasts for the current test. A file that is `undefined` is left out. */
export function folderOf(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'local-ner-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, contents] of Object.entries(files).filter(([, each]) => each !== undefined)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents as string);
  }
  return folder;
}

/** A model that lasts for the current test. */
export async function open(options) {
  const ner = await localNer({ cacheDir: folderOf(), onProgress() {}, ...options });
  onTestFinished(() => ner.close());
  return ner;
}

/** The hub for the current test, with `files` in every repository. A function answers by itself. */
export async function startHub(files) {
  const hub = await startUpstream((response, { url, headers }) => {
    const file = files[url.split('/').slice(5).join('/')];
    if (typeof file === 'function') file(response, headers);
    else if (file === undefined) response.writeHead(404).end();
    else response.writeHead(200, { 'content-length': Buffer.byteLength(file) }).end(file);
  });
  vi.stubEnv('HF_ENDPOINT', hub.url);
  vi.stubEnv('HF_TOKEN', '');
  onTestFinished(() => void vi.unstubAllEnvs());
  return hub;
}

/** The findings of one text, as `ENTITY:words`. */
export async function found(ner, text) {
  const [findings] = await ner.find([text]);
  return findings.map(({ entity, start, end }) => `${entity}:${text.slice(start, end)}`);
}

export const failure = (message) => ({ code: 'NER_FAILED', message: expect.stringMatching(message) });
