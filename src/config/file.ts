import { dirname, resolve } from 'node:path';
import type { Document, LineCounter, Node, YAMLError } from 'yaml';
import { encodingOf } from '../core/decode.js';
import { type CommitHorizonError, invalidConfig, type KeyPath } from '../core/errors.js';
import { readNamedFile } from '../core/files.js';
import { formatPath, looseKey } from '../core/shape.js';

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;

const PRESIDIO_NAMES = { default_score_threshold: 'minScore', supported_entities: 'entities' };

const QUOTING_HINT = " Write a pattern, or text with punctuation, in 'single quotes'.";
const SYNTAX_MESSAGES: Partial<Record<YAMLError['code'], string>> = {
  MULTIPLE_DOCS: 'A second document starts here. A config file holds one.',
  BAD_DQ_ESCAPE: "A backslash in double quotes must be doubled. In YAML, 'single quotes' need no doubling.",
  DUPLICATE_KEY: 'This key is set twice.',
  TAB_AS_INDENT: 'YAML is indented with spaces, not tabs.',
};

/** Marks of pasted text, which explain a syntax error better than the parser can. */
const PASTE_MESSAGES: readonly [line: RegExp, message: string][] = [
  [/^\s*```/, 'Remove the Markdown fence.'],
  [/^\s*\/[/*]/, 'A comment starts with #.'],
  [/^\s*\u00a0|[:-]\u00a0/, 'This line has a no-break space where a plain space belongs.'],
];

function yaml(): typeof import('yaml') {
  return require('yaml');
}

export function readText(name: string): string {
  const bytes = readNamedFile(name);
  if (bytes.length > MAX_CONFIG_BYTES) throw invalidConfig(`${name} is larger than 16 MiB.`);
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, '\n');
  // A deny-list term read in the wrong encoding would never match.
  const damaged = text.search(/[\0\ufffd]/);
  if (damaged < 0) return text;
  const line = text.slice(0, damaged).split('\n').length;
  throw invalidConfig(`${name}:${line}: This is not UTF-8 text. Save the file as UTF-8.`);
}

/** A part of a file, to which paths are relative. */
export type Section = Pick<ConfigFile, 'mistake' | 'warn'>;

/** A parsed YAML or JSON file that can say on which line each key stands. */
export class ConfigFile {
  private readonly lines: LineCounter;
  private readonly text: string;
  private readonly document: Document;

  /** The secrets under the keys in `unused` are not read. */
  constructor(
    readonly name: string,
    readonly unused: readonly string[] = [],
  ) {
    const { LineCounter, parseDocument } = yaml();
    this.lines = new LineCounter();
    this.text = readText(name);
    // Scalars stay text until their option's shape is known, so the deny-list term 007 keeps its zeros.
    this.document = parseDocument(this.text, {
      schema: 'failsafe',
      customTags: ['null'],
      merge: true,
      prettyErrors: false,
      logLevel: 'error',
      lineCounter: this.lines,
    });
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (error)
      throw this.syntaxError(error.pos[0], SYNTAX_MESSAGES[error.code] ?? `${error.message}.${QUOTING_HINT}`);
  }

  /** Presidio's analyzer file nests the registry and has its own names for some options. Keys keep their lines. */
  flattenAnalyzerFile(): void {
    const { isMap, isScalar } = yaml();
    const top = this.document.contents;
    if (!isMap(top)) return;
    const registry = top.get('recognizer_registry');
    if (isMap(registry)) {
      for (const pair of registry.items) {
        const key = String(pair.key);
        if (!top.has(key)) top.items.push(pair);
        else if (String(top.get(key)) !== String(pair.value))
          throw this.mistake(['recognizer_registry', key], 'is also set at the top of the file.');
      }
      top.delete('recognizer_registry');
    }
    if (top.has('nlp_configuration')) {
      this.warn(
        ['nlp_configuration'],
        'is not used: names and places are not detected without a "ner" section.',
      );
      top.delete('nlp_configuration');
    }
    for (const [theirs, ours] of Object.entries(PRESIDIO_NAMES)) {
      const key = top.items.find((pair) => String(pair.key) === theirs)?.key;
      if (isScalar(key) && !top.has(ours)) key.value = ours;
    }
  }

  /** A path that the file has, which may be relative to its folder. */
  resolve(path: string): string {
    return resolve(dirname(this.name), path);
  }

  /** Maps, lists, strings and nulls. */
  contents(): unknown {
    const anchors = new Set<string | undefined>();
    yaml().visit(this.document, {
      Value: (_key, node) => void anchors.add(node.anchor),
      Alias: (_key, alias) => {
        if (anchors.has(alias.source)) return;
        throw this.syntaxError(
          alias.range![0],
          `A value that starts with * must name an anchor.${QUOTING_HINT}`,
        );
      },
    });
    try {
      return this.document.toJS({ maxAliasCount: 10_000 });
    } catch (error) {
      throw invalidConfig(`${this.name}: ${(error as Error).message}.`);
    }
  }

  /** `file:line: key`, with the key as the file spells it. A missing key gets its parent's line. */
  private locate(path: KeyPath): string {
    const { isAlias, isMap, isSeq } = yaml();
    let node: unknown = this.document.contents;
    let offset = this.document.contents?.range?.[0] ?? 0;
    const written = path.map((step) => {
      const parent = isAlias(node) ? node.resolve(this.document) : node;
      const pairs = isMap(parent) ? parent.items : [];
      const pair = pairs.findLast(({ key }) => looseKey(String(key)) === looseKey(String(step)));
      node = isSeq(parent) ? parent.items[step as number] : pair?.value;
      offset = ((pair?.key ?? node) as Node | undefined)?.range?.[0] ?? offset;
      return pair ? String(pair.key) : step;
    });
    return `${this.name}:${this.lines.linePos(offset).line}: ${formatPath(written) || 'The file'}`;
  }

  /** `message` continues a sentence whose subject is the key. */
  mistake(path: KeyPath, message: string): CommitHorizonError {
    return invalidConfig(`${this.locate(path)} ${message}`);
  }

  /** For a setting that is valid, but does less than it may seem to. */
  warn(path: KeyPath, message: string): void {
    process.emitWarning(`${this.locate(path)} ${message}`, 'CommitHorizonWarning');
  }

  within(base: KeyPath): Section {
    return {
      mistake: (path, message) => this.mistake([...base, ...path], message),
      warn: (path, message) => this.warn([...base, ...path], message),
    };
  }

  private syntaxError(offset: number, message: string): CommitHorizonError {
    const { line } = this.lines.linePos(offset);
    const lineText = this.text.split('\n', line).at(-1) ?? '';
    const cause = PASTE_MESSAGES.find(([mark]) => mark.test(lineText))?.[1] ?? message;
    const path = formatPath(this.pathAt(offset));
    return invalidConfig(`${this.name}:${line}: ${path ? `${path}: ` : ''}${cause}`);
  }

  /** The innermost key that starts at or before `offset`. */
  private pathAt(offset: number): KeyPath {
    const { isCollection, isPair } = yaml();
    const path: (string | number)[] = [];
    for (let node: unknown = this.document.contents; isCollection(node); ) {
      const items: unknown[] = node.items;
      const index = items.findLastIndex((item) => {
        const start = ((isPair(item) ? item.key : item) as Node | null)?.range?.[0];
        return start !== undefined && start <= offset;
      });
      if (index < 0) break;
      const item = items[index];
      // In a broken file, a value can be taken for part of a key, and it may be a secret.
      if (isPair(item) && !/^[\w$-]+$/.test(String(item.key))) break;
      path.push(isPair(item) ? String(item.key) : index);
      node = isPair(item) ? item.value : item;
    }
    return path;
  }
}
