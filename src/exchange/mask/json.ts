import type { NameSource } from '../../detect/names.js';
import type { RequestFormat } from '../../formats/request.js';
import type { RequestJson } from '../../formats/walk-request.js';
import type { NamesExchange } from '../../ner/exchange.js';
import type { Audit } from '../report/audit.js';
import type { OpenVault } from './vaults.js';

/** What goes with one request besides its vault. */
export interface MaskContext {
  audit: Audit | undefined;
  names: NamesExchange | undefined;
  /** The client's. It stops the model's work, and then its reason is thrown. */
  signal?: AbortSignal | null | undefined;
}

/** The masked JSON of a request. Throws if it is blocked or cannot be masked. */
export async function maskJson(
  { vault, scope, scanner }: OpenVault,
  { utf8, root }: Pick<RequestJson, 'utf8' | 'root'>,
  format: Pick<RequestFormat, 'paths' | 'takesSnakeCase'>,
  { audit, names, signal }: MaskContext,
): Promise<Buffer> {
  const mask = (source?: NameSource): Buffer => {
    const run = () => vault.maskJson(utf8, root, format, source);
    if (source?.isScout) return run().utf8;
    const masked = audit ? audit.timed(run) : run();
    audit?.count('unscannedFiles', masked.files);
    return masked.utf8;
  };
  if (names === undefined) return mask();
  const cancel = (): void => names.questions.cancel();
  names.questions.scope = scope;
  signal?.throwIfAborted();
  signal?.addEventListener('abort', cancel);
  try {
    return await names.whole(mask, scanner.observer);
  } catch (thrown) {
    throw signal?.aborted ? signal.reason : thrown;
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}
