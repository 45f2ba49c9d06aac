// Whether a growing text stands in the URL of something that a client loads by itself. An injected prompt may
// have written the text, so no state depends on a length, and what is in doubt counts as such a URL.

const MAX_WORD_LENGTH = 12;
const MAX_LABELS = 256;
const MAX_LABEL_LENGTH = 64;
const LOADING_TAG =
  /^<(?:img|image|feimage|use|source|video|audio|track|iframe|frame|embed|object|link|script|input|body|table)$/;
const LOADING_ATTRIBUTE = /^(?:src|srcset|srcdoc|imagesrcset|poster|background)$/;
/** Only these start anything. */
const OPENERS = /[[<(]/g;

/** Only quotes' and lists' marks stand before a definition in its line, which JSON may hold. */
const LINE_START = /(?:^|[\n\r"]|\\n)[ \t>*+\d.)-]*$/;
const MAX_MARKS = 32;

const isSpace = (char: string): boolean => char <= ' ';

/** `![alt](url)`, and the definition that `![alt][label]` refers to. */
class MarkdownImages {
  /** For each open bracket, whether it is an image's. */
  private brackets: boolean[] = [];
  private label = '';
  /** Code, HTML or an escape in an image's text may hide its brackets, so each link of the paragraph may be the image. */
  private isInDoubt = false;
  private closed: 'image' | 'link' | undefined = undefined;
  private parentheses = 0;
  /** What ends the `<…>` or the title that is open in the parentheses. */
  private closer = '';
  private definition: 'before' | 'word' | 'url' | undefined = undefined;
  private isInAngles = false;
  private startsLine = false;
  private hasImageReference = false;
  private readonly linkLabels = new Set<string>();
  private isEscaped = false;
  private isLineBlank = false;

  get isIdle(): boolean {
    const isOpen = this.brackets.length > 0 || this.parentheses > 0 || this.isInDoubt;
    return !isOpen && this.closed === undefined && this.definition === undefined;
  }

  get isInUrl(): boolean {
    const { definition } = this;
    return this.parentheses > 0 || definition === 'url' || (definition === 'word' && this.hasImageReference);
  }

  take(text: string, at: number): void {
    const char = text[at]!;
    const previous = text[at - 1] ?? '';
    const { closed } = this;
    const isEscaped = this.isEscaped && previous === '\\';
    this.closed = undefined;
    this.isEscaped = char === '\\' && !isEscaped;
    if (char === '\n' && this.isLineBlank) this.endParagraph();
    this.isLineBlank = char === '\n' || (this.isLineBlank && isSpace(char));
    if (this.definition !== undefined) this.takeInDefinition(char);
    // JSON doubles a backslash.
    if (this.parentheses > 0 && previous !== '\\') this.takeInParentheses(char, previous);
    if (closed !== undefined) this.takeAfterBracket(char, closed);
    if (char === '[' && !isEscaped) {
      if (this.brackets.length < MAX_LABELS) this.brackets.push(previous === '!');
      else this.isInDoubt = true;
      this.label = '';
      this.startsLine = LINE_START.test(text.slice(Math.max(0, at - MAX_MARKS), at));
    } else if (char === ']' && !isEscaped) {
      this.closed = this.brackets.pop() || this.isInDoubt ? 'image' : 'link';
    } else if (this.brackets.length > 0) {
      if (this.label.length < MAX_LABEL_LENGTH) this.label += char;
      if ('`<\\'.includes(char) && this.brackets.includes(true)) this.isInDoubt = true;
    }
  }

  private takeAfterBracket(char: string, closed: 'image' | 'link'): void {
    const label = this.label.toLowerCase();
    if (closed === 'image') {
      if (char === '(') this.parentheses ||= 1;
      else this.hasImageReference = true;
    }
    // An image may still refer to a definition that no link has used.
    if (char === ':' && this.startsLine) {
      const isLinks = !this.hasImageReference && (this.linkLabels.has(label) || label.startsWith('^'));
      if (!isLinks) this.definition = 'before';
    } else if (char !== '(' && this.linkLabels.size < MAX_LABELS) {
      this.linkLabels.add(label);
    }
  }

  private takeInParentheses(char: string, previous: string): void {
    if (this.closer !== '') this.closer = char === this.closer ? '' : this.closer;
    else if (char === '<') this.closer = '>';
    else if ((char === '"' || char === "'") && isSpace(previous)) this.closer = char;
    else if (char === '(') this.parentheses++;
    else if (char === ')') this.parentheses--;
  }

  private takeInDefinition(char: string): void {
    if (this.definition === 'before') {
      if (char === '>') return;
      this.isInAngles = char === '<';
    }
    if (!isSpace(char)) {
      if (this.definition !== 'url') this.definition = '/\\&?.'.includes(char) ? 'url' : 'word';
    } else if (this.definition !== 'before' && (char === '\n' || !this.isInAngles)) {
      this.definition = undefined;
    }
  }

  private endParagraph(): void {
    this.brackets = [];
    this.parentheses = 0;
    this.closer = '';
    this.isInDoubt = false;
    this.definition = undefined;
  }
}

/** Attributes such as `src`, and CSS's `url(…)`. A quote may hide where a tag ends, so its end is not looked for. */
class HtmlImages {
  private readonly tags = new Set<string>();
  private isInLink = false;
  /** The last word, with the `<` before it. */
  private word = '';
  private isWordOpen = false;
  private awaitsValue = false;
  /** What ends each value that is open. A space stands for the end of one with no quotes. */
  private closers = '';

  get isIdle(): boolean {
    return this.tags.size === 0 && this.closers === '' && !this.isWordOpen;
  }

  get isInUrl(): boolean {
    return this.closers !== '' || this.awaitsValue;
  }

  openCssUrl(): void {
    this.open(')');
  }

  take(char: string): void {
    if (this.closers !== '')
      this.closers = this.closers.replace(isSpace(char) || char === '>' ? ' ' : char, '');
    if (this.awaitsValue && !isSpace(char) && char !== '\\') {
      this.open(char === '"' || char === "'" ? char : ' ');
      this.awaitsValue = false;
    }
    const lower = char.toLowerCase();
    if (lower >= 'a' && lower <= 'z') {
      if (!this.isWordOpen) this.word = '';
      if (this.word.length < MAX_WORD_LENGTH) this.word += lower;
      this.isWordOpen = true;
      return;
    }
    if (this.isWordOpen && this.word.startsWith('<')) {
      if (LOADING_TAG.test(this.word)) this.tags.add(this.word);
      this.isInLink = this.word === '<a';
    }
    if (char === '=') this.awaitsValue = this.loads(this.word);
    this.isWordOpen = char === '<';
    if (!isSpace(char)) this.word = char === '<' ? char : '';
  }

  private open(closer: string): void {
    if (!this.closers.includes(closer)) this.closers += closer;
  }

  private loads(attribute: string): boolean {
    const { tags } = this;
    if (attribute === 'href')
      return !this.isInLink && ['<image', '<feimage', '<use', '<link'].some((tag) => tags.has(tag));
    return attribute === 'data' ? tags.has('<object') : tags.size > 0 && LOADING_ATTRIBUTE.test(attribute);
  }
}

export class ImagePosition {
  private readonly markdown = new MarkdownImages();
  private readonly html = new HtmlImages();

  get isInUrl(): boolean {
    return this.markdown.isInUrl || this.html.isInUrl;
  }

  get isIdle(): boolean {
    return this.markdown.isIdle && this.html.isIdle;
  }

  /** The units before `from` must be the ones that it followed last. */
  follow(text: string, from: number): void {
    const { markdown, html } = this;
    for (let at = from; at < text.length; at++) {
      if (this.isIdle) {
        OPENERS.lastIndex = at;
        if (!OPENERS.test(text)) return;
        at = OPENERS.lastIndex - 1;
      }
      const char = text[at]!;
      if (char === '[' || !markdown.isIdle) markdown.take(text, at);
      html.take(char);
      if (char === '(' && /[:\s,]url$/i.test(text.slice(Math.max(0, at - 4), at))) html.openCssUrl();
    }
  }
}
