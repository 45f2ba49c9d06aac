// What one reading of the config answers requests with. A request keeps its table until it is over.

import type { IncomingMessage } from 'node:http';
import type { CommitHorizonError } from '../core/errors.js';
import { unicodeEscape } from '../core/escapes.js';
import type { Reply } from '../exchange/http.js';
import { safePath, safeText } from '../exchange/report/safe-text.js';
import type { NerConfig } from '../ner/described.js';
import type { Ner } from '../ner/model.js';
import { createSharingScanner, type Scanner } from '../scanner.js';
import type { ScannerOptions } from '../scanner-options.js';
import type { ServerMetrics } from './metrics.js';
import type { Models } from './models.js';
import { Readiness } from './readiness.js';

/** A request that has found its handler. */
export interface Routed {
  request: IncomingMessage;
  /** As the client wrote it. */
  path: string;
  /** What follows the handler's prefix, with the query. */
  target: string;
}

export interface Handler {
  /** Its label in metrics. */
  readonly name: string;
  readonly timeoutMs: number;
  /** Undefined for a WebSocket, once that has closed. `work` is aborted when the client leaves. */
  answer(routed: Routed, work: AbortController): Promise<Reply | undefined>;
}

/** What outlasts a reload. */
export interface Services {
  log(line: string): void;
  metrics: ServerMetrics | undefined;
  /** Undefined if the config is only checked. */
  models: Models | undefined;
}

export const markOf = (shadow: boolean | undefined): string => (shadow ? ' (shadow)' : '');

export abstract class Table {
  readonly readiness = new Readiness();
  /** What any of them finds is taken out of the log. */
  private readonly scanners: Scanner[] = [];
  private users = 0;
  private onIdle: (() => void) | undefined = undefined;

  protected constructor(protected readonly services: Services) {}

  /** `url` is a request's target that `confinedPath` has accepted. */
  abstract find(url: string): { handler: Handler; target: string } | undefined;

  /** It passes requests on, WebSockets too. A path is then not its own to tidy. */
  abstract readonly forwards: boolean;

  /** Returns what ends the use. */
  use(): () => void {
    this.users++;
    return () => {
      if (--this.users === 0) this.onIdle?.();
    };
  }

  /** Frees what it holds once its last request is over. */
  async retire(): Promise<void> {
    if (this.users > 0) {
      await new Promise<void>((resolve) => {
        this.onIdle = resolve;
      });
    }
    this.close();
    await this.services.models?.release(this);
  }

  /** It is now in force. */
  announce(): void {}

  /** The server takes no more requests. */
  drain(): void {}

  /** Ends the requests that are open. */
  abstract failAll(error: CommitHorizonError): void;

  logRefusal(error: CommitHorizonError, path: string, requestId: string, shadow?: boolean): void {
    const shownPath = this.scanners.reduce((text, scanner) => safePath(scanner, text), path);
    const id = this.scanners.reduce((text, scanner) => safeText(scanner, text), requestId);
    this.logError(error, shadow, ` [path=${shownPath} requestId=${id.replace(/[^!-~]/g, unicodeEscape)}]`);
  }

  logError({ code, message }: CommitHorizonError, shadow?: boolean, filing = ''): void {
    this.services.metrics?.error({ code });
    this.services.log(`${code}${markOf(shadow)}: ${message}${filing}`);
  }

  protected close(): void {}

  protected scannerFor(options: ScannerOptions): Scanner {
    const { metrics } = this.services;
    const scanner = createSharingScanner({ ...options, ...(metrics && { observer: metrics.observer }) });
    this.scanners.push(scanner);
    return scanner;
  }

  /** Traffic that is only watched does not depend on its model. */
  protected async modelFor(config: NerConfig | undefined, shadow?: boolean): Promise<Ner | undefined> {
    const ner = config && (await this.services.models?.use(config, this));
    if (ner && !shadow) this.readiness.watchModel(ner);
    return ner;
  }
}
