import { listAt, textAt } from '../shared/fields.ts';
import type { Action, Policy } from '../shared/policy.ts';

/** Answers `session/request_permission`, whichever session it names: an agent's subagents have sessions of their own. */
export async function answerPermission(params: unknown, action: Action, policy: Policy): Promise<object> {
  const verb = (await policy.judge(action)) === undefined ? 'allow' : 'reject';
  const options = listAt(params, 'options');
  // An answer for always may be written to the user's settings, so it is the last resort.
  const [chosen] = [`${verb}_once`, `${verb}_always`].flatMap((kind) =>
    options.filter((option) => textAt(option, 'kind') === kind),
  );
  return { outcome: chosen ? { outcome: 'selected', optionId: textAt(chosen, 'optionId') } : { outcome: 'cancelled' } };
}
