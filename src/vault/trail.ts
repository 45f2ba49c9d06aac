// The text that a response has had so far. Most has no placeholder, so it is read late and in long stretches.

import { ImagePosition } from './image-position.js';
import { JsonPosition } from './json-position.js';
import { CONTEXT_LENGTH } from './surroundings.js';

/** UTF-16 units. */
const MAX_UNREAD = 2048;

export class Trail {
  /** The end of what was read. */
  #read = '';
  #unread = '';
  readonly #json = new JsonPosition();
  #images: ImagePosition | undefined = undefined;

  append(text: string): void {
    this.#unread += text;
    if (this.#unread.length > MAX_UNREAD) this.#catchUp();
  }

  get before(): string {
    this.#catchUp();
    return this.#read;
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
    this.#json.followRest(text, this.#read.length);
    this.#images ??= new ImagePosition();
    this.#images.follow(text, this.#read.length);
    this.#read = text.slice(-CONTEXT_LENGTH);
    this.#unread = '';
  }
}
