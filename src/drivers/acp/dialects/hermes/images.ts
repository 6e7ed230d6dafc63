// Hermes has two ways of going on without a picture. errand closes both.

import type { DriverContext } from '../../../../core/driver.ts';
import { at } from '../../../shared/fields.ts';
import { cannotSeeImages } from '../../../shared/images.ts';

const IMAGES_DROPPED = /Server rejected image content/;

/**
 * What to add under `model` in Hermes's settings. Unless it knows that the model can see, it replaces each picture with
 * another model's description, or with a note that there is none. `isManaged` means that errand can add nothing.
 */
export function visionSettings({ spec, agent }: DriverContext, userSettings: unknown, isManaged: boolean): object {
  if (!spec.images) return {};
  const declared = at(userSettings, 'model.supports_vision');
  const isUsersModel = !agent.model && !agent.base_url;
  if ((declared === false && isUsersModel) || (isManaged && declared !== true)) {
    throw cannotSeeImages(agent.name, 'model.supports_vision is not true in its settings.');
  }
  // `model` may be only a name, which a section in its place would hide.
  const name = at(userSettings, 'model');
  return { supports_vision: true, ...(typeof name === 'string' && { default: name }) };
}

/** If the model's server refuses a picture, Hermes asks again without it, and says so only on stderr. */
export function watchForDroppedImages({ spec, agent }: DriverContext) {
  let fail: (error: string) => void;
  const failure = new Promise<string>((resolve) => {
    fail = resolve;
  });
  const onStderrLine = (line: string) => {
    if (!spec.images || !IMAGES_DROPPED.test(line)) return;
    fail(cannotSeeImages(agent.name, "its model's server refused them.").message);
  };
  return { failure, onStderrLine };
}
