// A wire format as data. A path is written `a.b` for members and `a[]` for elements, from the top of a frame's
// JSON. `$` is all of the frame.

type Scalar = string | number | boolean;

/**
 * By path, the value or values that it may have. All paths must fit. A last `*` stands for any rest, so `*`
 * alone is any value but null. The path `$event` is the name of an SSE event.
 */
export type Match = Readonly<Record<string, Scalar | readonly Scalar[]>>;

export interface Rule {
  /** The rule holds only in frames that fit. */
  when?: Match;
}

export interface Placed extends Rule {
  path: string;
}

export type Place = string | Placed;

export interface InChannel extends Rule {
  /** A name of your choice. */
  channel?: string;
  /**
   * The path of what tells apart texts of one channel, such as an id, or several from the outside in. One that
   * ends in `[]` is a position. A delta without its key has the latest one.
   */
  key?: string | readonly string[];
}

export interface DeltaRule extends Placed, InChannel {
  /** Default `answer`. It is also the default `channel`. */
  kind?: 'answer' | 'reasoning';
  /** Nothing marks its end, so it settles after eight frames without it. */
  settlesWhenIdle?: boolean;
}

/** Its default `channel` is `tool`. */
export interface ToolRule extends InChannel {
  /** Paths: of the tool's name, of a piece of its input, and of its whole input. */
  name?: string;
  delta?: string;
  input?: string;
}

/** With no `channel`, it ends that key in every channel. */
export interface EndRule extends InChannel {
  when: Match;
}

/** Its default `channel` is `answer`. */
export interface CitationRule extends InChannel {
  /** Paths: of two offsets into the channel, and of the text between them. */
  start: string;
  end: string;
  text?: string;
}

export interface FileRule extends Placed {
  /** The path of the media type. */
  mediaType: string;
}

export interface SpellingRule extends Placed {
  /** The JSON that takes its place. Default `null`. */
  blank?: string;
}

/** JSON, or a marker such as `[DONE]`. The strings `$message`, `$code` and `$first.PATH` in it are filled in. */
export type FrameTemplate = string | { event?: string; data: string };

export interface TurnRule extends Placed {
  /** Default: by its `role`, or else the user. */
  by?: 'system' | 'user' | 'assistant' | 'call' | 'tool';
}

export interface OffsetRule {
  /** Paths: of two offsets in code points, and of the string that they point into. */
  start: string;
  end: string;
  into: string;
  /** The path of the text between them. */
  text?: string;
}

/** A string that it does not list is masked too, with its key as context. */
export interface RequestDefinition {
  /** How the URL's path ends. `*` stands for one segment. */
  route?: string;
  detect?: Match | readonly Match[];
  /** The messages, each masked as one and never by a later one. */
  turns?: readonly (string | TurnRule)[];
  /** Prose in a turn. */
  text?: readonly Place[];
  /** JSON that goes to a tool, and that comes from one. */
  arguments?: readonly Place[];
  results?: readonly Place[];
  offsets?: readonly OffsetRule[];
  /** Neither is masked. Files are counted. */
  never?: readonly Place[];
  files?: readonly Place[];
  /** The JSON of an error, with `$message`, `$code` and `$status`. Default: OpenAI's. */
  refusal?: string;
}

export interface FormatDefinition {
  name: string;
  /** Default `sse`. */
  framing?: 'sse' | 'ndjson';
  /** A frame or a whole response that fits one of these is in the format. */
  detect: Match | readonly Match[];
  deltas?: readonly DeltaRule[];
  tools?: readonly ToolRule[];
  ends?: readonly EndRule[];
  /** The frame that ends the response. */
  last?: Match;
  citations?: readonly CitationRule[];
  /** Of citations. Default `codePoints`. */
  offsetUnit?: 'codePoints' | 'bytes' | 'utf16';
  /** Strings that may repeat all of a channel. */
  copies?: readonly Place[];
  /** JSON from a tool, or a string that holds it. */
  results?: readonly Place[];
  /** No string in these is a piece of a longer text, so none waits for the next frame. */
  whole?: readonly Place[];
  /** Ids, signatures and binary data, which are not scanned. */
  opaque?: readonly Place[];
  /** Files in base64. Those that are text are scanned. */
  files?: readonly FileRule[];
  /** Values that spell the text another way, such as logprobs. They go once text is edited. */
  spellings?: readonly (string | SpellingRule)[];
  /** Frames whose spellings may be of the text that follows them. */
  ahead?: Match;
  /** The frames that end a stream that is blocked (default: those of `fail`), and one that fails. */
  block?: readonly FrameTemplate[];
  fail?: readonly FrameTemplate[];
  request?: RequestDefinition;
}
