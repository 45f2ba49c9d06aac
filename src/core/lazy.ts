// Keeps out of a program's start what it may never use.

import { setImmediate } from 'node:timers';

export interface Lazy<Value> {
  (): Value;
  /** Loads it once the program waits, so that no stream has to. A program that ends first never does. */
  soon(): void;
}

export function lazy<Value extends object>(load: () => Value): Lazy<Value> {
  let loaded: Value | undefined;
  const get = (): Value => {
    loaded ??= load();
    return loaded;
  };
  const attempt = (): void => {
    try {
      get();
    } catch {
      // Its first use throws the same, to a caller.
    }
  };
  let isAsked = false;
  const soon = (): void => {
    if (!isAsked && loaded === undefined) setImmediate(attempt).unref();
    isAsked = true;
  };
  return Object.assign(get, { soon });
}

// biome-ignore lint/suspicious/noExplicitAny: the bound of any function
type AnyFunction = (...given: any[]) => unknown;

/** A module's function, which loads that module when it is called. */
export const lazyFunction = <Module extends Record<Name, AnyFunction>, Name extends keyof Module>(
  load: () => Module,
  name: Name,
): Module[Name] =>
  Object.defineProperty((...given: unknown[]) => load()[name](...given), 'name', {
    value: name,
  }) as Module[Name];
