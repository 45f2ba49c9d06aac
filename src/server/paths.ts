// Which request targets a server takes.

/** A dot segment in any spelling that some server resolves. */
const DOT_SEGMENT = /(?:[/\\]|%(?:25)*(?:2f|5c))(?:\.|%(?:25)*2e){1,2}(?:$|[/\\;#]|%(?:25)*(?:2f|5c|3b|00))/i;

/** The server answers these itself. */
export const OWN_PATHS = ['/healthz', '/readyz', '/metrics'];

export const withoutQuery = (target: string): string => target.split('?', 1)[0]!;

/** The path of a request's target, or undefined if appending the target could leave the upstream's URL. */
export function confinedPath(target: string): string | undefined {
  const path = withoutQuery(target);
  return /^\/(?![/\\])[^#]*$/.test(path) && !DOT_SEGMENT.test(path) ? path : undefined;
}

/** The path of a target that a route may take. */
export function routablePath(target: string): string | undefined {
  const path = confinedPath(target);
  return path === undefined || OWN_PATHS.includes(path) ? undefined : path;
}
