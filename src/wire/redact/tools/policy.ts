import type { Session } from '../../../stream/session.js';
import type { WireStats } from '../../../stream/types.js';
import type { ToolMode, WireOptions } from '../../options.js';
import { ValueScanner } from '../values.js';

const STRICTEST_FIRST: readonly ToolMode[] = ['hold', 'stream', 'pass'];

interface Restorer {
  session: Session;
  values: ValueScanner;
}

/** A call whose tool is not named yet may be any. */
export function hasOwnMode(modes: WireOptions['tools'], tool: string | undefined): boolean {
  if (typeof modes !== 'object') return modes !== undefined;
  return Object.entries(modes).some(
    ([name, mode]) =>
      mode !== 'pass' && mode !== undefined && (tool === undefined || name === '*' || name === tool),
  );
}

/** `a.b:key` is under `a.b`, and that is under `a`. */
function parentOf(channel: string): string | undefined {
  const colon = channel.indexOf(':');
  const end = colon >= 0 ? colon : channel.lastIndexOf('.');
  return end < 0 ? undefined : channel.slice(0, end);
}

/** Which tool each call of a response is for, and how it is treated. */
export class ToolPolicy {
  /** By the call's channel, or by what that is under. `isUsed`: a call has started under that name. */
  private names: Map<string, { tool: string | undefined; isUsed: boolean }> | undefined = undefined;
  private forPassed: Restorer | undefined = undefined;

  constructor(
    private readonly modes: NonNullable<WireOptions['tools']>,
    private readonly session: Session,
    private readonly stats: WireStats,
  ) {}

  /** With a vault, what reads a call that passes: it is restored, and not otherwise scanned. */
  get restorer(): Restorer | undefined {
    if (this.forPassed === undefined) {
      const session = this.session.onlyRestoring();
      this.forPassed = session && { session, values: new ValueScanner(session) };
    }
    return this.forPassed;
  }

  name(channel: string, tool: string): void {
    this.names ??= new Map();
    const { names } = this;
    const earlier = names.get(channel);
    // Two names with no input between them may be the pieces of one.
    const isInDoubt = earlier !== undefined && !earlier.isUsed && earlier.tool !== tool;
    names.set(channel, { tool: isInDoubt ? undefined : tool, isUsed: false });
    if (names.size > this.session.settings.maxChannels) names.delete(names.keys().next().value!);
  }

  forget(channel: string): void {
    this.names?.delete(channel);
  }

  /** With `isNext`, for a call that follows another in its channel, and so needs a name of its own. */
  toolOf(channel: string, isNext = false): string | undefined {
    const { names } = this;
    for (
      let name: string | undefined = channel;
      names !== undefined && name !== undefined;
      name = parentOf(name)
    ) {
      const entry = names.get(name);
      if (entry === undefined) continue;
      if (isNext && entry.isUsed) return undefined;
      entry.isUsed = true;
      return entry.tool;
    }
    return undefined;
  }

  /** A call whose tool is not named yet gets the strictest mode that could apply. A new one that passes is counted. */
  modeOf(tool: string | undefined, isNew: boolean): ToolMode {
    const mode = this.choose(tool);
    if (mode === 'pass' && isNew) this.stats.passedCalls++;
    return mode;
  }

  private choose(tool: string | undefined): ToolMode {
    const { modes } = this;
    if (typeof modes === 'string') return modes;
    const others = modes['*'] ?? 'hold';
    if (tool !== undefined) return (Object.hasOwn(modes, tool) ? modes[tool] : undefined) ?? others;
    return STRICTEST_FIRST.find((mode) => mode === others || Object.values(modes).includes(mode))!;
  }
}
