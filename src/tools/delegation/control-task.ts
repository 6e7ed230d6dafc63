import { ErrandError } from '../../core/errors.ts';
import type { JsonObject } from '../../core/json.ts';
import type { DelegationArguments } from './arguments.ts';
import { control } from './calls.ts';
import type { DelegationToolContext } from './context.ts';
import { ACTIONS } from './definitions.ts';

export function controlTask(input: DelegationArguments, context: DelegationToolContext): Promise<JsonObject> {
  return control(input.choice('action', ACTIONS) ?? missingAction(), 'id', input, context);
}

function missingAction(): never {
  throw new ErrandError('invalid_input', `\`action\` must be one of ${ACTIONS.join(', ')}, but it is missing.`);
}
