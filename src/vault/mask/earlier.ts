// A socket's message goes on from those before it, and repeats none. So does a request whose history the provider
// keeps. This has what a bare reply or result in it may answer.

import { detached } from '../../core/detached.js';
import { RecentMap } from '../../core/recent-map.js';
import { type Holder, stringOf } from '../../formats/request.js';
import type { Call } from '../../formats/sockets/protocol.js';
import { locateJson } from '../../json/parser.js';
import type { Said } from '../../stream/journal.js';
import { wordsOfCall } from './calls.js';
import { MAX_QUESTION_LENGTH } from './questions.js';

const MAX_CALLS = 256;

export interface Prose {
  text: string;
  holder: Holder;
}

export class Earlier {
  #prose: Prose | undefined = undefined;
  /** The words of each, by its id. */
  readonly #calls = new RecentMap<string>(MAX_CALLS);

  /** The end of the latest that either side has written. */
  get prose(): Prose | undefined {
    return this.#prose;
  }

  noteProse(text: string, holder: Holder): void {
    this.#prose = { text: detached(text.slice(-MAX_QUESTION_LENGTH)), holder };
  }

  noteCall(call: Call): void {
    const id = stringOf(call.id);
    if (id === undefined || call.input === undefined) return;
    this.#calls.set(detached(id), detached(wordsOfCall(stringOf(call.name), [call.input])));
  }

  noteSaid(said: Said): void {
    if ('prose' in said) this.noteProse(said.prose, 'assistant');
    else {
      const input = locateJson({ text: said.input, unit: 'text' });
      this.#calls.set(said.id, wordsOfCall(said.name, input && [input]));
    }
  }

  wordsOfCall(ids: readonly string[]): string | undefined {
    return ids.map((id) => this.#calls.get(id)).find(Boolean);
  }
}
