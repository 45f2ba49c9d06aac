// A value's label, from the JSON around it: its own key, a key that encloses it, a member beside it that names it,
// the element before it, or the header of its column. Parsed and streamed JSON share these rules.

import { wordSet } from '../core/word-set.js';
import { MAY_ENCLOSE, namesBelow, singularOf } from './enclosing.js';
import { lastWord, PAIR_VALUE_KEY } from './fields.js';
import { BESIDE, type JsonType } from './node.js';

/** What the rules see of a value. In a stream, that is only what has come so far. */
export interface Labelled {
  readonly type: JsonType;
  readonly key: string | undefined;
  readonly position: number;
  readonly parent: Labelled | undefined;
  /** In a stream that has looked ahead: the same value, with its members that are still to come. */
  readonly ahead?: Labelled | undefined;
  /** Whether a later member of its object ends soon enough to say what it is. */
  reaches(member: this): boolean;
  firstChildren(count: number): readonly Labelled[];
  /** The text of a string. One that is far too long for a name need not be read. */
  readName(): string | undefined;
  /** The same for the element before it, if that is a string. */
  readPrevious(): string | undefined;
}

/** A value longer than this brings its own context, and a name longer than this is none. */
export const MAX_LABELLED_LENGTH = 256;
export const MAX_COLUMNS = 256;
/** A label is one string, with this between its names. The last is the nearest: a key, a column or a pair's name. */
const SEPARATOR = '\0';
const MAX_NAMES = 8;
const NO_NAMES: readonly string[] = [];
/** A title and empty rows may stand above a header. */
const HEADER_ROWS = 4;
/** How many levels away a header or a name may be nested. */
const REACH = 3;

/** These say nothing of their value, so any name around them does. */
const VALUE_KEY =
  /^(?!min|max)\w{0,24}values?$|^(?:val|v|value_?(?:string|text|integer|number|date)|default|answer)$/i;
