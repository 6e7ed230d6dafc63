// Planning for tasks that already exist: resuming them, and deciding who may direct them.

import { requireFolder } from '../config/folders.ts';
import { memoize, omit } from '../config/objects.ts';
import { isConversationOf } from '../config/projects/conversations.ts';
import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { CallOptions, ResumeRequest } from '../core/requests.ts';
import type { BatchPlan, TaskSpec } from '../core/task.ts';
import { completePlan } from './batch.ts';
import type { PlanningContext } from './context.ts';
import { firstOf } from './layers.ts';
import { chosenFolder, requireReach } from './reach.ts';
import { heldAccess } from './rights.ts';
import { resolveTaskConfig, type TaskConfig } from './task-config.ts';

/** Each task continues as it was started, apart from what the request changes. */
export async function planResume(
  request: ResumeRequest,
  ended: TaskSpec[],
  planning: PlanningContext,
): Promise<BatchPlan> {
  const call = omit(request, ['id', 'message']);
  // Tasks that differ only in their text share one config.
  const configOf = memoize(
    (previous: TaskSpec) => resumedConfig(previous, call, planning),
    (previous) => JSON.stringify(omit(previous, ['goal', 'context', 'name', 'after', 'warnings', 'resumes'])),
  );
  const specs: TaskSpec[] = [];
  for (const previous of ended) specs.push({ ...previous, ...(await configOf(previous)) });
  return completePlan(specs, { ...ended[0]?.batch, ...call }, planning);
}

async function resumedConfig(previous: TaskSpec, call: CallOptions, planning: PlanningContext): Promise<TaskConfig> {
  const { kind, functions } = previous;
  // Another agent replaces the library caller's tools and model. Another model replaces only the model.
  const replacesFunctions = call.agent !== undefined || (call.model !== undefined && !functions?.tools);
  const needsFunctions = functions && !replacesFunctions;
  if (needsFunctions && !(planning.parent?.functions ?? planning.caller.functions)) {
    const advice = 'Resume it from that program, or name an agent to go on without them.';
    throw new ErrandError('unsupported', `This task used the functions of the program that started it. ${advice}`);
  }
  const moves = call.cwd !== undefined && kind !== 'ask';
  const cwd = moves ? await chosenFolder(call.cwd, planning) : requireFolder(previous.cwd, "The task's folder");
  if (previous.worktree && cwd !== previous.cwd) {
    throw new ErrandError('invalid_input', 'This task goes on in its worktree, so it cannot move. Leave cwd out.');
  }
  await requireReach(cwd, planning);
  const askedAgent = planning.isAgent ? undefined : call.agent;
  const remoteAgent = kind === 'ask' && previous.agent.remote ? previous.agent : undefined;
  return (await resolveTaskConfig({ kind, cwd, calls: [call], askedAgent, remoteAgent, previous }, planning)).config;
}

/** An agent may direct somebody else's task only if it could have started that task itself. */
export async function requireAuthority(specs: TaskSpec[], planning: PlanningContext): Promise<void> {
  const { defaults, environment, user, own } = planning;
  const configured = firstOf([defaults, environment, await planning.projectSettings(own.folder), user], 'access');
  const held = heldAccess(planning) ?? configured ?? 'write';
  for (const { settings, cwd, ask } of specs) {
    if (!allows(held, settings.access)) {
      throw denied(`Somebody else started this task, with ${settings.access} access, and the caller has ${held}.`);
    }
    if (ask && !isConversationOf(own.project, ask)) {
      throw denied(`This task is part of another caller's conversation with ${ask.address}.`);
    }
    await requireReach(cwd, planning);
  }
}

function denied(reason: string): ErrandError {
  return new ErrandError('access_denied', `${reason} The user can do this with the errand command.`);
}
