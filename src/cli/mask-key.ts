// The key of a proxy whose config names none. Another key means other placeholders, which empties prompt caches
// and voids signed thinking and saved history. So a key file is written once, and never replaced.

import { randomBytes } from 'node:crypto';
import {
  accessSync,
  closeSync,
  constants,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { encodingOf } from '../core/decode.js';
import { CommitHorizonError, invalidConfig, systemReason } from '../core/errors.js';
import { VAULT_FIELDS } from '../vault/options.js';

export interface MaskKey {
  key: string;
  /** Where it came from, for the user. */
  source: string;
}

const VERSION = 1;
const KEY_BYTES = 32;
const STORED = /^v(\d+):(.*)$/s;
/** Of the exact length, so that a file that was cut short does not pass for another key. */
const STORED_KEY = new RegExp(`^[\\da-f]{${2 * KEY_BYTES}}$`);

export function keyFilePath(env = process.env, platform = process.platform): string {
  const { XDG_STATE_HOME = '', LOCALAPPDATA } = env;
  const inFolder = (...parts: string[]): string => join(...parts, 'commit-horizon', 'mask-key');
  if (isAbsolute(XDG_STATE_HOME)) return inFolder(XDG_STATE_HOME);
  if (platform === 'win32' && LOCALAPPDATA) return inFolder(LOCALAPPDATA);
  const home = homedir();
  // The key would land in the working folder, which may be a repository.
  if (!isAbsolute(home)) throw invalidConfig('There is no home folder to keep a key in. Set MASK_KEY.');
  if (platform === 'win32') return inFolder(home, 'AppData', 'Local');
  return platform === 'darwin'
    ? inFolder(home, 'Library', 'Application Support')
    : inFolder(home, '.local', 'state');
}

function keyIn(path: string, bytes: Buffer): string {
  const [, version, key = ''] = STORED.exec(new TextDecoder(encodingOf(bytes)).decode(bytes).trim()) ?? [];
  if (Number(version) > VERSION)
    throw invalidConfig(`The key file ${path} is from a newer commit-horizon. Upgrade, or set MASK_KEY.`);
  if (Number(version) === VERSION && STORED_KEY.test(key)) return key;
  throw invalidConfig(
    `The key file ${path} is damaged: it must hold "v${VERSION}:" and ${2 * KEY_BYTES} hex digits. ` +
      'Restore it, set MASK_KEY, or delete it to get a new key and new placeholders.',
  );
}

/** False if another process was first. A link shows the file whole or not at all, and unlike a rename replaces nothing. */
function create(path: string): boolean {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${randomBytes(8).toString('hex')}`;
  const file = openSync(draft, 'wx', 0o600);
  try {
    writeFileSync(file, `v${VERSION}:${randomBytes(KEY_BYTES).toString('hex')}\n`);
    fsyncSync(file);
    linkSync(draft, path);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  } finally {
    closeSync(file);
    rmSync(draft);
  }
}

export function keyFromFile(path: string): MaskKey {
  try {
    const isNew = statSync(path, { throwIfNoEntry: false }) === undefined && create(path);
    const key = keyIn(path, readFileSync(path));
    // Windows has no such bits, and a profile's folder is private there.
    if (process.platform !== 'win32' && statSync(path).mode & 0o077)
      process.emitWarning(
        `The key file ${path} is open to other users. Run chmod 600 on it.`,
        'CommitHorizonWarning',
      );
    return { key, source: isNew ? `${path} (new)` : path };
  } catch (error) {
    if (error instanceof CommitHorizonError) throw error;
    throw invalidConfig(
      `Cannot use the key file ${path}: ${systemReason(error)}. Set XDG_STATE_HOME to a folder that can be written, or set MASK_KEY and a store.`,
    );
  }
}

/** An empty one is a mistake too: replicas that each fell back on a file would differ in their keys. */
export function keyFromEnvironment(): MaskKey | undefined {
  const key = process.env.MASK_KEY;
  if (key === undefined) return undefined;
  if (VAULT_FIELDS.key.pattern.test(key)) return { key, source: 'MASK_KEY' };
  throw invalidConfig(
    `MASK_KEY must be ${VAULT_FIELDS.key.expected}. Unset it to have a key made and kept in a file.`,
  );
}

/** Beside the key file, whichever key is used. None where nothing can be written, as in some containers. */
export function recordFolder(): string | undefined {
  try {
    const folder = join(dirname(keyFilePath()), 'records');
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    return folder;
  } catch {
    return undefined;
  }
}
