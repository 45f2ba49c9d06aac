// A model has no horizon that can be computed, so it gets a chosen one. A text is cut into segments by a rule
// that depends on the text alone, which gives the same result for every split. All offsets are UTF-16 units.

/** A sentence longer than both together is cut within the first, and judged with the text that follows. */
const MAX_LENGTH = 256;
const AFTER = 64;
const BEFORE = 64;

/** A full stop after one of these may be inside a name or an address. */
const ABBREVIATION = String.raw`(?<![\p{L}\p{N}])(?:\p{Lu}|\d\d?|Mrs?|Ms|Mx|Dra?|Prof|Sra?|Jr|Mme|Ste?|Mt|Ft|No|Apt|Ave?|Rd|Rev|Hon|Gen|Sen|Gov|e\.g|i\.e|vs)`;
const SENTENCE_END = new RegExp(
  String.raw`[\n。！？]|(?:[!?…؟।]|\.(?<!${ABBREVIATION}\.))["'”’)\]*_]{0,4}\s`,
  'u',
);
/** Where to cut a long sentence, best first: no name has a comma, or two words in lower case. */
const CUTS = [/^.*(?:[,;:]\s|[，、；]|\s\p{Ll}+\s(?=\p{Ll}))/su, /^.*\s/su, /^.*[^\p{L}\p{M}\p{N}_]/su];

/** `text` is what the model reads. The segment stands in it from `from` to `to`, and in the whole text at `start`. */
export interface Segment {
  text: string;
  from: number;
  to: number;
  start: number;
}

const wholeCharacters = (text: string): string => text.replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');

function cutOfLong(sentence: string): number {
  const half = MAX_LENGTH / 2;
  const head = sentence.slice(0, MAX_LENGTH).replace(/[\ud800-\udbff]$/, '');
  for (const cut of CUTS) {
    const length = cut.exec(head)?.[0].length ?? 0;
    if (length >= half) return length;
  }
  return head.length;
}

export class Segmenter {
  /** The end of the last segment. */
  horizon = 0;
  private rest = '';

  constructor(
    private readonly take: (segment: Segment) => void,
    private before = '',
  ) {}

  /** Never quiet: text waits for its segment's end. */
  push(text: string): boolean {
    this.rest += text;
    for (;;) {
      const head = this.rest.slice(0, MAX_LENGTH + AFTER);
      const end = SENTENCE_END.exec(head);
      if (end !== null) this.cut(end.index + end[0].length, '');
      else if (head.length < MAX_LENGTH + AFTER) return false;
      else {
        const length = cutOfLong(head);
        this.cut(length, wholeCharacters(head.slice(length, length + AFTER)));
      }
    }
  }

  settle(): void {
    if (this.rest !== '') this.cut(this.rest.length, '');
  }

  private cut(length: number, after: string): void {
    const { before, horizon: start } = this;
    const text = before + this.rest.slice(0, length);
    this.rest = this.rest.slice(length);
    this.horizon += length;
    // Half a word would mislead the model.
    this.before =
      text.length > BEFORE ? wholeCharacters(text.slice(-BEFORE).replace(/^\S*\s(?=.*\S)/s, '')) : text;
    this.take({ text: text + after, from: before.length, to: text.length, start });
  }
}
