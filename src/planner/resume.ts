import { requireFolder } from '../config/folders.ts';
import { memoize, omit } from '../config/objects.ts';
import { ErrandError } from '../core/errors.ts';
import type { CallOptions, ResumeRequest } from '../core/requests.ts';
import type { BatchPlan, TaskSpec } from '../core/task.ts';
import { planOf } from './batch.ts';
import { chosenFolder, requireReach } from './folder.ts';
import type { Scope } from './scope.ts';
import { settleTerms, type Terms } from './terms.ts';

/** Each task goes on as it was started, apart from what the request changes. */
export async function planResume(request: ResumeRequest, ended: TaskSpec[], scope: Scope): Promise<BatchPlan> {
  const call = omit(request, ['id', 'message']);
  const termsOf = memoize(
    (previous: TaskSpec) => resumedTerms(previous, call, scope),
    (previous) => JSON.stringify(omit(previous, ['goal', 'context', 'name', 'after', 'warnings', 'resumes'])),
  );
  const specs: TaskSpec[] = [];
  for (const previous of ended) specs.push({ ...previous, ...(await termsOf(previous)) });
  return planOf(specs, { ...ended[0]?.batch, ...call }, scope);
}

async function resumedTerms(previous: TaskSpec, call: CallOptions, scope: Scope): Promise<Terms> {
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
  return (await settleTerms({ kind, cwd, calls: [call], addressee, afar, previous }, scope)).terms;
}
