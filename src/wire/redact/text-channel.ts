import type { Splice } from '../../core/edits.js';
import type { Window } from '../../stream/window.js';
import { Channel } from './channel.js';
import type { JoinedText, TextPart } from './joined-text.js';

/** Text that is scanned as it comes. */
export class TextChannel extends Channel implements TextPart {
  /** Set before its first text. The response's next part goes on in the same one. */
  joined: JoinedText | undefined = undefined;
  /** The field that brought its first text, in a format that has several for one channel. */
  field: string | undefined = undefined;
  isSigned = false;
  settlesWhenIdle = false;

  protected scan(text: string): void {
    this.joined!.push(this, text);
  }

  override get steadyWindow(): Window | undefined {
    return this.joined?.windowOf(this);
  }

  get isInValue(): boolean {
    return this.joined?.isInValue === true;
  }

  settle(isCut: boolean): void {
    this.joined?.settle(isCut);
    this.hasEnded = true;
  }

  cutOff(): void {
    this.joined?.cutOff();
    this.dropHeld();
  }

  receive(edits: readonly Splice[] | undefined, judged: number): void {
    if (edits !== undefined) this.record(edits);
    this.advance(judged);
  }

  /** Where a copy's end stands in the latest text: an offset in each, from which they are the same. */
  align(copy: string, least: number): [inCopy: number, inChannel: number] | undefined {
    const recent = this.isClosed ? '' : (this.joined?.recent ?? '');
    let inRecent = recent.lastIndexOf(copy.slice(-least));
    if (inRecent < 0) return undefined;
    let inCopy = Math.max(0, copy.length - least);
    while (inCopy > 0 && inRecent > 0 && copy[inCopy - 1] === recent[inRecent - 1]) {
      inCopy--;
      inRecent--;
    }
    const inChannel = this.received - recent.length + inRecent;
    return inChannel < 0 ? undefined : [inCopy, inChannel];
  }
}
