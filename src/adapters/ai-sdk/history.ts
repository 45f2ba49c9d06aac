// The names of provider-kept history in the parameters of a call.

import { type History, historyOf } from '../../formats/request.js';
import { asObject, type JsonObject } from '../../formats/table.js';

const nameIn = (value: unknown): string | undefined => (typeof value === 'string' && value) || undefined;
const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** What each message and part has for each provider. */
function optionsIn(prompt: unknown): JsonObject[] {
  return listIn(prompt)
    .flatMap((message) => [message, ...listIn(asObject(message).content)])
    .flatMap((holder) => Object.values(asObject(asObject(holder).providerOptions)).map(asObject));
}

/** `openai` is the call's options for that provider. */
export function historyOfCall(prompt: unknown, openai: JsonObject): History {
  const options = optionsIn(prompt);
  const compactions = options
    .filter(({ type }) => type === 'compaction')
    .map(
      ({ encryptedContent, signature, itemId }) =>
        nameIn(encryptedContent) ?? nameIn(signature) ?? nameIn(itemId),
    );
  const items = options.filter(({ type }) => type !== 'compaction').map(({ itemId }) => nameIn(itemId));
  const conversation = nameIn(openai.conversation);
  // Without the provider's store, an item is sent whole and not by its id.
  const isStored = openai.store !== false;
  return historyOf({
    earlier: [nameIn(openai.previousResponseId), conversation, ...compactions, ...(isStored ? items : [])],
    optional: isStored ? [] : items,
    extended: [conversation],
  });
}
