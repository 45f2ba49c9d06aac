// A client may send a text in pieces, which the provider joins. Their messages wait here until no value can run on
// into the next, or the client is silent.

import { applyEdits, type Splice } from '../../core/edits.js';
import { patching } from '../../core/rewrite.js';
import { inSlices, type Work } from '../../core/work.js';
import type { PendingFinding } from '../../detect/findings.js';
import { parsingRequest } from '../../formats/walk-request.js';
import type { JsonNode } from '../../json/node.js';
import { editsOfString } from '../../json/string-edits.js';
import { FILLER } from '../../vault/mask/seams.js';
import type { SessionContext } from './context.js';
import { JoinedPieces, MAX_VALUE_LENGTH } from './joined-pieces.js';
import { MESSAGE_BYTES } from './sequence.js';

const MAX_HELD_BYTES = 4 * 1024 * 1024;
/** A longer text is read again only once it has grown by an eighth, which keeps the time linear. */
const ALWAYS_READ = 1024;

export interface ClientMessage {
  bytes: Buffer;
  isBinary: boolean;
  /** Undefined for plain text. */
  root: JsonNode | undefined;
  /** A text in it that the model has read together with its neighbours. */
  readText?: string | undefined;
}

export interface PieceMessage extends ClientMessage {
  text: string;
  /** The string that has the text. Undefined if that is all of the message. */
  node: JsonNode | undefined;
  isGuess: boolean;
}

/** `cut` is an end that we guess, after which the text may still go on. */
export type End = 'complete' | 'cut';

const pathOf = (node: JsonNode | undefined): string =>
  node === undefined ? '' : `${pathOf(node.parent)}.${node.key ?? ''}`;

/** All of a message but its text. */
const frameOf = ({ bytes, node }: PieceMessage): string =>
  node ? bytes.toString('latin1', 0, node.start) + bytes.toString('latin1', node.end) : '';

function* edited({ bytes, isBinary, node, text }: PieceMessage, edits: Splice[]): Work<ClientMessage> {
  if (node === undefined)
    return { bytes: Buffer.from(applyEdits(text, 0, edits)), isBinary, root: undefined };
  const patched = yield* patching(bytes, yield* editsOfString(node, edits));
  return { bytes: patched, isBinary, root: yield* parsingRequest(patched) };
}

export class HeldPieces {
  /** Of the messages that wait. */
  bytes = 0;
  private held: PieceMessage[] = [];
  /** In UTF-16 units: their text, and how much of it there was when it was last read. */
  private length = 0;
  private readLength = 0;
  /** The end of the text that has left, as the client wrote it. */
  private sent = '';
  private path: string | undefined = undefined;

  constructor(private readonly session: SessionContext) {}

  /** The first that waits. */
  get first(): ClientMessage | undefined {
    return this.held[0];
  }

  /** The piece belongs to another text, so what waits must leave first. */
  isOther(piece: PieceMessage): boolean {
    return pathOf(piece.node) !== this.path;
  }

  add(piece: PieceMessage): void {
    if (this.isOther(piece)) this.sent = '';
    this.path = pathOf(piece.node);
    this.held.push(piece);
    this.bytes += piece.bytes.length + MESSAGE_BYTES;
    this.length += piece.text.length;
  }

  /** Takes out the messages that may leave: all of them at an `end`. If it throws, all are dropped. */
  async take(end?: End): Promise<ClientMessage[]> {
    const isFull = this.length > MAX_VALUE_LENGTH || this.bytes > MAX_HELD_BYTES;
    const how = end ?? (isFull ? 'cut' : undefined);
    if (!how && this.length > ALWAYS_READ && this.length < this.readLength * 1.125) return [];
    const { held, sent, session } = this;
    const texts = held.map(({ text }) => text);
    const joined = new JoinedPieces(session.policy.scanner.detector, sent, texts);
    let count = held.length;
    try {
      if (count === 0 || (count === 1 && sent === '' && how === 'complete')) return held;
      const breaks = how ? [count] : joined.breaks();
      const names = count > 1 && breaks.length > 0 ? await this.namesIn(joined) : undefined;
      if (breaks.length > 0)
        await inSlices(joined.reading(session.exchange.socketVault, names ?? [], how === 'cut'));
      count = breaks.find((each) => joined.canBreakAfter(each)) ?? 0;
      return count === 0
        ? []
        : await inSlices(this.masking(joined, held.slice(0, count), names !== undefined));
    } finally {
      // The rest of a value that was refused must be refused too.
      if (how === 'complete') this.sent = '';
      else if (count > 0) this.sent = joined.contextAfter(count);
      this.keep(held.slice(count));
    }
  }

  private keep(held: PieceMessage[]): void {
    this.held = held;
    this.bytes = held.reduce((sum, { bytes }) => sum + bytes.length + MESSAGE_BYTES, 0);
    this.length = this.readLength = held.reduce((sum, { text }) => sum + text.length, 0);
  }

  /** Undefined without a model. */
  private namesIn(joined: JoinedPieces): Promise<PendingFinding[]> | undefined {
    return this.session.exchange.askModel((names) => joined.findingNames(names));
  }

  private *masking(joined: JoinedPieces, pieces: PieceMessage[], isRead: boolean): Work<ClientMessage[]> {
    const isGuess = pieces.some((piece) => piece.isGuess);
    const all = yield* joined.masking(this.session.exchange.socketVault, pieces.length, isGuess);
    const messages: ClientMessage[] = [];
    for (const [at, piece] of pieces.entries()) {
      const [edits, before] = [all[at]!, pieces[at - 1]];
      const text = applyEdits(piece.text, 0, edits);
      if (text === '' && frameOf(piece) === frameOf(before!)) continue;
      // An empty text is refused, or ends the input.
      if (text === '') edits[0]!.replacement = FILLER;
      // Half a word would mislead the model, but a name that follows a word at once shows only by itself.
      const mayHideName = isGuess || (/^\p{Lu}/u.test(text) && /\S/.test(before?.text.at(-1) ?? ''));
      const message = edits.length === 0 ? piece : yield* edited(piece, edits);
      messages.push({ ...message, readText: isRead && !mayHideName ? text : undefined });
    }
    return messages;
  }
}
