// The grammar of "a label, then a value", in RE2 syntax.
//
// A recognizer supplies the label. What leads from it to the value is written here once, and is
// part of the guard before the match, so it holds no text. A value with no form of its own, such as
// a password, is found by its place instead: each entry of PLACES says where one ends.
import type { PatternDefinition } from '../options.js';

const re = String.raw;
const anyOf = (...sources: string[]): string => `(?:${sources.join('|')})`;

const BLANK = re`[ \t]*`;
const QUOTE = re`\\*["'\x60]`;
const INLINE_TAG = '</?(?:b|strong|code)>';
/** The rest of `["name"]` or `**name**`. */
const CLOSING = re`(?:["'\x60\\\]*]|__|</(?:b|strong|code)>)*`;
/** A quote with its prefix, as in `b'`, `@"` and `"""`. */
const CODE_QUOTE = re`[bfruLN@]?${QUOTE}(?:(?:""|'')(?:\r?\n *)?)?`;
const OPENING_QUOTE = anyOf(CODE_QUOTE, '[“‘„「]|« ?');
const OPENING = re`(?:\*\*|${INLINE_TAG})?${OPENING_QUOTE}?`;
const TYPE = re`(?::? ?(?:As |&|&'static |Optional\[|Final\[|Secret)?[Ss]tr(?:ing)?[\]?]?(?: \| None)?|: Final|\[\d*\]| \[None\])?`;
const LINE_BREAK = re`\r?\n\s*`;
const TYPED = re`\.(?:send_keys|[Ss]endKeys|fill|type|pressSequentially)\(`;

const STRING = re`"(?:[^"\\\n]|\\.)*"`;
const KEY_QUOTE = re`[\\"']*`;
const KEY_END = `${KEY_QUOTE} *[:=]>? *`;
/** Between two fields. A plan marks its lines with `+` and `~`, while a dash begins the next item of a list. */
const GAP = re`(?:[,\s]|[+~] |# [^\n]*\n)`;
/** The rest of a line, and the lines without a key that continue it. */
const LINES = re`[^\s"{][^\n{}]*\n(?:[^:={}\n]+\n)*`;
/** What follows a field's key. A YAML key with nothing on its line opens another block, and is no field. */
const FIELD_VALUE = anyOf(
  KEY_END + anyOf(re`[^\s,{}]+[,\s]`, LINES, STRING, re`\[[^\]\n]*\]`),
  re`${KEY_QUOTE}[ :=]*\{[^{}]*\}`,
  // HCL has one field a line. As seen, its string's inner quotes have lost their backslashes.
  re` += "[^\n{}]*"\r?\n`,
);
/** Any key that does not end like `name`, `key` or `value`, with which the next pair would begin. */
const OTHER_KEY = re`\w*(?:[a-df-xzA-DF-XZ]|[a-ln-tv-z]e|[a-df-z]y)`;
/** In a plan, this dash begins no item. */
const REMOVED_FIELD = `- ${OTHER_KEY} += [!-~]+ -> null`;
const OTHER_FIELDS = `(?:${KEY_QUOTE}${OTHER_KEY}${FIELD_VALUE}|${REMOVED_FIELD}|${GAP})*`;
/** Few, since these are looked for after every label in prose. */
const ADJACENT_KEY =
  '(?:(?:[a-z]+:|Parameter|Output|(?:option|meta|config|setting)_|Type=\\w+, )?[Vv]alue|[Dd]efault(?:Value)?)';
const VALUE_KEY = anyOf(
  '(?:Parameter|Output|[Dd]efault_?|string_?|current_?)?[Vv]alue(?:String)?',
  '[Dd]efault|VALUE|val|SecretString|plain(?:_?[Tt]ext)?|raw|current|previous|old|new|answer',
);
const OPENS_BLOCK = re`(?: *[:=]?>? *\{| => \[|: *\r?\n )\s*"?`;
const OWN_NAME = '(?:name"? *[:=] *"[!#-~]*")?';
/** Either side of a merge conflict goes on from the line above it. */
const CONFLICT = re`["':]?\r?\n<{7} [^\n]*\n(?:(?:[^\n=][^\n]*\n)*={7}\r?\n)?`;
const TO_NEXT_FIELD = re`(?:${CONFLICT}|${OPENS_BLOCK}${OWN_NAME}|["'](?: (?:-> null)?|(?:\s*[}\]])*,)|,?\r?\n )`;

