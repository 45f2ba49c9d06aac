let loaded: typeof import('node:zlib') | undefined;

/** Loaded at its first use, to keep it out of every program's start. */
export function zlib(): typeof import('node:zlib') {
  loaded ??= require('node:zlib');
  return loaded!;
}
