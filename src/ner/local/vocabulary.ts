import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRecord } from '../../core/shape.js';
import { nerFailed } from './failure.js';
import { readJson } from './files.js';

export interface Vocabulary {
  ids: ReadonlyMap<string, number>;
  /** Marks an entry that continues a word. */
  prefix: string;
  lowerCase: boolean;
  stripAccents: boolean;
  unknown: number;
  /** The tokens that open and close each input. */
  first: number;
  last: number;
}

const recordOr = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});

function unsupported(what: string): Error {
  return nerFailed(`${what}. Only BERT's WordPiece tokenizer is supported: choose a model that uses it.`);
}

function fromTokenizerJson(tokenizer: Record<string, unknown>) {
  const model = recordOr(tokenizer.model);
  const normalizer = recordOr(tokenizer.normalizer);
  // Early files do not name the model's type.
  const type = model.type ?? (model.max_input_chars_per_word ? 'WordPiece' : 'unknown');
  if (type !== 'WordPiece') throw unsupported(`the model's tokenizer is of the kind ${type}`);
  const splitter = recordOr(tokenizer.pre_tokenizer).type;
  if (splitter !== 'BertPreTokenizer' || (normalizer.type ?? 'BertNormalizer') !== 'BertNormalizer') {
    throw unsupported("the model's tokenizer splits or normalizes text in a way of its own");
  }
  return {
    ids: new Map(Object.entries(recordOr(model.vocab) as Record<string, number>)),
    prefix: String(model.continuing_subword_prefix ?? '##'),
    lowerCase: normalizer.lowercase ?? false,
    stripAccents: normalizer.strip_accents,
  };
}

function fromVocabTxt(path: string, tokenizerClass: unknown) {
  if (!existsSync(path)) throw unsupported('the model has neither tokenizer.json nor vocab.txt');
  // These come with a vocab.txt too.
  if (/Japanese|Bertweet|Phobert|RoFormer/i.test(String(tokenizerClass))) {
    throw unsupported(`the model's tokenizer is a ${tokenizerClass}`);
  }
  const lines = readFileSync(path, 'utf8').split(/\r?\n/);
  return {
    ids: new Map(lines.map((line, id) => [line, id])),
    prefix: '##',
    lowerCase: true,
    stripAccents: null,
  };
}

export function readVocabulary(folder: string): Vocabulary {
  const settings = readJson(join(folder, 'tokenizer_config.json')) ?? {};
  const tokenizer = readJson(join(folder, 'tokenizer.json'));
  const read = tokenizer
    ? fromTokenizerJson(tokenizer)
    : fromVocabTxt(join(folder, 'vocab.txt'), settings.tokenizer_class);
  const special = (key: string, usual: string): number => {
    const token = String(recordOr(settings[key]).content ?? settings[key] ?? usual);
    const id = read.ids.get(token);
    if (id === undefined) throw unsupported(`the model's vocabulary has no ${token}`);
    return id;
  };
  // As in `transformers`, tokenizer_config.json has the last word.
  const lowerCase = Boolean(settings.do_lower_case ?? read.lowerCase);
  return {
    ids: read.ids,
    prefix: read.prefix,
    lowerCase,
    stripAccents: Boolean(settings.strip_accents ?? read.stripAccents ?? lowerCase),
    unknown: special('unk_token', '[UNK]'),
    first: special('cls_token', '[CLS]'),
    last: special('sep_token', '[SEP]'),
  };
}
