// The least that Temporal can do for a task: a workflow with one activity. `temporal-worker.js` runs it.
import { proxyActivities } from '@temporalio/workflow';

export function bare(goal) {
  return proxyActivities({ startToCloseTimeout: '1 minute' }).answer(goal);
}
