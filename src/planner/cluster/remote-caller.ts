// What changes when a worker plans a task for a caller on another machine. Nothing here matters without a cluster.

import { type Access, narrower } from '../../core/access.ts';
import { ErrandError } from '../../core/errors.ts';
import { LIMITS, only, valueIn } from '../../core/settings/lists.ts';
import { resolveSettings } from '../../core/settings/values.ts';
import type { Options, Settings } from '../../core/settings.ts';
import type { BatchPlan, Caller, RemoteCaller } from '../../core/task.ts';

/** The only projects that work from another machine, and its descendants, may reach. Undefined for all other work. */
export function servedProjects({ remote, task }: Caller): string[] | undefined {
  return remote?.projects ?? task?.spec.projects;
}

/**
 * The caller's machine has already held the task to that machine's limits. A worker adds only the limits that its own
 * user has `written`, and none of errand's defaults. `held` is the access that the caller and the worker both allow.
 */
export function boundsForRemoteCaller({ needsSandbox }: RemoteCaller, held: Access | undefined, written: Options[]) {
  const allowed = written.find(({ access }) => access)?.access ?? 'full';
  const fixed: Partial<Settings> = { access: narrower(held ?? 'write', allowed) };
  if (needsSandbox) fixed.sandbox = 'required';
  const writtenLimits = LIMITS.filter((setting) => valueIn(written, setting) !== undefined);
  return { fixed, ceilings: [only(resolveSettings(written, 0), writtenLimits)] };
}

/** `worktree_setup` may always write in its worktree, which a request with `write` access could do anyway. */
export function refuseSetupWithoutWrite(asked: Options[], { access }: Settings): void {
  if (access !== 'read' || !asked.some(({ worktree_setup }) => worktree_setup)) return;
  const advice = "Leave it out, and set it in the worker's own settings.";
  throw new ErrandError('access_denied', `A task with read access cannot bring its own worktree_setup. ${advice}`);
}

/** Places a remote caller's task in the tree that it comes from, and in one of the worker's slots. */
export function placeRemoteTask(plan: BatchPlan, remote: RemoteCaller): BatchPlan {
  const { name, lineage, projects, slots, holdsSlot = false } = remote;
  return {
    ...plan,
    tasks: plan.tasks.map((spec) => ({ ...spec, name, lineage, projects })),
    concurrency: slots,
    // If such a task needed a slot too, two full workers whose tasks ask each other would wait for ever.
    ownPool: holdsSlot,
  };
}
