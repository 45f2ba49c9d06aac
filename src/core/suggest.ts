function editDistance(a: string, b: string): number {
  let previous = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let row = 1; row <= a.length; row++) {
    const current = [row];
    for (let column = 1; column <= b.length; column++) {
      const swap = previous[column - 1]! + (a[row - 1] === b[column - 1] ? 0 : 1);
      current.push(Math.min(swap, previous[column]! + 1, current[column - 1]! + 1));
    }
    previous = current;
  }
  return previous[b.length]!;
}

const plain = (name: string): string => name.slice(0, 64).toLowerCase().replace(/[-_ ]/g, '');

/** ` Did you mean "x"?` for the nearest candidate, or '' if none is near. */
export function suggest(name: string, candidates: Iterable<string>): string {
  const typed = plain(name);
  let nearest = '';
  let least = Math.max(2, typed.length / 3) + 1;
  for (const candidate of candidates) {
    const known = plain(candidate);
    // `email` is far from EMAIL_ADDRESS by edits, and plainly means it.
    const [short, long] = typed.length < known.length ? [typed, known] : [known, typed];
    const isPart =
      short.length > 3
        ? long.includes(short)
        : short.length === 3 && (long.startsWith(short) || long.endsWith(short));
    const edits = editDistance(typed, known);
    const distance = isPart ? Math.min(edits, 1 + edits / 100) : edits;
    if (distance < least) [nearest, least] = [candidate, distance];
  }
  return nearest && ` Did you mean "${nearest}"?`;
}
