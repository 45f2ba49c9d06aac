export { type BodyResult, redactBody } from './body.js';
export { isUnder } from './channels.js';
export { WIRE_FORMATS, type WireFormat } from './formats/index.js';
export { WIRE_OPTION_NAMES, type WireOptions } from './options.js';
export { type WireDelta, type WireFrame, WireReader } from './reader.js';
export type { WireStats } from './redactor.js';
export { createWireStream, type WireStream } from './stream.js';