/** The value has a key of its own: in the label's block, or beside the field whose value the label is. */
const TO_VALUE_KEY = [
  anyOf(
    `${TO_NEXT_FIELD}${OTHER_FIELDS}(?:- )?${KEY_QUOTE}${VALUE_KEY}`,
    // On the next line, a log may have put anything before the indent.
    re`(?:[,\s]+(?:[+~] +)?|\r?\n[\w[][^\n]*  )["']?${ADJACENT_KEY}`,
    `${OPENS_BLOCK}(?:[SN]|data|text)`,
  ),
  // A typed value, as in OTLP.
  re`(?:"?: ?\{\s*(?:"arrayValue": ?\{\s*"values": ?\[\s*\{\s*)?"?string_?[Vv]alue)?`,
  KEY_END,
].join('');

/** The rest of a form field's name, as in `"Password (8 or more) *"`. */
const NAME_END = re`(?: \([^()\n]*\))?(?::| ?\*|: \*?)?\\?["']`;
/** `[active] [ref=e12]` */
const STATES = re`(?: \[[^\]\n]*\])*`;
const ATTRIBUTE = re`,?\s+(?:[\w-]+(?:=(?:"[^"\n]*"|'[^'\n]*'|[\w-]+))?|\[[\w=]+\])`;

/** In a page's accessibility tree or its HTML. A box without a name takes the line above for one. */
const TO_FORM_VALUE = anyOf(
  re`(?:${NAME_END}|[ :*"]*\r?\n *- textbox)${STATES}'?:(?: |\r?\n *- /placeholder: [^\n]*\n *- text: )`,
  re`${NAME_END}(?:${ATTRIBUTE})*,?\s+value(?:=|: )`,
);

/** The old value in a plan's `"old" -> "new"`. */
const REPLACED = re`(?:(?:${STRING}|\w*\d\w*|null|\(sensitive(?: value)?\)) +(?:[-=]>|→) +)?`;

/** An earlier item of a list. With no digit it is more often a rule, such as `required`. */
const ITEM = re`(?:["'][^"'\n\d]*\d[^"'\n]*["']|\w+),\s*`;
const ROW_NUMBER = re`"?\d+"?: ?`;
/** Any value of a column: as pandas writes it, as psql prints it by itself, and as a YAML list. */
const TO_COLUMN_VALUE = anyOf(
  re`: ?\{\s*(?:${ROW_NUMBER}[^,{}\n]*,\s*)*${ROW_NUMBER}`,
  re` *\r?\n-{3,}\r?\n(?: \S*\r?\n)* `,
  re`s?:\r?\n(?: *- \S*\d\S*\r?\n)* *- `,
);

/** After these, a value may stand with or without quotes. */
const TO_ANY_VALUE = anyOf(
  re`${TYPE}${BLANK}(?:(?:[:?+]|\|\||\?\?)?=|=>|<-|:)(?:\*\*|</(?:b|strong)>)?${BLANK}`,
  re`:(?:\*\*)?(?: [|>]-?)?${BLANK}${LINE_BREAK}(?:\x60{3}[a-z]*${LINE_BREAK})?`,
  TO_VALUE_KEY,
  TO_FORM_VALUE,
  TO_COLUMN_VALUE,
  // A command that stores a secret under the label.
  re` (?:--type \w+ )?--(?:value|body|secret-string)[ =]`,
);

/** After these, anything but a literal is code. */
const TO_LITERAL = anyOf(
  re`\)?${BLANK}(?:=${LINE_BREAK}|[(,]|\|\||\?[?:]|[=!]==?)${BLANK}|\) or |: ?\[\s*(?:${ITEM})*`,
  // A test's assertion, a dump in Go or PHP, and a field's value as Redis lists it.
  re`\)\.to(?:Be|Equal)\(|: \(string\) (?:\(len=\d+\) )?|=>\s*string\(\d+\) |"\r?\n *\d*[02468]\) `,
);

