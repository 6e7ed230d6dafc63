import type { BatchPlan, Guest } from '../../core/task.ts';

/** Places a guest's task in the tree that it comes from, and in one of the worker's slots. */
export function seated(plan: BatchPlan, guest: Guest | undefined): BatchPlan {
  if (!guest) return plan;
  const { name, lineage, projects, slots } = guest;
  return {
    ...plan,
    tasks: plan.tasks.map((spec) => ({ ...spec, name, lineage, projects })),
    concurrency: slots,
    // An earlier ask of its chain may hold this very worker's last slot, and is waiting for it.
    ownPool: lineage.depth === 0 && lineage.asked.length > 1,
  };
}
