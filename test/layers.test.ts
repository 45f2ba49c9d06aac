import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';

const ROOT = join(__dirname, '../src');

/** From the bottom up. A file belongs to the longest prefix that it has. */
const LAYERS = [
  ['core/', 'native.'],
  ['detect/'],
  ['stream/'],
  ['json/'],
  ['formats/codecs/'],
  ['formats/'],
  ['options/', 'scanner-options.'],
  ['services/'],
  ['wire/options.'],
  ['wire/read/'],
  ['wire/redact/'],
  ['wire/'],
  ['vault/'],
  ['scanner.'],
  ['moderation/scoring/', 'moderation/reducer.'],
  ['moderation/review/', 'moderation/scorers/'],
  ['moderation/'],
  ['ner/', 'metrics/'],
  ['exchange/'],
  ['server/'],
  ['adapters/', 'proxy/'],
  ['config/'],
  ['serve/'],
  ['cli/', 'index.', 'moderation/index.', 'ner/index.'],
];

function layerOf(file) {
  const [prefix] = LAYERS.flat()
    .filter((each) => file.startsWith(each))
    .sort((a, b) => b.length - a.length);
  return LAYERS.findIndex((layer) => layer.includes(prefix));
}

const imports = readdirSync(ROOT, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    Array.from(
      readFileSync(join(ROOT, file), 'utf8').matchAll(/^(?:im|ex)port [^;]*?from '(\.[^']+)\.js'/gm),
      ([, path]) => ({ file, target: `${join(dirname(file), path)}.ts` }),
    ),
  );

it('no import points up the layers', () => {
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(({ file, target }) => layerOf(file) < 0 || layerOf(target) > layerOf(file))).toEqual(
    [],
  );
});

it('no imports form a cycle, not even those of types', () => {
  let left = imports;
  for (let before = 0; before !== left.length; ) {
    before = left.length;
    const [files, targets] = [
      new Set(left.map(({ file }) => file)),
      new Set(left.map(({ target }) => target)),
    ];
    left = left.filter(({ file, target }) => files.has(target) && targets.has(file));
  }
  expect(left).toEqual([]);
});
