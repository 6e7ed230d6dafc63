import type { BatchPlan, Guest } from '../../core/task.ts';

/** Places a guest's task in the tree that it comes from, and in one of the worker's slots. */
export function seated(plan: BatchPlan, guest: Guest | undefined): BatchPlan {
  if (!guest) return plan;
  const { name, lineage, projects, slots, holdsSlot = false } = guest;
  return {
    ...plan,
    tasks: plan.tasks.map((spec) => ({ ...spec, name, lineage, projects })),
    concurrency: slots,
    // Otherwise two full workers whose tasks ask each other would wait for ever.
    ownPool: holdsSlot,
  };
}