/** These may as well hold prose or a record. They include DynamoDB's types, XML's text and pandas' row numbers. */
const CONTENT_KEY =
  /^(?:(?:[#_]|rich_?)?text|contents?|data|input|keys|number|raw|plain(?:_?text)?|current|previous|old|new|before|after|from|to|primary|home|work|[sn]s?|_|\d+)$/i;
/** Of those, what an agent types or writes somewhere. */
const TYPED_KEY = /^(?:#?text|contents?|input|keys)$/i;
/** A number of any kind, and the member that says which: `id` or `idNumber`, after `id_type`. */
const TYPED_ID_KEY = /^(id|identi(?:fier|ty|fication)|doc(?:ument)?|tin)(?:_?(?:number|num|no))?$/i;
const TYPE_ENDING = /_?(?:type|kind)$/i;
/** What names the next element of its list, or the value under it: an AWS key's id, or a command's flag. */
const LEADS_VALUE = /^(?:A[KS]IA[A-Z\d]+|--(?!no-|ask-)[a-z-]*(?:pass(?:word|phrase)?|token|secret|key))$/;

/** These three sets are matched against a key's last word. */
const TARGET_WORDS = wordSet('name key label field path xpath selector locator element placeholder question');
const KIND_WORDS =
  wordSet(`type system code display title id k column attribute property variable parameter param
  setting header prompt autocomplete target`);
const CONCEPT_WORDS = wordSet('coding text ref');
const PAIR_NAME_KEYS = ['name', 'key', 'Name', 'Key', 'path'];
/** HL7's codes for the kinds of identifier. */
const IDENTIFIER_CODES = new Map([
  ['SS', 'SSN'],
  ['MR', 'medical record number'],
  ['DL', "driver's license number"],
  ['PPN', 'passport number'],
  ['TAX', 'tax id'],
]);
/** What follows the name in a selector, a form's label or a description of an element. */
const CONTROL = /(?<=[\p{L}\d])(?:[ _-]?(?:input|field|(?:text ?)?box)(?: .*)?| \(.*)$/iu;
/** Such a name is a button's or a link's. */
const ACTION = /^(?:show|hide|toggle|forgot|remember) /i;
const LAST_LETTER = /^.*[\p{L}\d]/su;

const HEADER_KEY =
  /^(?:col(?:umn)?s|(?:column_?)?(?:headers?|names)|headings|fields|keys|schema|manifest|row_?type|description|(?:column|result_?set)?_?(?:meta(?:data)?|info))$/i;
const COLUMN_NAME_KEY = /^(?:(?:column|col|field|display)?_?name|field|key|label|title|header|text|id)$/i;
const ROWS_KEY = /^(?:rows|records)$/i;
/** Where a row that is an object has its cells. */
const CELLS_KEY = /^(?:f|data|values|cells|row)$/i;
/** Words and short numbers. In a value, letters follow digits. */
const HEADING = /^(?!.*(?:\d\p{L}|\d{5}))[\p{L}\d _#.:'()/%$?&-]{0,64}$/u;

export const namesIn = (label: string): string[] => label.split(SEPARATOR).slice(-MAX_NAMES);

export const nearestName = (label: string): string => label.slice(label.lastIndexOf(SEPARATOR) + 1);

export const holdsValue = (key: string): boolean => VALUE_KEY.test(key) || CONTENT_KEY.test(key);

const isContainer = ({ type }: Labelled): boolean => type === 'object' || type === 'array';

function joined(names: readonly string[], nearest: string): string {
  const others = new Set(names.filter((name) => name !== '' && name !== nearest && !holdsValue(name)));
  return [...others, nearest].slice(-MAX_NAMES).join(SEPARATOR);
}

function textOf(at: Labelled | undefined): string | undefined {
  const text = at?.type === 'string' ? at.readName() : undefined;
  return text !== undefined && text.length <= MAX_LABELLED_LENGTH ? text : undefined;
}

/** A recognizer expects its label last, so `input[name="password"]` and `Password field` must end there. */
const trimmed = (name: string): string =>
  ACTION.test(name) ? '' : (LAST_LETTER.exec(name)?.[0] ?? '').replace(CONTROL, '').replace(/["\\]/g, ' ');

/** Whether a member after this one may name it. `start` is what has come of a string. */
export function mayBeNamedLater(key: string, start: string): boolean {
  return VALUE_KEY.test(key) || (key === 'text' && !/\s/.test(start));
}

/** The second of a list in a list, as in a map's entries. */
export const mayEndEntry = ({ position, parent }: Labelled): boolean =>
  position === 1 && parent!.type === 'array' && parent!.parent?.type === 'array';

/** A member that names another may be an object, as FHIR's `type.coding[].display` is. */
function namesFrom(at: Labelled, depth: number): string[] {
  const text = textOf(at);
  if (text !== undefined) return [(at.key === 'code' && IDENTIFIER_CODES.get(text)) || trimmed(text)];
  if (depth === REACH) return [];
  return at.firstChildren(MAX_NAMES).flatMap((child) => {
    const word = lastWord(child.key ?? 'name');
    const names = TARGET_WORDS.has(word) || KIND_WORDS.has(word) || CONCEPT_WORDS.has(word);
    return names && (child.key !== undefined || child.type === 'object') ? namesFrom(child, depth + 1) : [];
  });
}

/** What the keys around a member say of it, if its own says nothing. */
function enclosingNames(at: Labelled, key: string, outer: string | undefined): readonly string[] {
  if (outer === undefined || outer.length > MAX_NAMES * MAX_LABELLED_LENGTH || !MAY_ENCLOSE.test(outer))
    return NO_NAMES;
  return namesIn(outer).flatMap((name) => namesBelow(name, key, name === at.parent!.key, isContainer(at)));
}

function ownLabel(at: Labelled, key: string, outer: string | undefined): string {
  const singular = isContainer(at) && MAY_ENCLOSE.test(key) ? singularOf(key) : undefined;
  const names = singular === undefined ? enclosingNames(at, key, outer) : [singular];
  return names.length === 0 ? key : joined(names, key);
}

function typeOfId(at: Labelled, key: string): Labelled | undefined {
  const stem = at.position === 0 || isContainer(at) ? undefined : TYPED_ID_KEY.exec(key)?.[1]?.toLowerCase();
  if (stem === undefined) return undefined;
  return at
    .parent!.firstChildren(Math.min(at.position, BESIDE.members))
    .find(
      (member) =>
        TYPE_ENDING.test(member.key!) && member.key!.replace(TYPE_ENDING, '').toLowerCase() === stem,
    );
}

function memberLabel(at: Labelled, key: string, outer: string | undefined): string {
  const type = typeOfId(at, key);
  if (type !== undefined) return joined([...enclosingNames(at, key, outer), ...namesFrom(type, REACH)], key);
  const isValue = VALUE_KEY.test(key);
  if (!isValue && !CONTENT_KEY.test(key)) return ownLabel(at, key, outer);
  const names = outer === undefined ? [] : [...enclosingNames(at, key, outer), ...namesIn(outer)];
  if (!isValue && !TYPED_KEY.test(key)) return joined(names, key);
  const beside = at.parent!.firstChildren(BESIDE.members).filter((member) => {
    const word = lastWord(member.key!);
    const isName =
      TARGET_WORDS.has(word) || (isValue && KIND_WORDS.has(word)) || (key === 'answer' && word === 'text');
    if (!isName || member.position === at.position) return false;
    if (member.position < at.position) return true;
    if (!at.reaches(member)) return false;
    return isValue || (key === 'text' && mayBeNamedLater(key, textOf(at) ?? ' '));
  });
  const isPair = PAIR_VALUE_KEY.test(key) && !isContainer(at);
  const pairName = isPair
    ? PAIR_NAME_KEYS.map((name) => textOf(beside.find((member) => member.key === name))).find(
        (name) => name && !ACTION.test(name),
      )
    : undefined;
  // A wide object would have its nested names read again for each member.
  const depth = at.position < BESIDE.members ? 0 : REACH;
  return joined([...names, ...beside.flatMap((member) => namesFrom(member, depth))], pairName ?? key);
}

/** A column is a name, an object with one, or a list that starts with one. A cell may wrap its text. */
function columnName(at: Labelled | undefined, keys: RegExp): string | undefined {
  if (at?.type !== 'object') return textOf(at?.type === 'array' ? at.firstChildren(1)[0] : at);
  const named = at
    .firstChildren(BESIDE.members)
    .filter(({ key, type }) => type === 'string' && keys.test(key!));
  return textOf(named.find(({ key }) => /name$/i.test(key!)) ?? named[0]);
}

/** The columns that an object declares, outside the member that has the rows. */
function declaredIn(object: Labelled, rows: Labelled | undefined, depth = 0): string[] | undefined {
  if (object.type !== 'object' || depth > REACH) return undefined;
  for (const member of object.firstChildren(BESIDE.members)) {
    if (member.position === rows?.position || !HEADER_KEY.test(member.key!)) continue;
    const names =
      member.type === 'array'
        ? member
            .firstChildren(MAX_COLUMNS)
            .map((column) => trimmed(columnName(column, COLUMN_NAME_KEY) ?? ''))
        : declaredIn(member, undefined, depth + 1);
    if (names?.some(Boolean)) return names;
  }
  return undefined;
}

function declaredAround(rows: Labelled): string[] | undefined {
  const { parent } = rows;
  if (parent?.type !== 'object') return undefined;
  const beside = (at: Labelled): string[] | undefined =>
    at.parent && (declaredIn(at.parent, at) ?? (at.parent.ahead && declaredIn(at.parent.ahead, at)));
  return beside(rows) ?? beside(parent);
}

/** The cells of a row, if all of them could be names. */
function headingsIn(row: Labelled): string[] | undefined {
  const list =
    row.type === 'object'
      ? row.firstChildren(BESIDE.members).find(({ key, type }) => type === 'array' && CELLS_KEY.test(key!))
      : row;
  const names: string[] = [];
  for (const cell of list?.firstChildren(MAX_COLUMNS) ?? []) {
    const name = cell.type === 'literal' ? '' : cell.type !== 'array' && columnName(cell, VALUE_KEY);
    if (typeof name !== 'string' || !HEADING.test(name)) return undefined;
    names.push(trimmed(name));
  }
  return names;
}

interface Header {
  names: readonly string[];
  /** How many of the first rows have been tried as the header. */
  tried: number;
}

const headers = new WeakMap<Labelled, Header>();

/** Only the rows above `position` count. One with a single name may be a title, and so gives way to the next. */
function headerOf(rows: Labelled, position: number): readonly string[] {
  let header = headers.get(rows);
  if (header === undefined) {
    const declared = declaredAround(rows);
    header = { names: declared ?? [], tried: declared ? HEADER_ROWS : 0 };
    headers.set(rows, header);
  }
  while (header.tried < Math.min(position, HEADER_ROWS)) {
    const row = rows.firstChildren(HEADER_ROWS)[header.tried++];
    const names = row && headingsIn(row);
    const count = names?.filter(Boolean).length ?? 0;
    if (count > 1 || (count === 1 && names!.length > header.names.length)) header.names = names!;
    if (count > 1) header.tried = HEADER_ROWS;
  }
  return header.names;
}

/** The row that a list has the cells of, if it is one of a list of rows. */
function rowOf(cells: Labelled): Labelled | undefined {
  const row = cells.key === undefined ? cells : CELLS_KEY.test(cells.key) ? cells.parent : undefined;
  return row?.parent?.type === 'array' ? row : undefined;
}

function columnOf({ parent: cells, position }: Labelled): string | undefined {
  const row = rowOf(cells!);
  if (row !== undefined) return headerOf(row.parent!, row.position)[position];
  return cells!.key === 'row' ? headerOf(cells!, 0)[position] : undefined;
}

/** Whether a list may have the cells of a table whose columns a later member declares. */
export function mayAwaitColumns(cells: Labelled): boolean {
  const rows = rowOf(cells)?.parent ?? (cells.key === 'row' ? cells : undefined);
  const parent = rows?.parent;
  if (parent?.type !== 'object' || headers.has(rows!) || declaredIn(parent, rows) !== undefined) return false;
  return [rows!, parent].some(({ key, position }) => key !== undefined && position < BESIDE.members - 1);
}

function elementLabel(at: Labelled, outer: string | undefined): string | undefined {
  const column = columnOf(at);
  // A word in second place is as likely the next heading, or a type such as `char(9)`.
  const entry =
    !column && mayEndEntry(at) && (at.type === 'number' || /^[^(]*\d/.test(textOf(at) ?? ''))
      ? textOf(at.parent!.firstChildren(1)[0])
      : undefined;
  const name = column || entry;
  if (!name) {
    const previous = at.type === 'string' ? at.readPrevious() : undefined;
    if (previous === undefined || !LEADS_VALUE.test(previous)) return outer;
    return outer === undefined ? previous : joined([...namesIn(outer), previous], nearestName(outer));
  }
  return outer === undefined || ROWS_KEY.test(outer) ? name : joined(namesIn(outer), name);
}

/** The label of a member or an element. `outer` is that of its object or list. A key that `hasFinding` is no name. */
export function labelOf(at: Labelled, outer: string | undefined, hasFinding = false): string | undefined {
  const { key } = at;
  if (key === undefined) return at.parent && elementLabel(at, outer);
  return hasFinding && !LEADS_VALUE.test(key)
    ? ownLabel(at, '', outer) || undefined
    : memberLabel(at, key, outer);
}
