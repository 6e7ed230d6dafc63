import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { TaskSpec } from '../core/task.ts';
import { isConversationOf } from './ask.ts';
import { requireReach } from './folder.ts';
import { firstOf } from './layers.ts';
import { heldAccess } from './rights.ts';
import type { Scope } from './scope.ts';

/** An agent may direct somebody else's task only if it could have started that task itself. */
export async function requireAuthority(specs: TaskSpec[], scope: Scope): Promise<void> {
  const { defaults, environment, user, own } = scope;
  const configured = firstOf([defaults, environment, await scope.projectSettings(own.folder), user], 'access');
  const held = heldAccess(scope) ?? configured ?? 'write';
  for (const { settings, cwd, ask } of specs) {
    if (!allows(held, settings.access)) {
      throw denied(`Somebody else started this task, with ${settings.access} access, and the caller has ${held}.`);
    }
    if (ask && !isConversationOf(own.project, ask)) {
      throw denied(`This task is part of another caller's conversation with ${ask.address}.`);
    }
    await requireReach(cwd, scope);
  }
}

function denied(reason: string): ErrandError {
  return new ErrandError('access_denied', `${reason} The user can do this with the errand command.`);
}
