// What a vault's request says of a value in its response.

import { type Action, Strength } from './operators.js';

/** A value that the request has `shown` is no finding. One that the model has `made up` is one, and is kept. */
export type Leaving = 'shown' | 'made up';

/** The input of a call. `hasOwnMode`: the option `tools` says what happens to it. */
export interface ToolInput {
  tool: string | undefined;
  hasOwnMode: boolean;
}

export interface Provenance {
  /** Undefined if the value gets its operator. */
  leaves(entity: string, value: string, input: ToolInput | undefined): Leaving | undefined;
}

/** A block always applies, and so does a term that the request denies. */
export function leavingOf(
  detector: { provenance: Provenance | undefined; isFreeOfTerms(value: string): boolean },
  { entity, action }: { entity: string; action: Action },
  value: string,
  input: ToolInput | undefined,
): Leaving | undefined {
  if (action.strength !== Strength.edit) return undefined;
  const leaving = detector.provenance?.leaves(entity, value, input);
  return leaving === 'made up' && !detector.isFreeOfTerms(value) ? undefined : leaving;
}
