import { foldName } from '../config/names.ts';
import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { AskRequest } from '../core/requests.ts';
import type { BatchPlan } from '../core/task.ts';
import { requireAccepted } from './acceptance.ts';
import { findAddressee } from './address.ts';
import { planOf } from './batch.ts';
import type { Order } from './layers.ts';
import { lineageOfAsk } from './lineage.ts';
import { REMOTE } from './remote/destination.ts';
import type { Scope } from './scope.ts';
import { settleTerms } from './terms.ts';

export async function planAsk(request: AskRequest, scope: Scope): Promise<BatchPlan> {
  const { address: written, message, context, new: fresh = false, ...call } = request;
  if (call.cwd !== undefined) {
    throw new ErrandError('invalid_input', "An asked agent works in its own project's folder. Leave cwd out.");
  }
  const { address, project, agent } = await findAddressee(written, scope);
  const lineage = lineageOfAsk(address, scope.parent);
  if (project) await requireAccepted(project, scope);
  const where: Pick<Order, 'cwd' | 'afar'> = project
    ? { cwd: project.folder }
    : { cwd: scope.own.folder, afar: { name: agent, driver: REMOTE, project: address.split('/')[0] } };
  const order: Order = { kind: 'ask', ...where, calls: [call], addressee: agent };
  const { terms, agentAccess } = await settleTerms(order, scope);
  const { access } = terms.settings;

  // What a caller with little access has said must not steer the agent when it later has more.
  const parts = [
    address,
    scope.own.project ?? scope.caller.guest?.machine ?? '',
    allows(access, agentAccess) ? '' : access,
  ];
  const ask = { address, from: whoAsks(scope), conversationKey: JSON.stringify(parts.map(foldName)), fresh };
  const spec = { ...terms, goal: message, context, lineage, after: [], ask };
  return planOf([spec], { concurrency: call.concurrency }, scope);
}

function whoAsks({ isAgent, parent, caller, own }: Scope): string {
  if (caller.guest?.from) return caller.guest.from;
  if (parent?.ask) return parent.ask.address;
  const kind = parent?.agent.name ?? caller.host;
  const who = isAgent ? `an agent${kind ? ` (${kind})` : ''}` : 'the user';
  return own.project === undefined ? who : `${who} in the project ${own.project}`;
}
