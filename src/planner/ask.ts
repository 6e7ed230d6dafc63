import { foldName } from '../config/names.ts';
import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { AskRequest } from '../core/requests.ts';
import type { Ask, BatchPlan } from '../core/task.ts';
import { requireAccepted } from './acceptance.ts';
import { findAddressee } from './address.ts';
import { planOf } from './batch.ts';
import { firstOf, type Order } from './layers.ts';
import { lineageOfAsk } from './lineage.ts';
import { REMOTE } from './remote/destination.ts';
import type { Scope } from './scope.ts';
import { settleTerms, type Terms } from './terms.ts';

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
  if (call.verify && project && (scope.caller.remote?.isAgent ?? scope.isAgent))
    refuseCheckWithSecrets(address, terms, scope);

  // What a caller with little access has said must not steer the agent when it later has more.
  const parts = [
    address,
    scope.own.project ?? scope.caller.remote?.machine ?? '',
    allows(access, agentAccess) ? '' : access,
  ];
  const ask = { address, from: whoAsks(scope), conversationKey: JSON.stringify(parts.map(foldName)), fresh };
  const spec = { ...terms, goal: message, context, lineage, after: [], ask };
  return planOf([spec], { concurrency: call.concurrency }, scope);
}

export function isConversationOf(project: string | undefined, { conversationKey }: Ask): boolean {
  const [, asker]: string[] = JSON.parse(conversationKey);
  return project !== undefined && asker === foldName(project);
}

/** The asker's command would run with the target's variables, and not even its agent would have a say. */
function refuseCheckWithSecrets(address: string, { settings }: Terms, { parent, environment, user }: Scope): void {
  const own = parent?.settings.env_allow ?? firstOf([environment, user], 'env_allow') ?? [];
  if (settings.env_allow.every((name) => own.includes(name))) return;
  throw new ErrandError(
    'access_denied',
    `${address} has secret variables that the caller has not, so the caller cannot run a command there. Leave verify out.`,
  );
}

function whoAsks({ isAgent, parent, caller, own }: Scope): string {
  if (caller.remote?.from) return caller.remote.from;
  if (parent?.ask) return parent.ask.address;
  const kind = parent?.agent.name ?? caller.host;
  const who = isAgent ? `an agent${kind ? ` (${kind})` : ''}` : 'the user';
  return own.project === undefined ? who : `${who} in the project ${own.project}`;
}
