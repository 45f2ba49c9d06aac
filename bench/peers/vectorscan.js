import { buildAddon } from '../addon.mjs';
import { PATTERNS } from './patterns.js';

/** `push(string)` goes on in one stream, and `scan(bytes)` is block mode. Both only count matches. */
export function loadVectorscan() {
  const source = new URL('vectorscan.cc', import.meta.url);
  const addon = buildAddon(source, 'libvectorscan-dev and the headers of Node', '-lhs');
  addon?.compile(...PATTERNS);
  return addon;
}
