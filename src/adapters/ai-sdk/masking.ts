// Masks the parameters of a call to a model, and saves the vault of one whose provider keeps its history.

import { type MaskContext, maskJson } from '../../exchange/mask/json.js';
import type { Vaults } from '../../exchange/mask/vaults.js';
import { aiSdkPrompt } from '../../formats/ai-sdk.js';
import { asObject } from '../../formats/table.js';
import { parseJsonRequest } from '../../formats/walk-request.js';
import type { Vault } from '../../vault/vault.js';
import { toPlain, withChanges } from './plain.js';

export interface CallParameters {
  prompt: unknown;
  abortSignal?: { readonly aborted: boolean } | undefined;
  providerOptions?: Record<string, unknown> | undefined;
  headers?: Record<string, string | undefined> | undefined;
}

export interface MaskedCall {
  params: CallParameters;
  vault: Vault;
  /** Call with the response's id, before the response is complete. */
  onResponse(id: unknown): Promise<void>;
}

const isName = (value: unknown): value is string => typeof value === 'string' && value !== '';

export function withoutScope(params: CallParameters, vaults: Vaults): CallParameters {
  return params.headers ? { ...params, headers: vaults.withoutScope(params.headers) } : params;
}

export async function maskCall(
  vaults: Vaults,
  params: CallParameters,
  provider: string,
  { audit, names }: MaskContext,
): Promise<MaskedCall> {
  const { prompt, providerOptions = {}, headers = {} } = params;
  const { previousResponseId, conversation, store } = asObject(
    providerOptions.openai ?? providerOptions.azure,
  );
  const opened = await vaults.open(headers, [previousResponseId, conversation].filter(isName), audit);
  const { vault, save } = opened;

  const given = { prompt, providerOptions: params.providerOptions };
  const plain = toPlain(given);
  const json = Buffer.from(JSON.stringify(plain));
  const edited = await maskJson(opened, { utf8: json, root: parseJsonRequest(json) }, aiSdkPrompt, {
    audit,
    names,
    signal: params.abortSignal as AbortSignal | undefined,
  });
  const masked = edited === json ? {} : (withChanges(given, plain, JSON.parse(edited.toString())) as object);
  if (isName(conversation)) await save(conversation);
  return {
    params: { ...withoutScope(params, vaults), ...masked },
    vault,
    async onResponse(id) {
      if (store !== false && isName(id) && (provider.endsWith('responses') || id.startsWith('resp')))
        await save(id);
    },
  };
}