/** In code and in config files. The branches share their endings, as each copy takes time to compile. */
const IN_CODE = `${CLOSING}${anyOf(
  TO_ANY_VALUE + REPLACED + OPENING,
  TO_LITERAL + CODE_QUOTE,
  // Typed into a form by a test.
  re`(?:, (?:\{ )?exact(?:: t|=T)rue)?(?: ?\})?\)${TYPED}${QUOTE}`,
  // A literal inside a type's constructor.
  re`(?: :?=|:) +(?:(?:Secret)?String::from|SecretStr|Some|Buffer\.from|\[\]byte|new String)\(\s*${QUOTE}`,
  // The default in `${NAME:-value}`, and a list as Go prints it.
  re`:[-\[]`,
  re`(?: \w+="\w+")?>(?:<!\[CDATA\[|\s*<value>|${LINE_BREAK})?|:?(?:</p>)?</(?:t[dh]|dt|key|name)>\s*<(?:[td]d(?: [^<>\n]*)?|string|value)>(?:<p>)?`,
  // A `meta` tag. In a chat message, `content` follows a role and no name.
  ' content="',
  re` +\| +(?:\*\*)?\x60?`,
)}`;

const WHOSE = re`(?: (?:for|of|on|at|in|to the|with|I|we|you|für|de|du|para|per|do|для|от)(?: [^\s:]+){1,3}| \([^()\n]*\)| tempor\S+| (?:nuev|nov|nuov)a| a[ct]+ual)?`;
const VERB = anyOf(
  '(?:is|was|(?:will|would|should) be|has been|remains)(?: now| still| just)?(?: (?:re)?set to| changed to)?',
  '(?:(?:re)?set |changed )?to|ist|lautet|es|est|era|[éè]|är|er|jest|это|[-—→]',
);

/** In a sentence, a command or SQL. */
const IN_PROSE = `${CLOSING}${anyOf(
  re`${WHOSE}${CLOSING}(?: ${VERB}(?::\s*|${BLANK}|\r?\n ?)| ?:(?:\*\*)?${BLANK})(?:\x60{3}[a-z]*${LINE_BREAK})?`,
  re` ?(?:[是为為は는은]|设置为|改为):?${BLANK}`,
  re`(?:['’]s)?[ \t]|[ \t]+${QUOTE}`,
)}${OPENING}`;

/** The commonest forms of IN_CODE, at a fraction of the time to compile. */
const IN_CONFIG = [
  anyOf(re`[\\"'\]]* *[:=]>?|>`, re`["']?(?:[,\s]+|:? ?\{[^{}]*)"?(?:value|default)"? *[:=]`),
  re` *(?:"[!#-~]+" -> )?\\?["']?`,
].join('');

/** For a recognizer's guards. `code-assignment` suits a label that is an everyday word in prose. */
export const GRAMMAR_FRAGMENTS: Readonly<Record<string, string>> = {
  assignment: anyOf(IN_CODE, IN_PROSE),
  'code-assignment': IN_CODE,
  'config-assignment': IN_CONFIG,
  'prose-assignment': IN_PROSE,
  'column-assignment': `["']?${TO_COLUMN_VALUE}["']?`,
  // A key has a form of its own, so it is still known on the next line or after blanks inside its quotes.
  padding: re`(?:\s|\\\r?\n)*(?:["'][ \t]*)?`,
  opening: OPENING,
  'opening-quote': OPENING_QUOTE,
};

/**
 * How surely the syntax says that a literal stands here, from most to least: in a line of an env
 * file, between quotes, after `NAME=` or a flag, as the rest of a line, or anywhere else. `unbroken`
 * is all up to the next blank, whatever punctuation it holds. `joined` is a word with `;`, `&`, `<` or
 * `>` inside, where those seldom separate anything. `cell` is all of a spreadsheet's cell without quotes.
 */
export type Place = 'literal' | 'quoted' | 'setting' | 'line' | 'loose' | 'unbroken' | 'joined' | 'cell';

// The characters of a value without quotes. LAST lacks the punctuation that closes a phrase.
const LETTER = re`\x{A1}-\x{AA}\x{AC}-\x{BA}\x{BF}-\x{24F}\x{370}-\x{4FF}€`;
const NAME = re`[\w.${LETTER}-]`;
const SYMBOL = '[!#$%*+?@^~()]';
const PLAIN = re`[!#-%(-+\--:=-\[^_a-|~${LETTER}]`;
const LAST = re`[!#-%(+\-/-9@-\[^_a-z{~${LETTER}]`;
/** Not the rest of an operator, of `**` or of `${…}` and `$(…)`, whose default may hold a value. */
const FIRST = re`(?:[!#%&()+\--9?-\[^_a-{~${LETTER}]|[$*][!#%&)+\--:=?-Z^_a-z~])`;
/** A separator belongs to the value unless the next setting, a command or a tag follows it. */
const INNER = re`${PLAIN}*(?:(?:[,&]${NAME}*(?:${SYMBOL}${PLAIN}*)?|;[A-Za-z]*[\d!#$%*@^]${NAME}*|(?:\w["'\x60]\w|[\]}]\w|<\d|\\[^\sntr"'\\\x60])${PLAIN}*))*`;
const BRACKETED = re`[(\[{][^\s"'\x60()\[\]{}<>;]*[)\]}]`;
const BARE = {
  regex: anyOf(
    re`${FIRST}(?:${INNER}(?:${LAST}\*?|${BRACKETED})|${PLAIN}*=)?`,
    re`\{[^\s"'{}]+\}|${BRACKETED}`,
  ),
  notFollowedBy: re`[\w=]|[.-]\w|\*(?:[^*]|$)`,
};

const VISIBLE = re`[!#-&(-\[\]-_a-~${LETTER}]`;
const JOINED = re`${VISIBLE}*(?:[;&<>]${VISIBLE}*[!#-&(-+/-9<-\[\]-_a-~${LETTER}]|[&<])`;
const UNBROKEN = re`(?:[!#-&(-_a-~]|\x60[\w!#-&@^]){6,}[!#-&(+\-/-9=@-\[^_a-{~]`;
/** Up to the edge of a column, or to an aligned comment. */
const PADDING = ' {0,80}';
/** The end of a line, or of the JSON string that holds it. */
const LINE_END = re`\r?\n|$|"(?:[,}\]\r\n]|$)`;

/** See ContextInSavedCell in native/scan/engine.h. */
const IN_SAVED_CELL = re`\x1B\n[^\n]*: `;
const AFTER_QUOTE = re`["'\x60“‘«„「]`;
const IN_EXPANSION = re`\$\{\w+:`;
const AFTER_FLAG = re` '?-\w ?| --?(?:[a-z]+-)?(?:pass(?:word)?|user(?:name)?) `;
const ARGUMENT = re`(?:[(,]|[=!]=|: ?\[\s*|\n *\d+\)) ?[bfruLN@]?${QUOTE}`;
const SETTER = re`(?:_PASSWORD["'], ?|\(["']password["'], ?|setPassword\(|${TYPED}|(?:login|auth ?= ?|Auth)\(["'][^()\n]*, ?)["']`;

/** A quote is inside the value if it is escaped or doubled, or a word goes on after it. */
function between(quote: string): Omit<PlacedPattern, 'place'> {
  const inner = re`[^${quote}\n]|${quote}{1,2}[\w!#@^]|\\${quote}[^,}\]\n${quote}]`;
  return {
    regex: re`[^\s${quote}\\](?:(?:${inner})*(?:[^${quote}\\\n]|${quote}\w))?`,
    precededBy: re`[^\\]${quote}`,
    notPrecededBy: ARGUMENT,
    // A secret that was read from a file keeps its line break.
    followedBy: re`(?:\\{0,2}|\r?\n)${quote}|$`,
  };
}

interface PlacedPattern extends Omit<PatternDefinition, `${string}By`> {
  place: Place;
  precededBy?: string;
  notPrecededBy?: string | string[];
  followedBy?: string;
  notFollowedBy?: string;
}

export const PLACES: readonly PlacedPattern[] = [
  { place: 'quoted', ...between('"') },
  { place: 'quoted', ...between("'") },
  // In a spreadsheet's cell, only a doubled quote is special.
  { place: 'quoted', regex: re`(?:[^"\n]|"")+`, precededBy: `${IN_SAVED_CELL}"`, followedBy: '"(?:[^"]|$)' },
  // Between escaped quotes, as in a shell's JSON.
  {
    place: 'quoted',
    regex: re`[^\s"'\\][^"'\n\\]*`,
    precededBy: re`\\["']`,
    notPrecededBy: ARGUMENT,
    followedBy: re`\\{1,7}["']|$`,
  },
  {
    place: 'quoted',
    regex: re`[^\s\x60][^\x60\n“”’»」]*`,
    precededBy: re`[\x60“‘«„「]`,
    notPrecededBy: ARGUMENT,
    followedBy: re`[\x60“”’»」]|$`,
  },
  // An XML element's text.
  {
    place: 'line',
    regex: re`[^\s<\]][^<\n\]]*`,
    precededBy: re`[^\s=-]>|CDATA\[`,
    followedBy: re`</|\]\]>`,
  },
  // An argument, which is as often the next name in a list, unless the call is known to set one.
  { place: 'setting', regex: re`[^\s"'\\]+`, precededBy: SETTER, followedBy: re`["']\)` },
  { place: 'loose', regex: re`[^\s"'\\\x60]+`, precededBy: ARGUMENT, followedBy: re`["'\\]` },
  // From here on, values without quotes.
  // An env file has no punctuation of its own, even in a JSON string or behind a prefix. An app password is printed in four groups.
  {
    place: 'literal',
    regex: re`(?:${FIRST}[!#-%(-+\--:=?-\[\]-_a-~${LETTER}]*|[a-z]{4}(?: [a-z]{4}){3})`,
    precededBy: re`(?:^|[\n":\t→]|[-#>|Z ] )(?:export )?[A-Z][A-Z\d_]*=`,
    followedBy: LINE_END,
  },
  // In a query or a connection string, and before a command, the same characters do separate.
  {
    place: 'joined',
    regex: JOINED,
    precededBy: '= ?',
    notPrecededBy: '[?&;] ?(?i:password|pwd)=',
    followedBy: `${PADDING}(?:${LINE_END}| #)`,
  },
  { place: 'joined', regex: JOINED, precededBy: '(?: is|:) +|--password=', followedBy: re`[.,]?(?:\s|$)` },
  // What a text box holds in a page's accessibility tree.
  {
    place: 'quoted',
    regex: re`[^\s"'\\](?:[^\n"\\]*[^\s"\\])?`,
    precededBy: re`textbox [^\n]*["\]]'?: `,
    followedBy: LINE_END,
  },
  {
    place: 'cell',
    regex: re`[^\s"'](?:(?:[^\n"]|"\w)*[^\s"])?`,
    precededBy: IN_SAVED_CELL,
    followedBy: LINE_END,
  },
  { place: 'setting', ...BARE, precededBy: `[A-Z]=|${AFTER_FLAG}` },
  // Unless it is a keyword argument, whose value is code.
  {
    place: 'setting',
    ...BARE,
    precededBy: re`[a-z\d]=`,
    followedBy: re`[^,)]|,\w|$`,
  },
  {
    place: 'line',
    ...BARE,
    precededBy: re`:(?:\*\*)? +|(?:^|\n|\d[\t:→])(?:(?:(?:db|smtp|mail|admin|root|ftp|ldap|proxy)_)?password|user|username) += +`,
    followedBy: re`${PADDING}(?:\r?\n|$| #)`,
  },
  { place: 'loose', ...BARE, notPrecededBy: [AFTER_QUOTE, IN_EXPANSION] },
  { place: 'unbroken', regex: `[!#-&()+-<?-_a-~]${UNBROKEN}`, notPrecededBy: [AFTER_QUOTE, IN_EXPANSION] },
  // Elsewhere these are the rest of an operator.
  { place: 'unbroken', regex: `[=>]${UNBROKEN}`, precededBy: '[A-Z]=|[:=] +' },
];
