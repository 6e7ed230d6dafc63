import { InputPosition } from '../config/reading/values.ts';
import { readAskRequest, readDelegateRequest, readResumeRequest, readRunRequest } from '../config/requests.ts';
import type { BatchPlan, Caller, Planner } from '../core/task.ts';
import { listAddresses, planAsk } from './ask.ts';
import { planBatch } from './batch.ts';
import { listableAddresses } from './cluster/remote-agent.ts';
import { seated } from './cluster/remote-caller.ts';
import { type Machine, openPlanningContext, type PlanningContext } from './context.ts';
import { planResume, requireAuthority } from './resume.ts';

const REQUEST = new InputPosition({ code: 'invalid_input' });

/** Settings and projects are read anew for each call, so a long-lived front door never goes stale. */
export function createPlanner(machine: Machine): Planner {
  const plan = async (caller: Caller, draw: (scope: PlanningContext) => Promise<BatchPlan>) =>
    seated(await draw(await openPlanningContext(machine, caller)), caller.remote);
  return {
    delegate: (request, caller) =>
      plan(caller, (scope) => planBatch('delegate', readDelegateRequest(request, REQUEST), scope)),
    // A lead starts at depth 0, so a task that could start one would never reach the depth limit.
    run: (request, caller) =>
      plan(caller, (scope) => planBatch(caller.task ? 'delegate' : 'lead', readRunRequest(request, REQUEST), scope)),
    ask: (request, caller) => plan(caller, (scope) => planAsk(readAskRequest(request, REQUEST), scope)),
    resume: (request, ended, caller) =>
      plan(caller, (scope) => planResume(readResumeRequest(request, REQUEST), ended, scope)),
    authorize: async (specs, caller) => requireAuthority(specs, await openPlanningContext(machine, caller)),
    async addresses(caller) {
      const scope = await openPlanningContext(machine, caller);
      return [...(await listAddresses(scope)), ...(await listableAddresses(scope))];
    },
  };
}
