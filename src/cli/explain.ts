import { createScanner } from '../scanner.js';
import type { Command } from './command.js';
import { print, table } from './output.js';
import { configFromFlags, SCANNER_FLAGS } from './scanner-flags.js';

const UNBOUNDED_NOTE =
  'An unbounded span costs little with the adaptive horizon, which holds only text that could still\n' +
  'match. The fixed horizon cannot stream it. "commit-horizon tune" measures the hold on your traffic.';

export const command: Command = {
  operands: '',
  details: 'A span is the longest match in UTF-8 bytes, worked out from the patterns alone.',
  flags: {
    config: SCANNER_FLAGS.config,
    entities: SCANNER_FLAGS.entities,
    json: { about: 'Print JSON' },
  },
  examples: [
    'commit-horizon explain --entities CREDIT_CARD,US_SSN',
    'commit-horizon explain --config pii.yaml --json',
  ],

  async run(flags) {
    const { maxSpan, recognizers } = createScanner(configFromFlags(flags, ['proxy', 'operators']).scanner);
    if (flags.json) return print(JSON.stringify({ maxSpan, recognizers }, null, 2));
    const rows = recognizers.map((recognizer) => [recognizer.entity, String(recognizer.maxSpan)]);
    await print(table([['Recognizer', 'Span (bytes)'], ...rows, ['Whole set', String(maxSpan)]]));
    if (maxSpan === 'unbounded') await print(`\n${UNBOUNDED_NOTE}`);
  },
};
