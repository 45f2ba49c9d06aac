import { open } from 'node:fs/promises';
import { CommitHorizonError } from '../../core/errors.js';
import { nerFailed } from './failure.js';

export type OnBytes = (done: number, total?: number) => void;

export interface HubFile {
  model: string;
  revision: string;
  file: string;
}

const STALL_MS = 60_000;
const REMEDY = 'Try again, set HF_ENDPOINT to a mirror, or set model to a folder that holds its files.';

function refusal({ model, file }: HubFile, status: number): CommitHorizonError {
  const remedy =
    status === 401 || status === 403
      ? 'Check the id, and set HF_TOKEN if the model is private or gated. For a folder, start the path with "./".'
      : REMEDY;
  return nerFailed(`the hub answered ${status} for ${file} of ${model}. ${remedy}`);
}

async function save(response: Response, path: string, onBytes: OnBytes): Promise<void> {
  // With an encoding, the length counts other bytes than those that arrive here.
  const length = response.headers.has('content-encoding') ? null : response.headers.get('content-length');
  const total = length === null ? undefined : Number(length);
  const output = await open(path, 'w');
  let done = 0;
  try {
    for await (const chunk of response.body ?? []) {
      await output.writeFile(chunk);
      done += chunk.length;
      if (done !== total) onBytes(done, total);
    }
    await output.sync();
  } finally {
    await output.close();
  }
  if (done !== (total ?? done)) throw Object.assign(new Error(), { code: 'wrong length' });
  onBytes(done, done);
}

/** Saves a file of the hub at `path`. Returns false, and writes nothing, if the hub has no such file. */
export async function download(
  wanted: HubFile,
  path: string,
  onBytes: OnBytes,
  stallMs = STALL_MS,
): Promise<boolean> {
  const { model, revision, file } = wanted;
  const { HF_ENDPOINT, HF_TOKEN } = process.env;
  const hub = (HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  const stall = new AbortController();
  const timer = setTimeout(() => stall.abort(), stallMs);
  try {
    // `fetch` drops the token when a redirect leaves the hub's origin.
    const response = await fetch(`${hub}/${model}/resolve/${encodeURIComponent(revision)}/${file}`, {
      headers: { 'accept-encoding': 'identity', ...(HF_TOKEN && { authorization: `Bearer ${HF_TOKEN}` }) },
      signal: stall.signal,
    });
    if (response.status !== 200) {
      await response.body?.cancel();
      if (response.status === 404) return false;
      throw refusal(wanted, response.status);
    }
    await save(response, path, (done, total) => {
      timer.refresh();
      onBytes(done, total);
    });
    return true;
  } catch (thrown) {
    // The caller words a failure of the disk.
    if (thrown instanceof CommitHorizonError || (thrown as NodeJS.ErrnoException).path) throw thrown;
    // Only a code is quoted: a message may hold the token or the endpoint's password.
    const { code, cause, name } = thrown as Error & { code?: string; cause?: { code?: string } };
    const reason = stall.signal.aborted ? `nothing came for ${stallMs} ms` : (cause?.code ?? code ?? name);
    throw nerFailed(`the download of ${file} of ${model} failed (${reason}). ${REMEDY}`);
  } finally {
    clearTimeout(timer);
  }
}
