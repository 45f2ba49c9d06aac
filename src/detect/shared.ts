import { Detector } from './detector.js';
import { DEFAULT_ENTITIES, type DetectionOptions } from './options.js';

/** Weak, so that recognizers that no scanner uses any more are freed. */
const compiled = new Map<string, WeakRef<Detector>>();

/** Compares options as JSON, so a recognizer must have no `validate` function. */
export function sharedDetector(options: DetectionOptions): Detector {
  const { entities, recognizers, minScore, phoneRegions, samples, allow, allowPatterns } = options;
  const patterns = { entities, recognizers, minScore, phoneRegions, samples, allow, allowPatterns };
  const names = (entities ?? DEFAULT_ENTITIES).map((name) => name.toUpperCase());
  const key = JSON.stringify({ ...patterns, entities: names });
  for (const [known, detector] of compiled) if (detector.deref() === undefined) compiled.delete(known);
  const base = compiled.get(key)?.deref() ?? new Detector(patterns);
  compiled.set(key, new WeakRef(base));
  const { operators, allowValues } = options;
  if (operators === undefined && allowValues === undefined) return base;
  return new Detector({ operators, allowValues, recognizers }, undefined, base);
}
