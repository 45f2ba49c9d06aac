import { asOwnError } from '../../core/errors.js';
import type { Stage } from '../../core/stage.js';
import { fellBehind, MAX_BACKLOG_BYTES } from '../shadow-copy.js';
import type { Audit } from './audit.js';

/** Ends the report when the stage is over. */
function audited<Chunk>(stage: Stage<Chunk>, audit: Audit): Stage<Chunk> {
  const step = (run: () => Chunk[], isLast: boolean): Chunk[] => {
    let output: Chunk[];
    try {
      output = run();
    } catch (thrown) {
      audit.stopped(asOwnError(thrown));
      throw thrown;
    }
    if (stage.error !== undefined) audit.stopped(stage.error);
    if (stage.error !== undefined || isLast) audit.finish('ended');
    return output;
  };
  return {
    lookahead: stage.lookahead,
    push: (chunk) => step(() => stage.push(chunk), false),
    end: () => step(() => stage.end(), true),
    abort() {
      stage.abort();
      audit.finish('aborted');
    },
    get error() {
      return stage.error;
    },
    get hasToldClient() {
      return stage.hasToldClient;
    },
  };
}

/** Passes each chunk as it is. The stage reads them too, until it stops. */
function shadowed<Chunk>(stage: Stage<Chunk>, audit: Audit | undefined): Stage<Chunk> {
  const { lookahead } = stage;
  let isOver = false;
  let hasEnded = false;
  const giveUp = (): void => {
    isOver = true;
    stage.abort();
  };
  const rehearse = (run: () => void): void => {
    try {
      if (!isOver) run();
      if (stage.error !== undefined) giveUp();
    } catch {
      giveUp();
    }
  };
  const read = (chunk: Chunk): void => rehearse(() => stage.push(chunk));
  const end = (): void => rehearse(() => stage.end());
  return {
    push(chunk) {
      if (lookahead === undefined) read(chunk);
      else if (lookahead.backlog <= MAX_BACKLOG_BYTES) lookahead.push(chunk, read);
      else {
        audit?.stopped(fellBehind());
        giveUp();
      }
      return [chunk];
    },
    end() {
      hasEnded = true;
      if (lookahead === undefined) end();
      else void lookahead.end(end);
      return [];
    },
    // After the end, a model may still be reading.
    abort: () => void (hasEnded || giveUp()),
    error: undefined,
  };
}

/** The stage with the options `onReport` and `shadow` applied. */
export function supervised<Chunk>(
  stage: Stage<Chunk>,
  audit: Audit | undefined,
  shadow: boolean | undefined,
): Stage<Chunk> {
  const reporting = audit ? audited(stage, audit) : stage;
  return shadow ? shadowed(reporting, audit) : reporting;
}
