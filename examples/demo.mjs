// Streams a short OpenAI answer through a scanner, and shows each frame going in, held, and out.
import { createScanner } from 'commit-horizon';

const deltas = [
  'Your',
  ' card',
  ' 4929',
  ' 1827',
  ' 3645',
  ' 5011',
  ' is',
  ' on',
  ' file',
  '.',
  ' Write',
  ' to',
  ' ana',
  '@nor',
  'vale',
  '.com',
  ' for',
  ' 24',
  ' hour',
  ' help',
  '.',
];

const frameOf = (delta, finish_reason = null) =>
  Buffer.from(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
const textOf = (frame) =>
  JSON.parse(Buffer.from(frame).subarray('data: '.length)).choices[0].delta.content ?? '';
const printRow = (frameIn, held, framesOut) =>
  console.log(`${frameIn.padEnd(12)}${held.padEnd(28)}${framesOut}`.trimEnd());

const wire = createScanner().wire('openai-chat');
let sent = '';
let received = '';

function show(label, frames) {
  const texts = frames.map(textOf);
  received += texts.join('');
  const held = wire.heldBytes > 0 ? JSON.stringify(sent.slice(-wire.heldBytes)) : '';
  printRow(label, held, texts.map((text) => JSON.stringify(text)).join(' '));
}

printRow('FRAME IN', 'HELD', 'FRAMES OUT');
for (const content of deltas) {
  sent += content;
  show(JSON.stringify(content), wire.push(frameOf({ content })));
}
show('(stop)', [...wire.push(frameOf({}, 'stop')), ...wire.end()]);

console.log(`\nThe model wrote:  ${sent}\nThe client read:  ${received}`);
