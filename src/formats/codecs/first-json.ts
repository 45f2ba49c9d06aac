import type { JsonNode } from '../../json/node.js';
import { CODECS } from './codec.js';
import { Framer, INCOMPLETE } from './framer.js';

/** Finds the first frame of a stream that has JSON. */
export class FirstJson {
  private readonly framer = new Framer(CODECS);

  /** Undefined until that frame is complete. Throws if it does not parse. */
  push(chunk: Uint8Array): JsonNode | undefined {
    const { framer } = this;
    for (let at = 0; at < chunk.length; ) {
      const end = framer.findEnd(chunk, at);
      framer.keep(chunk.subarray(at, end === INCOMPLETE ? chunk.length : end));
      if (end === INCOMPLETE) break;
      const { root } = framer.codecSoFar.open(framer.takeKept());
      if (root !== undefined) return root;
      at = end;
    }
    return undefined;
  }
}
