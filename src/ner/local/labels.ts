import { isRecord } from '../../core/shape.js';
import { MODEL_ENTITIES, type ModelEntity } from '../../detect/names.js';
import { nerFailed } from './failure.js';

/** Labels in upper case, without their position prefix and separators. */
const LABELS: Record<ModelEntity, RegExp> = {
  PERSON: /^(PERS?|(PRIVATE)?PERSON|PATIENT|(PERSON|FULL|GIVEN|FIRST|MIDDLE|LAST|FAMILY|SUR)?NAME)$/,
  LOCATION: /^(LOC|LOCATION|GPE|CITY|TOWN|COUNTY|STATE|PROVINCE|REGION|COUNTRY|(ZIP|POST|POSTAL)CODE|ZIP)$/,
  STREET_ADDRESS:
    /^(STREET(NAME)?|(STREET|PRIVATE|SEC|SECONDARY)?ADDRESS|BUILDING|(BUILDING|HOUSE|STREET)NUM(BER)?)$/,
};

export function entityOfLabel(label: string): ModelEntity | undefined {
  const bare = label
    .toUpperCase()
    .replace(/^[BILUES][-_]/, '')
    .replace(/[^A-Z]/g, '');
  return MODEL_ENTITIES.find((entity) => LABELS[entity].test(bare));
}

/** For each output of the model, the wanted entity that it stands for. */
export function mapLabels(id2label: unknown, wanted?: readonly ModelEntity[]): (ModelEntity | undefined)[] {
  if (!isRecord(id2label)) {
    throw nerFailed('config.json has no id2label. Choose a token-classification model.');
  }
  const labels = Object.keys(id2label).map((_, id) => String(id2label[id]));
  const entities = labels.map(entityOfLabel);
  if (!entities.some(Boolean)) {
    throw nerFailed(
      `none of the model's labels (${labels.slice(0, 12).join(', ')}) is a name, a place or a street. Choose another model.`,
    );
  }
  // To find nothing in silence would look like protection.
  const missing = wanted?.find((entity) => !entities.includes(entity));
  if (missing) {
    throw nerFailed(
      `the model has no label for ${missing}. Take it out of entities, or choose another model.`,
    );
  }
  return entities.map((entity) => (entity && wanted?.includes(entity) !== false ? entity : undefined));
}
