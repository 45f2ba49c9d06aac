import client from 'prom-client';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createScanner, prometheusObserver } from '../../src/index.js';
import { CHAT_END, chat, pushText, SSN, sse, toolChunk } from '../support/wire.js';

const EVENTS = ['processed', 'held', 'finding', 'overflow', 'partialRedaction', 'closed'];

/** A scanner whose events are kept, on a clock that only the test moves. */
function observed(options = {}) {
  const clock = { now: 0 };
  vi.spyOn(performance, 'now').mockImplementation(() => clock.now);
  const seen = Object.fromEntries(EVENTS.map((event) => [event, []]));
  const observer = Object.fromEntries(
    EVENTS.map((event) => [
      event,
      (...values) => seen[event].push(...values.filter((each) => each !== undefined)),
    ]),
  );
  return { clock, seen, scanner: createScanner({ entities: ['US_SSN'], observer, ...options }) };
}

afterEach(() => vi.restoreAllMocks());

describe('an observer', () => {
  it('gets hold time apart from processing time', () => {
    const { clock, seen, scanner } = observed();
    const text = scanner.text({ onFinding: () => (clock.now += 250) });
    text.push('SSN 412-');
    clock.now += 1000;
    text.push('55-');
    clock.now += 2000;
    expect(text.push('7301, ok') + text.end()).toBe('<US_SSN>, ok');
    expect(seen).toMatchObject({ held: [3.25, 2.25], finding: ['US_SSN'], closed: ['ended'] });
    expect(seen.processed).toEqual([0, 4, 0, 7, 0.25, 0, 0, 0]);
  });

  it('times each delta of a stream that always holds something', () => {
    const { clock, seen, scanner } = observed({ entities: ['EMAIL_ADDRESS'] });
    const frames = scanner.frames();
    for (const text of ['one', ' two', ' three']) {
      frames.push(text, [{ channel: 'a', text }]);
      clock.now += 1000;
    }
    frames.end();
    expect(seen.held).toEqual([1, 1, 1]);
  });

  it('times a held tool call', () => {
    const { clock, seen, scanner } = observed();
    const wire = scanner.wire();
    for (const frames of [sse(toolChunk('{"a":')), sse(toolChunk('1')), sse(toolChunk('}')), CHAT_END]) {
      pushText(wire, frames);
      clock.now += 1000;
    }
    expect(seen.held).toEqual([2]);
  });

  it('is told once how each stream closed', () => {
    const { seen, scanner } = observed({ operators: { US_SSN: 'block' } });
    const blocked = scanner.wire();
    pushText(blocked, chat(`${SSN}, `));
    blocked.end();
    blocked.abort();
    scanner.body(Buffer.from('{'));
    scanner.frames().abort();
    const text = scanner.text({ onFinding: () => text.abort() });
    text.push(`${SSN}, `);
    expect(seen.closed).toEqual(['blocked', 'BLOCKED', 'failed', 'MALFORMED_FRAME', 'aborted', 'aborted']);
  });

  it('cannot break a stream', () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const processed = () => {
      throw new Error('full');
    };
    const text = createScanner({ observer: { processed } }).text();
    expect(text.push(SSN) + text.end()).toBe('<US_SSN>');
    expect(warn).toHaveBeenCalledOnce();
  });

  it.each([{}, { finding: 1 }, new client.Registry(), 'on'])('is refused if it is not one', (observer) => {
    expect(() => createScanner({ observer })).toThrow(/Option observer must/);
  });

  it('that is absent costs no clock reading', () => {
    const wire = createScanner().wire();
    const now = vi.spyOn(performance, 'now');
    pushText(wire, chat('SSN ', SSN) + CHAT_END);
    expect(now).not.toHaveBeenCalled();
  });
});

describe('prometheusObserver', () => {
  it('records every metric', async () => {
    const registry = new client.Registry();
    const scanner = createScanner({
      entities: ['US_SSN'],
      observer: prometheusObserver(client, { registry, prefix: 'p_' }),
    });
    const text = scanner.text({ maxHoldBytes: 4, onHoldOverflow: 'emit' });
    for (const delta of ['412-55', '-7301', ', ok']) text.push(delta);
    text.end();
    scanner.body(Buffer.from('{'));
    expect((await registry.metrics()).split('\n')).toEqual(
      expect.arrayContaining([
        'p_processing_seconds_count 5',
        'p_held_bytes_sum 4',
        'p_hold_seconds_count 1',
        'p_findings_total{entity="US_SSN"} 1',
        'p_overflows_total 1',
        'p_partial_redactions_total 1',
        'p_streams_total{state="ended"} 1',
        'p_failures_total{code="MALFORMED_FRAME"} 1',
      ]),
    );
    expect(await client.register.metrics()).not.toContain('p_');
  });

  it('says that it needs the module', () => {
    expect(() => prometheusObserver(client.register)).toThrow(/prom-client module/);
  });
});
