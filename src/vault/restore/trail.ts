// The text that a response has had so far. Most has no placeholder, so it is read late, and prose not at all.

import { JsonPosition } from '../places/json-position.js';
import { CONTEXT_LENGTH } from '../places/surroundings.js';
import { ImagePosition } from './image-position.js';

export class Trail {
  /** The end of what was read. */
  #read = '';
  #unread = '';
  #hasOpener = false;
  readonly #json = new JsonPosition();
  #images: ImagePosition | undefined = undefined;

  /** `hasOpener`: the text may have what starts JSON, a link, a tag or a URL in CSS. */
  append(text: string, hasOpener: boolean): void {
    this.#unread += text;
    this.#hasOpener ||= hasOpener;
    if (this.#unread.length < CONTEXT_LENGTH) return;
    if (this.#hasOpener || !this.#json.isIdle || this.#images?.isIdle === false) {
      this.#catchUp();
    } else {
      this.#json.offset += this.#unread.length;
      this.#read = this.#unread;
      this.#unread = '';
    }
  }

  get before(): string {
    this.#catchUp();
    return this.#read.slice(-CONTEXT_LENGTH);
  }

  get json(): JsonPosition {
    this.#catchUp();
    return this.#json;
  }

  get isInImageUrl(): boolean {
    this.#catchUp();
    return this.#images?.isInUrl === true;
  }

  #catchUp(): void {
    if (this.#unread === '') return;
    const text = this.#read + this.#unread;
    this.#json.follow(text, this.#read.length);
    this.#images ??= new ImagePosition();
    this.#images.follow(text, this.#read.length);
    this.#read = text.slice(-CONTEXT_LENGTH);
    this.#unread = '';
    this.#hasOpener = false;
  }
}
