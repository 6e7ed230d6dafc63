import { Place } from '../config/reading/place.ts';
import { readAskRequest, readDelegateRequest, readResumeRequest, readRunRequest } from '../config/requests.ts';
import type { BatchPlan, Caller, Planner } from '../core/task.ts';
import { listAddresses } from './address.ts';
import { planAsk } from './ask.ts';
import { requireAuthority } from './authority.ts';
import { planBatch } from './batch.ts';
import { listableAddresses } from './remote/addresses.ts';
import { seated } from './remote/guest.ts';
import { planResume } from './resume.ts';
import { type Machine, openScope, type Scope } from './scope.ts';

const REQUEST = new Place({ code: 'invalid_input' });

/** Settings and projects are read anew for each call, so a long-lived front door never goes stale. */
export function createPlanner(machine: Machine): Planner {
  const plan = async (caller: Caller, draw: (scope: Scope) => Promise<BatchPlan>) =>
    seated(await draw(await openScope(machine, caller)), caller.remote);
  return {
    delegate: (request, caller) =>
      plan(caller, (scope) => planBatch('delegate', readDelegateRequest(request, REQUEST), scope)),
    // A lead starts at depth 0, so a task that could start one would never reach the depth limit.
    run: (request, caller) =>
      plan(caller, (scope) => planBatch(caller.task ? 'delegate' : 'lead', readRunRequest(request, REQUEST), scope)),
    ask: (request, caller) => plan(caller, (scope) => planAsk(readAskRequest(request, REQUEST), scope)),
    resume: (request, ended, caller) =>
      plan(caller, (scope) => planResume(readResumeRequest(request, REQUEST), ended, scope)),
    authorize: async (specs, caller) => requireAuthority(specs, await openScope(machine, caller)),
    async addresses(caller) {
      const scope = await openScope(machine, caller);
      return [...(await listAddresses(scope)), ...(await listableAddresses(scope))];
    },
  };
}
