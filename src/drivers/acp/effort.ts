import type { SetSessionConfigOptionRequest } from '@agentclientprotocol/sdk';
import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { effortOf, nearestLevel, warnOfIgnoredEffort } from '../shared/effort.ts';
import { listAt, textAt, textsOf } from '../shared/fields.ts';
import type { JsonRpcClient } from '../shared/json-lines.ts';

/**
 * Sets the session's option of the category `thought_level`. A session may keep that for good, so this returns the
 * value from before errand changed it, which a later task with no effort puts back.
 */
export async function chooseEffort(
  context: DriverContext,
  rpc: JsonRpcClient,
  { sessionId, options }: { sessionId: string; options: unknown[] },
): Promise<string | undefined> {
  const effort = effortOf(context);
  const option = options.find((one) => textAt(one, 'category') === 'thought_level');
  // The values may be sorted into groups.
  const values = listAt(option, 'options').flatMap((one) => [one, ...listAt(one, 'options')]);
  const usual = textAt(context.session, 'usualEffort') || undefined;
  const value = effort ? nearestLevel(effort, textsOf(values, 'value')) : usual;
  if (!option || !value) {
    warnOfIgnoredEffort(context, 'it offers no such setting for its model');
    return usual;
  }
  try {
    const request: SetSessionConfigOptionRequest = { sessionId, configId: textAt(option, 'id'), value };
    await rpc.call('session/set_config_option', request);
  } catch (error) {
    warnOfIgnoredEffort(context, `it would not take "${value}": ${messageOf(error)}`);
  }
  return effort && (usual ?? textAt(option, 'currentValue'));
}
