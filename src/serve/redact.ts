// POST /redact: the body comes back as it was, less its findings.

import { encoding, joiningBytes } from '../core/rewrite.js';
import { inSlices, type Work } from '../core/work.js';
import type { Reply } from '../exchange/http.js';
import { NO_STORE, wholeReply } from '../exchange/replies.js';
import type { Scanner } from '../scanner.js';
import { REQUEST_CHANNEL } from '../vault/mask/request.js';
import { type RecordKind, redactingRecord } from '../wire/record.js';
import type { Call } from './call.js';

/** The answer never takes the client's own type, under which a browser might run it. */
const TYPES = { json: 'application/json', jsonl: 'application/x-ndjson', text: 'text/plain; charset=utf-8' };

function kindOf(contentType: string): RecordKind {
  const [type] = contentType.toLowerCase().split(';');
  if (/nd-?json|json-?l/.test(type!)) return 'jsonl';
  return /[/+]json\s*$/.test(type!) ? 'json' : 'text';
}

export async function redact(call: Call): Promise<Reply> {
  const kind = kindOf(call.contentType);
  const text = await call.text();
  const redacting = (scanner: Scanner): Work<string> =>
    redactingRecord(scanner.openSession({}), text, kind, { channel: REQUEST_CHANNEL });
  const redacted = await call.scan(redacting, call.scanner, call.policy.openNames());

  function* writing(): Work<Buffer> {
    const parts: Uint8Array[] = [];
    yield* encoding(redacted, parts);
    return yield* joiningBytes(parts);
  }

  const headers = { ...NO_STORE, 'content-type': TYPES[kind], 'x-content-type-options': 'nosniff' };
  return wholeReply(200, headers, await inSlices(writing(), call.signal));
}
