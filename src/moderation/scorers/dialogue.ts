// What the classifiers that take a batch of texts have in common.

import type { ServiceName } from '../../services/failure.js';
import { malformedReply, wellFormed } from '../../services/http.js';
import { head, tail } from '../scoring/pieces.js';
import type { Judgement, ScoreRequest } from '../scoring/scorer.js';

/** The user's turn and the answer as a classifier reads them. Only the context is ever cut short. */
export function exchangeOf(request: ScoreRequest, contextLength: number): { turn: string; answer: string } {
  const prefix = head(request.prefix ?? '', contextLength);
  return {
    turn: wellFormed(tail(request.userTurn ?? '', contextLength)).trim(),
    answer: wellFormed(prefix ? `${prefix}\n…\n${request.text}` : request.text),
  };
}

export function asDialogue({ turn, answer }: { turn: string; answer: string }): string {
  return turn ? `User: ${turn}\nAssistant: ${answer}` : answer;
}

/** Blank texts pass without a call: services refuse them. `ask` gives one reply item for each text. */
export async function judgeBatch(
  named: ServiceName,
  requests: readonly ScoreRequest[],
  ask: (requests: ScoreRequest[]) => Promise<unknown>,
  read: (item: unknown) => Judgement,
): Promise<Judgement[]> {
  const hasText = ({ text }: ScoreRequest): boolean => /\S/.test(text);
  const asked = requests.filter(hasText);
  const items = asked.length > 0 ? await ask(asked) : [];
  if (!Array.isArray(items) || items.length !== asked.length) throw malformedReply(named);
  let next = 0;
  return requests.map((request) => (hasText(request) ? read(items[next++]) : { scores: {} }));
}
