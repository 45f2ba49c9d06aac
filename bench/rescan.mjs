// The plain method: each push scans [scanned − hold, end] again. For a scanner whose spans are bounded.

/** UTF-16 units before the window that guards and context words may read. */
const CONTEXT = 65;
/** What the guards after a match may read. */
const GUARD = 10;

export function rescanning(scanner) {
  let text = '';
  let released = 0;
  function release(hold) {
    let cut = Math.max(released, text.length - hold);
    let output = '';
    for (const { entity, start, end } of scanner.scan(text)) {
      if (start < released || start >= cut) continue;
      if (end > cut) cut = start;
      else [output, released] = [`${output}${text.slice(released, start)}<${entity}>`, end];
    }
    output += text.slice(released, cut);
    released = Math.min(cut, CONTEXT);
    text = text.slice(cut - released);
    return output;
  }
  return {
    push(delta) {
      text += delta;
      return release(scanner.maxSpan + GUARD);
    },
    end: () => release(0),
  };
}
