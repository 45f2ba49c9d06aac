import { expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { describeCorpus, recordings } from '../support/corpus.js';

describeCorpus('the default preset on recorded streams', () => {
  it('finds nothing', () => {
    const scanner = createScanner();
    const touched = recordings().filter(({ format, bytes }) => {
      const wire = scanner.wire(format);
      wire.push(bytes);
      wire.end();
      return wire.state !== 'ended' || wire.stats.findings > 0;
    });
    expect(touched.map(({ name }) => name)).toEqual([]);
  });

  it.for([
    [['default'], 4, 13],
    [['default', 'personal'], 4, 14],
  ])(
    '%j holds at most %d bytes on average and %d at p99',
    async ([entities, most, mostAtP99], { annotate }) => {
      const scanner = createScanner({ entities });
      const holds = recordings('openai-chat').flatMap(({ bytes }) => {
        const wire = scanner.wire('openai-chat');
        const frames = bytes.toString().split(/(?<=\n\r?\n)/);
        return frames.map((frame) => {
          wire.push(Buffer.from(frame));
          // Tool arguments are held whole, whatever the patterns.
          const texts = wire.windows().filter(({ channel }) => !/tool|function_call/.test(channel));
          return texts.reduce((sum, { heldBytes }) => sum + heldBytes, 0);
        });
      });
      holds.sort((a, b) => a - b);
      const mean = holds.reduce((sum, hold) => sum + hold) / holds.length;
      const p99 = holds[Math.floor(holds.length * 0.99)];
      await annotate(`mean ${mean.toFixed(2)}, p99 ${p99}, ${holds.length} frames`);
      expect(mean).toBeLessThanOrEqual(most);
      expect(p99).toBeLessThanOrEqual(mostAtP99);
    },
  );
});
