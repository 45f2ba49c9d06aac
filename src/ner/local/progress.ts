import type { LocalNerProgress } from './options.js';

const VERBS = { download: 'Downloading', convert: 'Converting' };
const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);

/** One line for each step, redrawn on a terminal. A log gets a line for each quarter, or each 100 MB. */
export function progressLine(output: { isTTY?: boolean; write(text: string): unknown }) {
  let shown = '';
  return ({ model, step, done, total }: LocalNerProgress): void => {
    const amount = `${megabytes(done)}${total === undefined ? '' : ` of ${megabytes(total)}`} MB`;
    const line = `${VERBS[step]} ${model}: ${amount}`;
    if (output.isTTY) {
      // The cursor stays at the left, so that an error overwrites the line and does not continue it.
      output.write(`\x1b[K${line}${done === total ? '\n' : '\r'}`);
      return;
    }
    const mark = `${step} ${Math.floor(total ? (4 * done) / total : done / 1e8)}`;
    if (mark !== shown) output.write(`${line}\n`);
    shown = mark;
  };
}
