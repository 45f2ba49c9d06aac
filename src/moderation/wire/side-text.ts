import type { SideText } from '../../wire/redact/released.js';
import { JsonText } from '../review/json-text.js';

/** UTF-16 units of a place's earlier strings that are read again with its new ones. */
const CONTEXT = 512;
const MAX_PLACES = 4096;
/** Equal strings may be the letters of a word, up to this many in a row. Then they are a constant. */
const MAX_REPEATS = 8;
/** Base64, alone or as a data URL: an image or an embedding, which no text classifier can read. */
const BINARY = /^(?:data:[\w/.+-]+;base64,)?[\w+/=-]{256}[\w+/=-]*$/;

/** The strings that successive frames have in one place. */
export interface Place {
  /** Of all its strings, in UTF-16 units. */
  length: number;
  last: string;
  /** How often `last` has come again. */
  repeats: number;
  /** The end of those that were taken, joined. */
  before: string;
  fresh: string[];
}

/** Collects side text. A place whose string changes may be streaming, so its strings are also read joined. */
export class SideTexts {
  /** UTF-16 units that have not been taken. */
  length = 0;
  private readonly places = new Map<string, Place>();
  private readonly dirty = new Set<Place>();

  /** Takes one frame's side text. Returns the places that got more, and may go on. */
  add(texts: readonly SideText[]): Place[] {
    const growing: Place[] = [];
    const counts = new Map<string, number>();
    for (const { place: name, text, isJson, form } of texts) {
      // Several strings of a frame may have one place, and only pieces are then one text.
      const ordinal = form === 'piece' ? 0 : (counts.get(name) ?? 0);
      counts.set(name, ordinal + 1);
      const place = this.note(`${name} ${ordinal}`, isJson ? JsonText.decode(text) : text, form);
      if (place !== undefined && form !== 'whole') growing.push(place);
    }
    return growing;
  }

  /** All that is new since the last call, as one text to judge. */
  take(): string {
    const lines: string[] = [];
    for (const place of this.dirty) {
      const joined = place.before + place.fresh.join('');
      if (place.before !== '' || place.fresh.length > 1) lines.push(joined);
      lines.push(place.fresh.join('\n'));
      // From the start of a word, where there is one.
      place.before = joined.length <= CONTEXT ? joined : joined.slice(-CONTEXT).replace(/^\w{1,32}/, '');
      place.fresh = [];
    }
    this.dirty.clear();
    this.length = 0;
    return lines.join('\n');
  }

  /** Returns the place if the text is new to it. */
  private note(name: string, text: string, form: SideText['form']): Place | undefined {
    if (text === '' || BINARY.test(text)) return undefined;
    const place = this.places.get(name) ?? { length: 0, last: '', repeats: 0, before: '', fresh: [] };
    if (this.places.size < MAX_PLACES) this.places.set(name, place);
    const hasNeverChanged = place.length === place.last.length && form === 'string';
    if (place.last === text && form !== 'piece') {
      place.repeats++;
      if (form === 'whole' || hasNeverChanged || place.repeats > MAX_REPEATS) return undefined;
    } else {
      // What looked like a constant was the start of a text.
      if (hasNeverChanged && place.repeats > 0 && place.repeats <= MAX_REPEATS)
        this.append(place, place.last.repeat(place.repeats));
      place.last = text;
      place.repeats = 0;
    }
    this.append(place, text);
    return place;
  }

  private append(place: Place, text: string): void {
    place.fresh.push(text);
    place.length += text.length;
    this.dirty.add(place);
    this.length += text.length;
  }
}
