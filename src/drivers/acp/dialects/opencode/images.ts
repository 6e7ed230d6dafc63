import type { DriverContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { at, listAt, textAt } from '../../../shared/fields.ts';
import { cannotSeeImages } from '../../../shared/images.ts';
import type { OpenCodeServer } from './server.ts';

/** Unless OpenCode knows that the model takes images, it sends the model an error text in place of each. */
export async function requireModelThatSees(
  { spec, agent }: DriverContext,
  server: OpenCodeServer,
  model: string,
): Promise<void> {
  if (!spec.images) return;
  const [providerId, ...name] = model.split('/');
  const providers = listAt(await server.request('/config/providers'), 'providers');
  const provider = providers.find((one) => textAt(one, 'id') === providerId);
  const models = at(provider, 'models');
  if (isRecord(models) && at(models[name.join('/')], 'capabilities.input.image') === true) return;
  const advice = 'If it does, add "image" to its modalities.input in opencode.json.';
  throw cannotSeeImages(agent.name, `its settings do not say that ${model} takes images. ${advice}`);
}
