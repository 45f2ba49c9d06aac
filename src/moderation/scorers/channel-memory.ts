/** What a scorer keeps about each channel of each request id, until the id is released. */
export class ChannelMemory<State> {
  private readonly byRequest = new Map<string, Map<string, State>>();

  of(requestId: string): Map<string, State> {
    let channels = this.byRequest.get(requestId);
    if (!channels) {
      channels = new Map();
      this.byRequest.set(requestId, channels);
    }
    return channels;
  }

  find(requestId: string, matches: (state: State) => boolean): State | undefined {
    return [...(this.byRequest.get(requestId)?.values() ?? [])].find(matches);
  }

  release(requestId: string): void {
    this.byRequest.delete(requestId);
  }
}
