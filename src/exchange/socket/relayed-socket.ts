// A file of its own, so that the published types lead to no internal ones.

/** What is needed of a `WebSocket` of the `ws` package. */
export interface RelayedSocket {
  readonly readyState: number;
  readonly bufferedAmount: number;
  readonly url?: string | undefined;
  binaryType: string;
  on(event: 'open', listener: () => void): unknown;
  on(event: 'message', listener: (data: unknown, isBinary: boolean) => void): unknown;
  on(event: 'close', listener: (code: number, reason: Buffer) => void): unknown;
  on(event: 'error', listener: (error: Error) => void): unknown;
  send(data: Uint8Array, options: { binary: boolean }, onSent?: () => void): void;
  close(code?: number, reason?: string): void;
  terminate(): void;
  pause(): void;
  resume(): void;
}
