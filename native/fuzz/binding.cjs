// Calls the binding in a random order, with right and wrong arguments. The sanitizers judge it.
//
//   node binding.cjs ADDON SECONDS
//
// With 0 seconds it makes a fixed number of calls.
const assert = require('node:assert/strict');

const addon = require(process.argv[2]);
const seconds = Number(process.argv[3]);
const { run, shapes } = addon;

let seed = 1;
function random(below) {
  seed = (Math.imul(seed, 1103515245) + 12345) >>> 0;
  return (seed >>> 8) % below;
}
const oneOf = (...choices) => choices[random(choices.length)];

const pattern = { regex: '\\w+@\\w', ignoreCase: false, before: [], after: [], allow: [] };
const { engine } = addon.compile([{ ...pattern, validated: false, wantsContext: false }], 1 << 16);
const matcher = shapes.create(false);
const frameOf = (text) => `{"id":"${oneOf('a', 'a', 'bb')}","text":"${text}"}\n`;
const delta = () =>
  oneOf('a', 'b c', ' ', '@d', '\\n', '\\"', 'é', '\\ud83d', 'Em', '', '\\', 'x'.repeat(random(5000)));
const frames = () =>
  Buffer.from(
    Array.from({ length: oneOf(1, 1, 3, 400) }, () => frameOf(random(9) ? 'a ' : delta())).join(''),
  );

function detached() {
  const bytes = new Uint8Array(64);
  structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  return bytes;
}

const blocks = [];
const known = addon.openKnown(blocks, 1, 2);
const series = addon.placeholderSeed(Buffer.from('key'), 'A_', Buffer.from('["'));
const cursors = [addon.open(engine), addon.open(engine)];
const wrong = () =>
  oneOf(
    undefined,
    null,
    -1,
    2 ** 32,
    Number.NaN,
    'a',
    {},
    engine,
    matcher,
    new Uint16Array(4),
    detached(),
    detached().buffer,
  );
const mostly = (value) => (random(16) ? value : wrong());
const cursor = () => mostly(oneOf(...cursors));
const slab = () => mostly(new ArrayBuffer(oneOf(0, 30, 16384, 16384)));
const number = () => mostly(oneOf(0, 0, 0, 1, 7, 1024, 2 ** 31));

const calls = [
  () =>
    shapes.learn(
      mostly(matcher),
      Buffer.from('{"id":"a","text":"t"}\n'),
      Uint32Array.of(2, 7, 8, oneOf(0, 0, 0, 1, 9), 18, 19),
    ),
  () =>
    shapes.startRun(
      mostly(matcher),
      mostly(Buffer.from(frameOf(delta()))),
      cursor(),
      number(),
      number(),
      mostly(random(2) === 0),
      mostly(oneOf(12, 224, 999)),
      mostly(oneOf(8192, 65535)),
    ),
  () => shapes.match(mostly(matcher), mostly(frames())),
  () => run.decide(cursor(), mostly(oneOf(1024, 3)), number(), number(), number(), oneOf(true, undefined)),
  () => run.take(cursor(), mostly(frames()), slab()),
  () => run.take(cursor(), mostly(frames()), slab(), cursor()),
  () => run.take(cursor(), mostly(frames().subarray(random(2), random(200))), slab()),
  () =>
    run.takeWrapped(
      cursor(),
      mostly(Buffer.from(frameOf(delta()))),
      mostly(new Uint8Array(oneOf(0, 50, 70000))),
      slab(),
    ),
  () => run.release(cursor(), slab(), number()),
  () => oneOf(run.read, run.listUnits)(cursor()),
  () => addon.nextCodeMark(mostly(Buffer.from(`${delta()}_${delta()}`)), number(), mostly(random(99))),
  () => addon.hashText(number(), mostly(delta())),
  () => addon.scan(mostly(engine), mostly([delta(), mostly(delta())])),
  () => addon.leadAlike(mostly(engine), mostly(delta()), mostly(delta())),
  () => addon.addKnown(mostly(known), blocks, mostly(delta() + random(99)), mostly(random(2))),
  () => addon.addAllKnown(mostly(known), blocks, delta(), mostly(Uint32Array.of(0, random(4), 0))),
  () => addon.findKnown(mostly(known), mostly(delta()), number(), false, mostly(Uint32Array.of(0, 1, 0))),
  () => addon.knownSpelling(mostly(known), mostly(oneOf(addon.knownItem(known, delta()), random(999)))),
  () => addon.placeholderOf(mostly(series), mostly(delta()), mostly(delta())),
  () => oneOf(addon.pushAndRelease, addon.pushAndHold)(cursor(), delta()),
  () => oneOf(addon.take, addon.settle, addon.underway)(cursor()),
  () => random(8) || run.end(cursor()),
  () => {
    if (random(8)) return;
    const at = random(2);
    addon.close(cursors[at]);
    if (random(4)) cursors[at] = addon.open(engine, mostly(oneOf(undefined, ...cursors)));
  },
];

let written = 0;
const end = Date.now() + seconds * 1000;
for (let count = 0; seconds > 0 ? Date.now() < end : count < 50_000; count++) {
  run.cells.fill(0, 0, 4);
  if (random(8) === 0) run.cells[random(2)] = oneOf(-1, 5, 16380, 2 ** 31 - 1);
  try {
    oneOf(...calls)();
  } catch (thrown) {
    assert(thrown instanceof TypeError, thrown);
  }
  written += run.cells[3];
}
assert(written > 0, 'No run wrote a frame');
console.log(`${written} frames written`);
