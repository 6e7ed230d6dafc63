import { requireFolder } from '../config/folders.ts';
import { memoize, omit } from '../config/objects.ts';
import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { CallOptions, ResumeRequest } from '../core/requests.ts';
import type { BatchPlan, TaskSpec } from '../core/task.ts';
import { isConversationOf } from './ask.ts';
import { planOf } from './batch.ts';
import type { PlanningContext } from './context.ts';
import { firstOf } from './layers.ts';
import { chosenFolder, requireReach } from './reach.ts';
import { heldAccess } from './rights.ts';
import { resolveTaskConfig, type TaskConfig } from './task-config.ts';

/** Each task goes on as it was started, apart from what the request changes. */
export async function planResume(
  request: ResumeRequest,
  ended: TaskSpec[],
  scope: PlanningContext,
): Promise<BatchPlan> {
  const call = omit(request, ['id', 'message']);
  const termsOf = memoize(
    (previous: TaskSpec) => resumedTerms(previous, call, scope),
    (previous) => JSON.stringify(omit(previous, ['goal', 'context', 'name', 'after', 'warnings', 'resumes'])),
  );
  const specs: TaskSpec[] = [];
  for (const previous of ended) specs.push({ ...previous, ...(await termsOf(previous)) });
  return planOf(specs, { ...ended[0]?.batch, ...call }, scope);
}

async function resumedTerms(previous: TaskSpec, call: CallOptions, scope: PlanningContext): Promise<TaskConfig> {
  const { kind, functions } = previous;
  const needsFunctions = functions && (call.agent ?? (functions.tools ? undefined : call.model)) === undefined;
  if (needsFunctions && !(scope.parent?.functions ?? scope.caller.functions)) {
    const advice = 'Resume it from that program, or name an agent to go on without them.';
    throw new ErrandError('unsupported', `This task used the functions of the program that started it. ${advice}`);
  }
  const moves = call.cwd !== undefined && kind !== 'ask';
  const cwd = moves ? await chosenFolder(call.cwd, scope) : requireFolder(previous.cwd, "The task's folder");
  if (previous.worktree && cwd !== previous.cwd) {
    throw new ErrandError('invalid_input', 'This task goes on in its worktree, so it cannot move. Leave cwd out.');
  }
  await requireReach(cwd, scope);
  const addressee = scope.isAgent ? undefined : call.agent;
  const afar = kind === 'ask' && previous.agent.remote ? previous.agent : undefined;
  return (await resolveTaskConfig({ kind, cwd, calls: [call], addressee, afar, previous }, scope)).terms;
}

/** An agent may direct somebody else's task only if it could have started that task itself. */
export async function requireAuthority(specs: TaskSpec[], scope: PlanningContext): Promise<void> {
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
