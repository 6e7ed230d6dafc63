import { foldName, sameName, suggest } from '../config/names.ts';
import type { Registration } from '../config/projects/registry.ts';
import { agentNamesOf, MAIN, requireProjectFolder } from '../config/projects.ts';
import { type ProjectSettings, readProjectSettings } from '../config/settings-file.ts';
import { allows } from '../core/access.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { AskRequest } from '../core/requests.ts';
import type { AddressListing, Ask, BatchPlan } from '../core/task.ts';
import { planOf } from './batch.ts';
import { REMOTE, remoteAddresses } from './cluster/remote-agent.ts';
import type { PlanningContext } from './context.ts';
import { firstOf, type TaskInput } from './layers.ts';
import { lineageOfAsk } from './lineage.ts';
import { refusalBy, requireAccepted } from './reach.ts';
import { resolveTaskConfig, type TaskConfig } from './task-config.ts';

export async function planAsk(request: AskRequest, scope: PlanningContext): Promise<BatchPlan> {
  const { address: written, message, context, new: fresh = false, ...call } = request;
  if (call.cwd !== undefined) {
    throw new ErrandError('invalid_input', "An asked agent works in its own project's folder. Leave cwd out.");
  }
  const { address, project, agent } = await findAddressee(written, scope);
  const lineage = lineageOfAsk(address, scope.parent);
  if (project) await requireAccepted(project, scope);
  const where: Pick<TaskInput, 'cwd' | 'afar'> = project
    ? { cwd: project.folder }
    : { cwd: scope.own.folder, afar: { name: agent, driver: REMOTE, project: address.split('/')[0] } };
  const order: TaskInput = { kind: 'ask', ...where, calls: [call], addressee: agent };
  const { terms, agentAccess } = await resolveTaskConfig(order, scope);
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
function refuseCheckWithSecrets(
  address: string,
  { settings }: TaskConfig,
  { parent, environment, user }: PlanningContext,
): void {
  const own = parent?.settings.env_allow ?? firstOf([environment, user], 'env_allow') ?? [];
  if (settings.env_allow.every((name) => own.includes(name))) return;
  throw new ErrandError(
    'access_denied',
    `${address} has secret variables that the caller has not, so the caller cannot run a command there. Leave verify out.`,
  );
}

function whoAsks({ isAgent, parent, caller, own }: PlanningContext): string {
  if (caller.remote?.from) return caller.remote.from;
  if (parent?.ask) return parent.ask.address;
  const kind = parent?.agent.name ?? caller.host;
  const who = isAgent ? `an agent${kind ? ` (${kind})` : ''}` : 'the user';
  return own.project === undefined ? who : `${who} in the project ${own.project}`;
}

/** A named agent. */
export interface Addressee {
  /** Spelled as registered. */
  address: string;
  /** Absent for a project on another machine. */
  project?: Registration;
  agent: string;
}

/** `Project/Agent` in any letter case, or a bare project for its `Main`. */
export async function findAddressee(written: string, scope: PlanningContext): Promise<Addressee> {
  const [projectName = '', ...rest] = written.split('/');
  const agentName = rest.join('/').trim() || MAIN;
  const project = scope.projects.find(({ name }) => sameName(name, projectName));
  if (project) {
    requireProjectFolder(project);
    const agent = agentNamesOf(await readProjectSettings(project.folder)).find((name) => sameName(name, agentName));
    if (agent !== undefined) return { address: `${project.name}/${agent}`, project, agent };
  }
  const remote = project ? [] : await remoteAddresses(scope);
  const afar = remote.find(({ address }) => sameName(address, `${projectName.trim()}/${agentName}`));
  if (afar) return { address: afar.address, agent: afar.address.split('/')[1] ?? MAIN };

  const known = [...(await listAddresses(scope)), ...remote].map(({ address }) => address);
  const nearby = known.filter((address) => (project ? address.startsWith(`${project.name}/`) : true));
  const byAgentName = known.filter((address) => sameName(address.split('/')[1] ?? '', written));
  const advice =
    (byAgentName.length > 0 ? suggest(written, byAgentName) : suggest(`${projectName}/${agentName}`, nearby)) ||
    'Projects are registered with `errand project add`.';
  throw new ErrandError('unknown_agent', `There is no agent at "${written}". ${advice}`);
}

/** Every address of this machine that the caller may ask. A broken project is listed with its problem. */
export async function listAddresses(scope: PlanningContext): Promise<AddressListing[]> {
  const lists = scope.projects.map(async (project) => {
    const { settings = {}, problem } = await inspect(project);
    if (refusalBy(project, settings, scope)) return [];
    return agentNamesOf(settings).map((name) => ({
      address: `${project.name}/${name}`,
      description: settings.agents?.[name]?.description ?? null,
      ...(problem && { problem }),
    }));
  });
  return (await Promise.all(lists)).flat();
}

async function inspect(project: Registration): Promise<{ settings?: ProjectSettings; problem?: string }> {
  try {
    requireProjectFolder(project);
    return { settings: await readProjectSettings(project.folder) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}
