// A generated result as lines of JSON.

import type { RedactedFrames, WholeFrames } from '../../exchange/redaction.js';
import { type Part, PartLines } from './parts.js';

export interface Generated {
  content: unknown[];
  response?: Record<string, unknown>;
  [field: string]: unknown;
}

/** What stands beside the content goes as last parts, so that it is judged once the text has been. */
export class GeneratedLines implements WholeFrames {
  readonly frames: Uint8Array[];
  private readonly lines = new PartLines();
  private lastLines = new PartLines();

  constructor(private readonly result: Generated) {
    const { content, finishReason, providerMetadata } = result;
    const parts = [
      ...(content as Part[]),
      { type: 'finish', finishReason },
      { type: 'finish', providerMetadata },
    ];
    this.frames = parts.map((part) => this.lines.write(part));
  }

  /** The provider's own body may hold a value in pieces, so only a clean result keeps it. */
  last(isClean: boolean): Uint8Array {
    const { content, finishReason, providerMetadata, request, response, ...others } = this.result;
    const { id, modelId, headers, body, ...about } = response ?? {};
    this.lastLines = new PartLines();
    return this.lastLines.write({ ...others, type: 'finish', about, body: isClean ? body : undefined });
  }

  read({ frames, isClean }: RedactedFrames): Generated {
    const { finishReason, request, response } = this.result;
    const parts = frames.slice(0, -1).flatMap((frame) => this.lines.read(frame));
    const { providerMetadata } = parts.at(-1)!;
    const { type, body, about, ...others } = this.lastLines.read(frames.at(-1)!)[0]!;
    const { id, modelId, headers } = response ?? {};
    return {
      ...others,
      ...(providerMetadata !== undefined && { providerMetadata }),
      content: parts.slice(0, -2),
      finishReason,
      request,
      response: response && { ...(about as object), id, modelId, headers, body: isClean ? body : undefined },
    };
  }
}

export function blockedResult({ usage, request, response }: Generated): Generated {
  return {
    content: [],
    finishReason: { unified: 'content-filter', raw: undefined },
    warnings: [],
    usage,
    request,
    response: response && { id: response.id, modelId: response.modelId, headers: response.headers },
  };
}
