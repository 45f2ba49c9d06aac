export {
  type AiSdkMiddleware,
  createAiSdkMiddleware,
  type MiddlewareOptions,
} from './adapters/ai-sdk/middleware.js';
export { type AwsPlugin, type AwsPluginOptions, createAwsPlugin } from './adapters/aws.js';
export { createFetch, type FetchOptions, redactResponse } from './adapters/fetch.js';
export { redactIterable } from './adapters/iterable.js';
export { createNodeTransform } from './adapters/node-transform.js';
export { createWebTransform } from './adapters/web-transform.js';
export { loadConfig } from './config/index.js';
export { CommitHorizonError, type ErrorCode } from './core/errors.js';
export type { ChecksumSpec } from './detect/checksums/index.js';
export type { Operator, Overlay, PatternDefinition, RecognizerDefinition } from './detect/options.js';
export type { ChannelFinding, Finding, Span } from './detect/types.js';
export { type ProcessLimits, setProcessLimits } from './exchange/budget.js';
export type { MaskOptions } from './exchange/mask/options.js';
export type { AdapterOptions, ResponseOptions } from './exchange/options.js';
export type { Report, ReportedFinding, ReportOptions } from './exchange/report/report.js';
export type { FormatDefinition } from './formats/described/definition.js';
export {
  type OpenTelemetryOptions,
  openTelemetryModerationObserver,
  openTelemetryObserver,
} from './metrics/opentelemetry.js';
export {
  type PrometheusOptions,
  prometheusModerationObserver,
  prometheusObserver,
} from './metrics/prometheus.js';
export { createScanner, type RecognizerInfo, type Scanner } from './scanner.js';
export type { ScannerOptions } from './scanner-options.js';
export type { Delta, FrameStream, ReleasedFrame } from './stream/frame-stream.js';
export type { Observer } from './stream/observer.js';
export type { StreamOptions } from './stream/settings.js';
export type { TextStream } from './stream/text-stream.js';
export type { Edit, RedactionStream, StreamState, StreamStats, WindowInfo } from './stream/types.js';
export type { VaultOptions } from './vault/options.js';
export { createRedisStore, type RedisStore } from './vault/stores/redis/index.js';
export type { RedisStoreOptions } from './vault/stores/redis/options.js';
export type { VaultStore } from './vault/stores/store.js';
export type { RequestResult, Vault } from './vault/vault.js';
export type { BodyResult, ToolMode, WireFormat, WireOptions, WireStats, WireStream } from './wire/index.js';
