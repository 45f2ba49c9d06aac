import { readdirSync, utimesSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { TYPES } from '../../src/ner/local/convert/graph.js';
import { quantizeWeights } from '../../src/ner/local/convert/quantize.js';
import { defaultCacheDir } from '../../src/ner/local/files.js';
import { progressLine } from '../../src/ner/local/progress.js';
import { respond } from '../support/upstream.js';
import { failure, folderOf, found, onnxModel, open, startHub, tinyModel } from './support-local.js';

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => name)
    .sort();
const expectWorking = async (options) =>
  expect(await found(await open(options), 'Ada in Paris')).toEqual(['PERSON:Ada', 'LOCATION:Paris']);

describe('a folder', () => {
  it.each([
    ['bert', 'F32'],
    ['distilbert', 'F16'],
    ['bert', 'BF16'],
  ])(
    'of %s in %s is converted into the cache, once for each version of its weights',
    async (family, dtype) => {
      const files = tinyModel({ family, dtype });
      const [model, cacheDir] = [folderOf(files), folderOf()];
      let conversions = 0;
      const options = {
        model,
        cacheDir,
        onProgress: ({ done, total }) => (conversions += +(done === total)),
      };
      await expectWorking(options);
      await expectWorking(options);
      expect([conversions, filesIn(cacheDir)]).toEqual([1, ['converted-v1.onnx']]);
      utimesSync(join(model, 'model.safetensors'), 1, 1);
      await expectWorking(options);
      expect([conversions, filesIn(model)]).toEqual([2, Object.keys(files).sort()]);
    },
  );

  it.each([
    ['model.onnx', { inputs: ['input_ids', 'attention_mask', 'token_type_ids'] }],
    ['onnx/model_quantized.onnx', { inputs: ['attention_mask', 'input_ids'], type: TYPES.int32 }],
    ['onnx/model.onnx', {}],
  ])('with %s is run as it is', (file, options) =>
    expectWorking({ model: folderOf(onnxModel(options, file)) }),
  );

  const changed = (files) => ({ ...tinyModel(), ...files });
  it.each([
    [/has no config.json/, {}],
    [/config.json does not hold a JSON object/, changed({ 'config.json': '<html>' })],
    [/has no id2label/, changed({ 'config.json': '{}' })],
    [
      /none of the model's labels \(GOOD, BAD\)/,
      tinyModel({ config: { id2label: { 0: 'GOOD', 1: 'BAD' } } }),
    ],
    [/each label for each token/, tinyModel({ config: { id2label: { 0: 'O', 1: 'PER' } } })],
    [/of the kind BPE/, changed({ 'tokenizer.json': '{"model":{"type":"BPE"}}' })],
    [/neither tokenizer.json nor vocab.txt/, changed({ 'vocab.txt': undefined })],
    [/Export it to ONNX/, tinyModel({ config: { model_type: 'electra' } })],
    [/has no bert.encoder.layer.1/, tinyModel({ config: { num_hidden_layers: 2 } })],
    [/Git LFS pointer/, changed({ 'model.safetensors': 'version https://git-lfs' })],
    [/cut short/, changed({ 'model.safetensors': tinyModel()['model.safetensors'].subarray(0, -9) })],
    [/cannot load .*model.onnx. Delete or replace/, { ...onnxModel(), 'model.onnx': 'not a model' }],
    [/takes input_ids, bbox/, onnxModel({ inputs: ['input_ids', 'bbox'] })],
    [/not numbers/, onnxModel({ logit: Number.NaN })],
  ])('is refused with %s', async (message, files) => {
    const cacheDir = folderOf();
    await expect(open({ model: folderOf(files), cacheDir })).rejects.toMatchObject(failure(message));
    expect(filesIn(cacheDir).filter((name) => name.endsWith('.part'))).toEqual([]);
  });

  it('that is missing is not looked for on the hub', async () => {
    const hub = await startHub(tinyModel());
    for (const model of [
      './no/such',
      '../no-such',
      join(folderOf(), 'x'),
      'no-such',
      'test/no-such',
      'a/b/c',
    ]) {
      await expect(open({ model })).rejects.toMatchObject(failure(/the folder .* is missing/));
    }
    expect(hub.requests).toEqual([]);
  });

  it('needs a cache that can be written', async () => {
    const model = folderOf(tinyModel());
    await expect(open({ model, cacheDir: join(model, 'vocab.txt') })).rejects.toMatchObject(
      failure(/Set cacheDir/),
    );
  });
});

