// What Codex's list of models says about the model of a thread. Codex itself checks neither effort nor images.

import type { DriverContext } from '../../core/driver.ts';
import { effortOf, nearestLevel, warnOfIgnoredEffort } from '../shared/effort.ts';
import { listAt, textAt, textsOf } from '../shared/fields.ts';
import { cannotSeeImages } from '../shared/images.ts';
import type { JsonRpcClient } from '../shared/json-lines.ts';

/** For a model that Codex does not list, such as one on the user's own server. */
const COMMON_LEVELS = ['low', 'medium', 'high'];

/**
 * Refuses a model that cannot see the task's images, and returns the effort for its turns. A thread keeps an effort for
 * good, so a task that has none puts back the usual one if an earlier task has changed it.
 */
export async function prepareModel(
  context: DriverContext,
  rpc: JsonRpcClient,
  { name, userConfig }: { name: string; userConfig: unknown },
): Promise<string | undefined> {
  const effort = effortOf(context);
  const wasChanged = textAt(context.session, 'effort') !== '';
  if (!effort && !wasChanged && !context.spec.images) return undefined;
  const listed = await rpc.call('model/list', { includeHidden: true }).catch(() => undefined);
  const model = listAt(listed, 'data').find((one) => textAt(one, 'model') === name);

  const inputs = listAt(model, 'inputModalities');
  if (context.spec.images && inputs.length > 0 && !inputs.includes('image')) {
    throw cannotSeeImages(context.agent.name, `${name} takes only text.`);
  }
  if (!effort) {
    const usual = textAt(userConfig, 'model_reasoning_effort') || textAt(model, 'defaultReasoningEffort') || 'medium';
    return wasChanged ? usual : undefined;
  }
  const offered = model ? textsOf(listAt(model, 'supportedReasoningEfforts'), 'reasoningEffort') : COMMON_LEVELS;
  const level = nearestLevel(effort, offered);
  if (!level) warnOfIgnoredEffort(context, `${name} has no such setting`);
  return level;
}
