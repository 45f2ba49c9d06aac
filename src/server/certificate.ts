import { createPrivateKey, X509Certificate } from 'node:crypto';
import { unwatchFile, watchFile } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { encodingOf } from '../core/decode.js';
import { invalidConfig } from '../core/errors.js';
import { readNamedFile } from '../core/files.js';
import type { TlsFiles } from './settings.js';

/** Polling sees a file that is replaced through a link, as a mounted secret is. */
const POLL_MS = 2000;

/** In PEM. */
export interface Certificate {
  cert: string;
  key: string;
}

function readPem(name: keyof TlsFiles, files: TlsFiles, label: string): string {
  const path = files[name];
  if (path.includes('-----BEGIN'))
    throw invalidConfig(`tls.${name} must be the path of a file, not its contents.`);
  const bytes = readNamedFile(path, `tls.${name}, ${path}`);
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes);
  if (!text.includes(`${label}-----`))
    throw invalidConfig(`tls.${name}, ${path}, holds no ${label.toLowerCase()} in PEM.`);
  if (name === 'key' && /ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED/.test(text))
    throw invalidConfig(`tls.key, ${path}, needs a passphrase. Decrypt it with openssl pkey.`);
  return text;
}

/** Throws unless the two can be served together. */
export function readCertificate(files: TlsFiles): Certificate {
  const certificate = {
    cert: readPem('cert', files, 'CERTIFICATE'),
    key: readPem('key', files, 'PRIVATE KEY'),
  };
  let cause = 'the key belongs to another certificate';
  try {
    // OpenSSL compares the two only if they are of one algorithm.
    if (new X509Certificate(certificate.cert).checkPrivateKey(createPrivateKey(certificate.key))) {
      createSecureContext(certificate);
      return certificate;
    }
  } catch (thrown) {
    cause = (thrown as { reason?: string }).reason ?? 'one of them is damaged';
  }
  throw invalidConfig(`Cannot serve ${files.cert} with ${files.key}: ${cause}.`);
}

/** Returns what ends the watch. */
export function watchCertificate({ cert, key }: TlsFiles, onChange: () => void): () => void {
  for (const path of [cert, key]) watchFile(path, { interval: POLL_MS, persistent: false }, onChange);
  return () => {
    for (const path of [cert, key]) unwatchFile(path, onChange);
  };
}
