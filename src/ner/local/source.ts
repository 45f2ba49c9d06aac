import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { nerFailed } from './failure.js';
import { DEFAULT_MODEL, DEFAULT_REVISION } from './options.js';

export type Source = { folder: string } | { model: string; revision: string };

const HUB_ID = /^(\w[\w.-]*)\/\w[\w.-]*$/;

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** `a/b` can be either. It is a path if the folder `a` exists, so that a mistyped `b` stays off the hub. */
export function sourceOf(model: string, revision?: string): Source {
  if (isFolder(model)) return { folder: resolve(model) };
  if (model === DEFAULT_MODEL) return { model, revision: revision ?? DEFAULT_REVISION };
  const owner = HUB_ID.exec(model)?.[1];
  if (owner && !isFolder(owner)) return { model, revision: revision ?? 'main' };
  throw nerFailed(
    `the folder ${resolve(model)} is missing. Set model to a folder that holds config.json, or to a hub id (owner/name).`,
  );
}
