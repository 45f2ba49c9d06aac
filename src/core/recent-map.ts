/** A cache in two generations. When the newer has `limit` in weight, the older goes. */
export class RecentMap<Value> {
  private newer = new Map<string, Value>();
  private older = new Map<string, Value>();
  private weight = 0;

  constructor(
    private readonly limit: number,
    private readonly weigh: (value: Value) => number = () => 1,
  ) {}

  get(key: string): Value | undefined {
    const value = this.newer.get(key) ?? this.older.get(key);
    if (value !== undefined && !this.newer.has(key)) this.set(key, value);
    return value;
  }

  set(key: string, value: Value): void {
    if (this.weight >= this.limit) {
      this.older = this.newer;
      this.newer = new Map();
      this.weight = 0;
    }
    this.newer.set(key, value);
    this.weight += this.weigh(value);
  }
}
