import type { DriverContext } from '../../../../core/driver.ts';
import { effortOf } from '../../../shared/effort.ts';
import { at } from '../../../shared/fields.ts';
import { cannotSeeImages, hasImages } from '../../../shared/images.ts';
import { providerEntry } from './provider.ts';
import type { QwenSettings } from './settings.ts';

/**
 * Qwen Code's `model` settings for the task's effort and pictures. It drops pictures, without a word, unless it believes
 * that the model can see. For a model under `modelProviders`, only that entry can tell it so.
 */
export function modelSettings(context: DriverContext, settings: QwenSettings): object {
  const needsSight = hasImages(context);
  const entry = context.agent.base_url ? undefined : providerEntry(context, settings);
  if (needsSight && entry && at(entry, 'generationConfig.modalities.image') !== true) {
    const reason = "its model's entry under modelProviders lacks generationConfig.modalities.image: true.";
    throw cannotSeeImages(context.agent.name, reason);
  }
  const effort = effortOf(context);
  return {
    ...(effort && { reasoningEffort: effort }),
    ...(needsSight && { generationConfig: { modalities: { image: true } } }),
  };
}
