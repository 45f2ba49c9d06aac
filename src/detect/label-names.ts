// Tells the names that may label a value from the many that no recognizer knows.

import { detached } from '../core/detached.js';
import { RecentMap } from '../core/recent-map.js';
import { addon, type EngineHandle } from '../native.js';
import type { Rule } from './rules.js';

/** No recognizer knows it, so what is found after it needs no label. */
export const NO_LABEL = 'x';
/** A key or a path of keys. Other names may be anyone's text, and are not kept. */
const FIELD_NAME = /^(?:[A-Za-z_-]{1,40}|\$(?:\.[A-Za-z_]{1,40}|\[\d{1,3}\]){1,8})$/;
const MAX_KEPT_NAMES = 1024;

/** What stands before a value when it is read after its key. In quotes it may have spaces; a user's own pattern may expect none. */
export const labelPrefixes = (label: string): [quoted: string, plain: string] => [
  `"${label}": "`,
  `${label}: `,
];

export class LabelNames {
  private readonly verdicts = new RecentMap<boolean>(MAX_KEPT_NAMES);
  private readonly contextTests: ((before: string) => boolean)[];

  constructor(
    private readonly engine: EngineHandle,
    rules: readonly Rule[],
  ) {
    this.contextTests = [...new Set(rules.flatMap(({ hasContext }) => hasContext ?? []))];
  }

  /** False if any value has the same findings after it as after `NO_LABEL`. */
  mayLabel(name: string): boolean {
    let verdict = this.verdicts.get(name);
    if (verdict !== undefined) return verdict;
    const others = labelPrefixes(NO_LABEL);
    verdict = labelPrefixes(name).some(
      (prefix, at) =>
        !addon.leadAlike(this.engine, prefix, others[at]!) || this.contextTests.some((test) => test(prefix)),
    );
    if (FIELD_NAME.test(name)) this.verdicts.set(detached(name), verdict);
    return verdict;
  }
}
