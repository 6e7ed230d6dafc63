import { InputPosition } from '../config/reading/values.ts';
import { readAskRequest, readDelegateRequest, readResumeRequest, readRunRequest } from '../config/requests.ts';
import type { BatchPlan, Caller, Planner } from '../core/task.ts';
import { listSubagents } from './agent/listing.ts';
import { listAddresses, planAsk } from './ask.ts';
import { planBatch } from './batch.ts';
import { listRemoteAddresses } from './cluster/remote-agent.ts';
import { placeRemoteTask } from './cluster/remote-caller.ts';
import { type Machine, openPlanningContext, type PlanningContext } from './context.ts';
import { planResume, requireAuthority } from './resume.ts';

const REQUEST = new InputPosition({ code: 'invalid_input' });

/** Settings and projects are read again for each request, so a long-lived entry point never goes stale. */
export function createPlanner(machine: Machine): Planner {
  async function plan(caller: Caller, makePlan: (planning: PlanningContext) => Promise<BatchPlan>) {
    const batch = await makePlan(await openPlanningContext(machine, caller));
    return caller.remote ? placeRemoteTask(batch, caller.remote) : batch;
  }

  return {
    delegate(request, caller) {
      return plan(caller, (planning) => planBatch('delegate', readDelegateRequest(request, REQUEST), planning));
    },
    run(request, caller) {
      // A lead starts at depth 0, so a task that could start a lead would never reach the depth limit.
      const kind = caller.task ? 'delegate' : 'lead';
      return plan(caller, (planning) => planBatch(kind, readRunRequest(request, REQUEST), planning));
    },
    ask(request, caller) {
      return plan(caller, (planning) => planAsk(readAskRequest(request, REQUEST), planning));
    },
    resume(request, ended, caller) {
      return plan(caller, (planning) => planResume(readResumeRequest(request, REQUEST), ended, planning));
    },
    async authorize(specs, caller) {
      await requireAuthority(specs, await openPlanningContext(machine, caller));
    },
    async subagents(caller) {
      return listSubagents(await openPlanningContext(machine, caller));
    },
    async addresses(caller) {
      const planning = await openPlanningContext(machine, caller);
      return [...(await listAddresses(planning)), ...(await listRemoteAddresses(planning))];
    },
  };
}
