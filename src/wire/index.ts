export { wholeMessages } from '../formats/codecs/codec.js';
export { WIRE_FORMATS, type WireFormat } from '../formats/index.js';
export type { WireStats } from '../stream/types.js';
export { type BodyResult, redactBody } from './body.js';
export {
  REPLY_FIELD,
  type ReplyOption,
  readingOf,
  type ToolMode,
  WIRE_FIELDS,
  type WireOptions,
} from './options.js';
export { FrameDecoder } from './reader.js';
export type { WireFrame } from './redact/released.js';
export { createWireStream, type WireStream } from './stream.js';
