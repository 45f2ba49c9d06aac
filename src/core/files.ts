import { readFileSync } from 'node:fs';
import { invalidConfig, systemReason } from './errors.js';

/** A file that the user's settings name. `shownAs` stands for it in the error. */
export function readNamedFile(path: string, shownAs = path): Buffer {
  try {
    return readFileSync(path);
  } catch (thrown) {
    throw invalidConfig(`Cannot read ${shownAs}: ${systemReason(thrown)}.`);
  }
}
