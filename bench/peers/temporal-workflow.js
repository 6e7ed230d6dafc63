// The least that Temporal can do for a task: a workflow with one activity. `temporal-worker.js` runs it.
import { proxyActivities } from '@temporalio/workflow';

export function bare(goal) {
  // A busy server can lose a task on its way to a worker. errand's heartbeat timeout notices that after as long.
  return proxyActivities({ startToCloseTimeout: '10s' }).answer(goal);
}
