import { type Channels, isUnder } from './channels.js';
import { type Claim, type SpellingClaim, TextClaim } from './claims.js';
import type { Frame } from './frame.js';
import { Item } from './reading.js';

/** The claims on a frame's texts and tool calls in one group, in their order. */
function textClaims(frame: Frame, group: string): Claim[] {
  const claims: Claim[] = [];
  for (let claim = frame.claims; claim !== undefined; claim = claim.next) {
    const { place } = claim;
    const isText =
      place instanceof Item && (place.is === 'text' || place.is === 'copy' || place.is === 'json');
    if (isText && place.group === group) claims.push(claim);
  }
  return claims.reverse();
}

/**
 * Ties logprobs to the text that they spell. Mostly that is their frame's delta. Where it is not,
 * they also wait for the next text, and their tokens are scanned as a channel of their own.
 */
export class Logprobs {
  private waiting: SpellingClaim[] = [];
  private hasRunAhead = false;

  constructor(private readonly channels: Channels) {}

  /** Call when a frame has brought text or a tool call, before its own logprobs. */
  witness(frame: Frame, group: string): void {
    if (this.waiting.length === 0) return;
    const claims = textClaims(frame, group);
    this.resolve((spelling) => spelling.place.group === group, claims);
  }

  end(prefix: string): void {
    this.resolve(({ place }) => isUnder(place.group, prefix), []);
  }

  tie(spelling: SpellingClaim, frame: Frame, frameNumber: number): void {
    const { group, role } = spelling.place;
    let tokens = '';
    let tokenItem: Item | undefined;
    for (const item of frame.reading.items) {
      if (item.is !== 'token' || item.group !== group) continue;
      tokens += frame.values[item.slot];
      tokenItem = item;
    }
    let text = '';
    for (const claim of textClaims(frame, group)) {
      spelling.witnesses.push(claim);
      if (claim instanceof TextClaim) text += claim.text;
    }
    const isAhead = tokenItem === undefined ? role.ids && !role.cumulative && text === '' : tokens !== text;
    if (isAhead) {
      spelling.awaitsText = true;
      this.waiting.push(spelling);
    }
    if (tokenItem === undefined || tokens === '') return;
    this.hasRunAhead ||= isAhead === true;
    if (!this.hasRunAhead) return;
    const name = `${group}.logprobs`;
    const channel = this.channels.get(name, tokenItem, frame.reading.format, false);
    spelling.witnesses.push(new TextClaim(tokenItem, channel, channel.received, tokens, false));
    this.channels.push(channel, tokens, frameNumber);
  }

  private resolve(applies: (spelling: SpellingClaim) => boolean, witnesses: readonly Claim[]): void {
    for (const spelling of this.waiting.filter(applies)) {
      spelling.awaitsText = false;
      for (const witness of witnesses) spelling.witnesses.push(witness);
    }
    this.waiting = this.waiting.filter(({ awaitsText }) => awaitsText);
  }
}