describe('the hub', () => {
  const model = 'some-owner/tiny';

  it('is asked once, with the token, and the weights are not kept', async () => {
    const hub = await startHub(tinyModel());
    process.env.HF_TOKEN = 'hf_test';
    const [cacheDir, steps] = [folderOf(), []];
    const onProgress = ({ step, done, total }) => done === total && steps.push(step);
    await expectWorking({ model, revision: 'refs/pr/1', cacheDir, onProgress });
    expect(steps).toEqual(['download', 'convert']);
    expect(hub.requests[0]).toMatchObject({
      url: `/${model}/resolve/refs%2Fpr%2F1/config.json`,
      headers: { authorization: 'Bearer hf_test' },
    });
    expect(filesIn(cacheDir)).toEqual([
      'config.json',
      'converted-v1.onnx',
      'tokenizer_config.json',
      'vocab.txt',
    ]);
    hub.close();
    await expectWorking({ model, revision: 'refs/pr/1', cacheDir });
  });

  it('is asked for a fixed commit of the default model', async () => {
    const hub = await startHub(tinyModel());
    await expectWorking({});
    expect(hub.requests[0].url).toMatch(/\/resolve\/[\da-f]{40}\/config.json$/);
  });

  it('may have only an ONNX file', async () => {
    await startHub(onnxModel({}, 'onnx/model.onnx'));
    await expectWorking({ model });
  });

  it('serves two first loads at once, which clear up after a killed one', async () => {
    await startHub(tinyModel());
    const left = `models/${model}/main/model.safetensors.${crypto.randomUUID()}.part`;
    const cacheDir = folderOf({ [left]: 'x' });
    utimesSync(join(cacheDir, left), 1, 1);
    await Promise.all([expectWorking({ model, cacheDir }), expectWorking({ model, cacheDir })]);
    expect(filesIn(cacheDir)).toHaveLength(4);
  });

  it.each([
    [/has no some-owner\/tiny at revision main/, 'config.json', undefined],
    [/answered 401 .* HF_TOKEN/, 'config.json', respond('', {}, 401)],
    [/answered 503 .* Try again/, 'tokenizer_config.json', respond('', {}, 503)],
    [
      /download of model.safetensors .*its hash/,
      'model.safetensors',
      respond('abc', { 'x-linked-etag': '0'.repeat(64) }),
    ],
    [/cut short or damaged/, 'model.safetensors', '<html>Sign in to this network</html>'],
    [/Export it to ONNX/, 'model.safetensors', undefined],
  ])('fails with %s, and the next load recovers', async (message, file, answer) => {
    const [files, cacheDir] = [{ ...tinyModel(), [file]: answer }, folderOf()];
    await startHub(files);
    await expect(open({ model, cacheDir })).rejects.toMatchObject(failure(message));
    expect(filesIn(cacheDir).filter((name) => name.includes('.onnx') || name.endsWith('.part'))).toEqual([]);
    Object.assign(files, tinyModel());
    await expectWorking({ model, cacheDir });
  });

  it('is not asked for the weights of a model that lacks a wanted entity', async () => {
    const hub = await startHub(tinyModel({ config: { id2label: { 0: 'O', 1: 'PER' } } }));
    await expect(open({ model, entities: ['LOCATION'] })).rejects.toMatchObject(
      failure(/no label for LOCATION/),
    );
    expect(hub.requests.map(({ url }) => url).join()).not.toContain('safetensors');
  });
});

it.each([{ threads: 0 }, { entities: [] }, { entities: ['EMAIL'] }, { revision: '..' }, { modle: 'x' }])(
  'refuses the options %j',
  (options) =>
    expect(open({ model: folderOf(), ...options })).rejects.toMatchObject({ code: 'INVALID_OPTION' }),
);

it('takes the cache from the environment', () => {
  expect(defaultCacheDir({ COMMIT_HORIZON_CACHE: '/a', XDG_CACHE_HOME: '/b' })).toBe('/a');
  expect(defaultCacheDir({ XDG_CACHE_HOME: '/b' })).toBe(join('/b', 'commit-horizon'));
  expect(defaultCacheDir({})).toBe(join(homedir(), '.cache/commit-horizon'));
});

it('transposes weights, and scales each output to a range that cannot saturate', () => {
  const { values, scales } = quantizeWeights({ data: Float32Array.of(-2, 1, 0, 0, 0, 64), shape: [2, 3] });
  expect([[...values], [...scales]]).toEqual([
    [-64, 0, 32, 0, 0, 64],
    [1 / 32, 1],
  ]);
});

it.each([
  [true, 1],
  [false, 5],
])('shows progress (terminal: %s) in %i lines', (isTTY, lines) => {
  let written = '';
  const show = progressLine({ isTTY, write: (text) => (written += text) });
  for (let done = 0; done <= 1e8; done += 1e6)
    show({ model: 'a/b', step: 'download', file: 'f', done, total: 1e8 });
  expect(written.match(/\n/g)).toHaveLength(lines);
  expect(written).toMatch(/Downloading a\/b: 100 of 100 MB\n$/);
});
