import type { BatchPlan, RemoteCaller } from '../../core/task.ts';

/** Places a guest's task in the tree that it comes from, and in one of the worker's slots. */
export function seated(plan: BatchPlan, remote: RemoteCaller | undefined): BatchPlan {
  if (!remote) return plan;
  const { name, lineage, projects, slots, holdsSlot = false } = remote;
  return {
    ...plan,
    tasks: plan.tasks.map((spec) => ({ ...spec, name, lineage, projects })),
    concurrency: slots,
    // Otherwise two full workers whose tasks ask each other would wait for ever.
    ownPool: holdsSlot,
  };
}
