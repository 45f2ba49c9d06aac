import { wrongArgument } from '../core/errors.js';
import { type Session, SessionStream } from './session.js';
import type { RedactionStream } from './types.js';
import type { Window } from './window.js';

/** The channel that findings in a plain text are reported on. */
export const TEXT_CHANNEL = 'text';

/** One channel: strings in, strings out. */
export interface TextStream extends RedactionStream {
  /** Returns what is safe to send now, possibly ''. */
  push(text: string): string;
  /** Returns the rest. */
  end(): string;
}

export class TextRedactor extends SessionStream implements TextStream {
  private readonly window: Window;

  constructor(session: Session) {
    super(session);
    this.window = session.openWindow(TEXT_CHANNEL);
    this.window.output = '';
  }

  push(text: string): string {
    if (typeof text !== 'string') throw wrongArgument('text', 'a string', text);
    if (!this.session.enter()) return '';
    let safe = '';
    try {
      safe = this.window.push(text);
    } catch (thrown) {
      this.session.stop(thrown);
    }
    return this.leave(safe);
  }

  end(): string {
    if (!this.session.enter()) return '';
    try {
      this.session.finish();
    } catch (thrown) {
      this.session.stop(thrown);
    }
    return this.leave('');
  }

  private leave(safe: string): string {
    const output = this.window.output!;
    if (!this.session.leave()) return '';
    if (output === '') return safe;
    this.window.output = '';
    return output;
  }
}
