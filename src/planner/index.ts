import { Place } from '../config/reading/place.ts';
import { readAskRequest, readDelegateRequest, readResumeRequest, readRunRequest } from '../config/requests.ts';
import type { Planner } from '../core/task.ts';
import { listAddresses } from './address.ts';
import { planAsk } from './ask.ts';
import { planBatch } from './batch.ts';
import { planResume } from './resume.ts';
import { type Machine, openScope } from './scope.ts';

const REQUEST = new Place({ code: 'invalid_input' });

/** Settings and projects are read anew for each call, so a long-lived front door never goes stale. */
export function createPlanner(machine: Machine): Planner {
  return {
    async delegate(request, caller) {
      return planBatch('delegate', readDelegateRequest(request, REQUEST), await openScope(machine, caller));
    },
    async run(request, caller) {
      // A lead starts at depth 0, so a task that could start one would never reach the depth limit.
      const kind = caller.task ? 'delegate' : 'lead';
      return planBatch(kind, readRunRequest(request, REQUEST), await openScope(machine, caller));
    },
    async ask(request, caller) {
      return planAsk(readAskRequest(request, REQUEST), await openScope(machine, caller));
    },
    async resume(request, ended, caller) {
      return planResume(readResumeRequest(request, REQUEST), ended, await openScope(machine, caller));
    },
    async addresses(caller) {
      return listAddresses(await openScope(machine, caller));
    },
  };
}
