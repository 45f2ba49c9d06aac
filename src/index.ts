import type * as aiSdk from './adapters/ai-sdk/middleware.js';
import type * as aws from './adapters/aws.js';
import type * as fetch from './adapters/fetch.js';
import type * as iterable from './adapters/iterable.js';
import type * as nodeTransform from './adapters/node-transform.js';
import type * as sockets from './adapters/sockets.js';
import type * as webTransform from './adapters/web-transform.js';
import type * as config from './config/index.js';
import { lazyFunction } from './core/lazy.js';
import type * as budget from './exchange/budget.js';
import type * as opentelemetry from './metrics/opentelemetry.js';
import type * as prometheus from './metrics/prometheus.js';
import type * as redis from './vault/stores/redis/index.js';

export type { AiSdkMiddleware, MiddlewareOptions } from './adapters/ai-sdk/middleware.js';
export type { AwsPlugin, AwsPluginOptions } from './adapters/aws.js';
export type { FetchOptions } from './adapters/fetch.js';
export type { SocketRelay, SocketRelayOptions } from './adapters/sockets.js';
export { CommitHorizonError, type ErrorCode } from './core/errors.js';
export type { ChecksumSpec } from './detect/checksums/index.js';
export type { Operator, Overlay, PatternDefinition, RecognizerDefinition } from './detect/options.js';
export type { ChannelFinding, Finding, Span } from './detect/types.js';
export type { ProcessLimits } from './exchange/budget.js';
export type { MaskOptions } from './exchange/mask/options.js';
export type { AdapterOptions, ResponseOptions } from './exchange/options.js';
export type { Report, ReportedFinding, ReportOptions } from './exchange/report/report.js';
export type { FormatDefinition } from './formats/described/definition.js';
export type { OpenTelemetryOptions } from './metrics/opentelemetry.js';
export type { PrometheusOptions } from './metrics/prometheus.js';
export { createScanner, type RecognizerInfo, type Redacted, type Scanner } from './scanner.js';
export type { ScannerOptions } from './scanner-options.js';
export type { Delta, FrameStream, ReleasedFrame } from './stream/frame-stream.js';
export type { Observer } from './stream/observer.js';
export type { StreamOptions } from './stream/settings.js';
export type { TextStream } from './stream/text-stream.js';
export type { Edit, RedactionStream, StreamState, StreamStats, WindowInfo } from './stream/types.js';
export type { VaultOptions } from './vault/options.js';
export type { RedisStore } from './vault/stores/redis/index.js';
export type { RedisStoreOptions } from './vault/stores/redis/options.js';
export type { VaultStore } from './vault/stores/store.js';
export type { RequestResult, Vault } from './vault/vault.js';
export type { BodyResult, ToolMode, WireFormat, WireOptions, WireStats, WireStream } from './wire/index.js';

export const createAiSdkMiddleware: typeof aiSdk.createAiSdkMiddleware = lazyFunction(
  () => require('./adapters/ai-sdk/middleware.js'),
  'createAiSdkMiddleware',
);
export const createAwsPlugin: typeof aws.createAwsPlugin = lazyFunction(
  () => require('./adapters/aws.js'),
  'createAwsPlugin',
);
export const createFetch: typeof fetch.createFetch = lazyFunction(
  () => require('./adapters/fetch.js'),
  'createFetch',
);
export const redactResponse: typeof fetch.redactResponse = lazyFunction(
  () => require('./adapters/fetch.js'),
  'redactResponse',
);
export const redactIterable: typeof iterable.redactIterable = lazyFunction(
  () => require('./adapters/iterable.js'),
  'redactIterable',
);
export const createNodeTransform: typeof nodeTransform.createNodeTransform = lazyFunction(
  () => require('./adapters/node-transform.js'),
  'createNodeTransform',
);
export const createWebTransform: typeof webTransform.createWebTransform = lazyFunction(
  () => require('./adapters/web-transform.js'),
  'createWebTransform',
);
export const createSocketRelay: typeof sockets.createSocketRelay = lazyFunction(
  () => require('./adapters/sockets.js'),
  'createSocketRelay',
);
export const loadConfig: typeof config.loadConfig = lazyFunction(
  () => require('./config/index.js'),
  'loadConfig',
);
export const setProcessLimits: typeof budget.setProcessLimits = lazyFunction(
  () => require('./exchange/budget.js'),
  'setProcessLimits',
);
export const openTelemetryModerationObserver: typeof opentelemetry.openTelemetryModerationObserver =
  lazyFunction(() => require('./metrics/opentelemetry.js'), 'openTelemetryModerationObserver');
export const openTelemetryObserver: typeof opentelemetry.openTelemetryObserver = lazyFunction(
  () => require('./metrics/opentelemetry.js'),
  'openTelemetryObserver',
);
export const prometheusModerationObserver: typeof prometheus.prometheusModerationObserver = lazyFunction(
  () => require('./metrics/prometheus.js'),
  'prometheusModerationObserver',
);
export const prometheusObserver: typeof prometheus.prometheusObserver = lazyFunction(
  () => require('./metrics/prometheus.js'),
  'prometheusObserver',
);
export const createRedisStore: typeof redis.createRedisStore = lazyFunction(
  () => require('./vault/stores/redis/index.js'),
  'createRedisStore',
);
