export const STYLE = `
:root { color-scheme: light dark; --ink: #1c2330; --paper: #fff; --faint: #5d6778; --rule: #dde2ea; --panel: #f6f8fb;
  --mean: #17458f; --p99: #5f97e6; --max: #cadcf7; --held: #ffe08a; --alert: #b3261e; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e5e9f0; --paper: #14181f; --faint: #9aa5b6; --rule: #2e3644; --panel: #1b212b;
    --mean: #d3e4ff; --p99: #5f97e6; --max: #2b4166; --held: #705709; --alert: #ff938a; }
}
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.5 system-ui, sans-serif;
  color: var(--ink); background: var(--paper); }
h1 { font-size: 1.5rem; } h2 { font-size: 1.2rem; margin-top: 2rem; }
h3 { margin: .8rem 0 .2rem; font-size: .85rem; color: var(--faint); }
p { overflow-wrap: anywhere; }
.wide { overflow-x: auto; margin-bottom: .5rem; }
table { width: 100%; border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .5rem; border-bottom: 1px solid var(--rule); text-align: right; }
thead th { color: var(--faint); vertical-align: bottom; }
th:first-child { text-align: left; white-space: nowrap; }
tbody th { font-weight: normal; }
.set, .set th { font-weight: 600; background: var(--panel); }
em { color: var(--alert); font-style: normal; font-weight: 600; }
body:not(:has(#all:checked)) .minor { display: none; }
.chart { width: 32%; min-width: 12rem; padding-right: 1.2rem; }
.chart div { position: relative; height: 1.1rem; }
.chart i { position: absolute; inset: 0 auto 0 0; }
.chart span { position: absolute; transform: translateX(-50%); font-weight: normal; }
.mean { background: var(--mean); } .p99 { background: var(--p99); } .max { background: var(--max); }
.budget { background: var(--alert); } .chart .budget { width: 2px; top: -.3rem; bottom: -.3rem; }
.legend, .controls { display: flex; flex-wrap: wrap; gap: .4rem 1rem; align-items: center; }
.legend { font-size: .85rem; } .legend > :last-child { color: var(--faint); }
.legend i { display: inline-block; width: .8rem; height: .8rem; margin-right: .3rem; vertical-align: -1px; }
.controls { gap: .4rem; } select { max-width: 100%; } select, button { padding: .25rem .6rem; font: inherit; }
#holds { display: block; width: calc(100% - 16px); height: 6rem; margin: .8rem 8px 0; background: var(--panel); cursor: pointer; }
#holds path { fill: var(--p99); }
#holds line { stroke: var(--alert); stroke-width: 2; vector-effect: non-scaling-stroke; }
#frame { width: 100%; margin: 0; }
pre { max-height: 14rem; overflow-y: auto; margin: 0; padding: .7rem; background: var(--panel); font-size: .85rem;
  white-space: pre-wrap; overflow-wrap: anywhere; }
mark { background: var(--held); color: inherit; border-radius: 2px; }
.entity { padding: 0 .25rem; border-radius: 3px; background: var(--alert); color: var(--paper); font-weight: 600; }
`;

/** The frame-by-frame view. It reads the `Timeline`s that the page embeds. */
export const SCRIPT = `
const VISIBLE_UNITS = 1200;
const VISIBLE_CHANNELS = 4;
const PLAY_INTERVAL_MS = 120;
const byId = (id) => document.getElementById(id);
const timelines = JSON.parse(byId('timelines').textContent);
const slider = byId('frame');
let timeline;
let player;

function element(tag, text, className = '') {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function channelView({ label, text, findings }, scanned, released) {
  const view = element('pre', released > VISIBLE_UNITS ? '…' : '');
  let at = Math.max(0, released - VISIBLE_UNITS);
  for (const [start, end, entity] of findings) {
    if (end <= at || start >= released) continue;
    view.append(text.slice(at, start), element('b', entity, 'entity'));
    at = Math.min(end, released);
  }
  view.append(text.slice(at, released), element('mark', text.slice(released, scanned)));
  return [element('h3', label), view];
}

function show(wanted) {
  const { frames, channels } = timeline;
  const total = frames.length - 1;
  const index = Math.max(0, Math.min(total, wanted));
  const [held, sent] = frames[index];
  slider.value = index;
  for (const end of ['x1', 'x2']) byId('holds').lastChild.setAttribute(end, index + 0.5);
  byId('status').textContent = index === total
    ? 'End of stream: all ' + total + ' frames sent.'
    : 'Frame ' + (index + 1) + ' of ' + total + '. Bytes held: ' + held + '. Frames waiting: ' + (index + 1 - sent) + '.';

  const latest = new Map();
  for (let at = index; at >= 0 && latest.size < VISIBLE_CHANNELS; at--) {
    for (const mark of frames[at][2].toReversed()) {
      if (!latest.has(mark[0]) && latest.size < VISIBLE_CHANNELS) latest.set(mark[0], mark);
    }
  }
  const marks = [...latest.values()].sort((a, b) => a[0] - b[0]);
  byId('channels').replaceChildren(
    ...marks.flatMap(([channel, scanned, released]) => channelView(channels[channel], scanned, released)),
  );
  for (const view of document.querySelectorAll('pre')) view.scrollTop = view.scrollHeight;
  if (index === total) pause();
}

function largestHold() {
  const { frames } = timeline;
  return frames.reduce((best, [held], index) => (held > frames[best][0] ? index : best), 0);
}

/** The frames after which a finding has just been committed. */
function findingFrames() {
  const committed = timeline.channels.map(() => 0);
  return timeline.frames.flatMap(([, , marks], index) => {
    let isNew = false;
    for (const [channel, , released] of marks) {
      const { findings } = timeline.channels[channel];
      for (; findings[committed[channel]]?.[1] <= released; committed[channel]++) isNew = true;
    }
    return isNew ? index : [];
  });
}

function pause() {
  clearInterval(player);
  player = undefined;
  byId('play').textContent = 'Play';
}

function choose() {
  timeline = timelines[byId('recording').selectedIndex];
  const { frames } = timeline;
  const top = Math.max(1, frames[largestHold()][0]);
  const [path, cursor] = byId('holds').children;
  byId('holds').setAttribute('viewBox', '0 0 ' + frames.length + ' ' + top);
  path.setAttribute('d', 'M0 ' + top + frames.map(([held]) => 'V' + (top - held) + 'h1').join('') + 'V' + top);
  cursor.setAttribute('y2', top);
  slider.max = frames.length - 1;
  byId('finding').disabled = findingFrames().length === 0;
  show(largestHold());
}

byId('recording').append(...timelines.map(({ name }) => element('option', name)));
byId('recording').onchange = choose;
slider.oninput = () => show(slider.valueAsNumber);
byId('previous').onclick = () => show(slider.valueAsNumber - 1);
byId('next').onclick = () => show(slider.valueAsNumber + 1);
byId('largest').onclick = () => show(largestHold());
byId('finding').onclick = () => {
  const frames = findingFrames();
  show(frames.find((index) => index > slider.valueAsNumber) ?? frames[0]);
};
byId('holds').onclick = ({ clientX }) => {
  const { left, width } = byId('holds').getBoundingClientRect();
  show(Math.floor(((clientX - left) / width) * timeline.frames.length));
};
byId('play').onclick = () => {
  if (player) return pause();
  if (slider.value === slider.max) show(0);
  byId('play').textContent = 'Pause';
  player = setInterval(() => show(slider.valueAsNumber + 1), PLAY_INTERVAL_MS);
};
choose();
`;
