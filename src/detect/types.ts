/** Offsets are UTF-16 units of the original text; `end` is exclusive. */
export interface Finding {
  entity: string;
  start: number;
  end: number;
  score: number;
}

export interface ChannelFinding extends Finding {
  channel: string;
  /** In a tool call: the tool's name. */
  tool?: string;
  /** In JSON: the path of the string, number or key's object. The offsets then count in its decoded text. */
  path?: string;
  /** With `responses: 'auto'`: the model made it up for a tool, so it was left as it is. */
  isLeft?: true;
}

export type FindingPlace = Omit<ChannelFinding, keyof Finding>;

export type OperatorFunction = (value: string, finding: ChannelFinding) => string;

/** Longest possible match, in UTF-8 bytes of the folded text. */
export type Span = number | 'unbounded';
