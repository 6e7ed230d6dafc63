import { foldName, sameName, suggest } from '../config/names.ts';
import type { Registration } from '../config/projects/registry.ts';
import { agentNamesOf, MAIN, requireProjectFolder } from '../config/projects.ts';
import { type ProjectSettings, readProjectSettings } from '../config/settings-file.ts';
import { allows } from '../core/access.ts';
import { describeError, ErrandError, messageOf } from '../core/errors.ts';
import type { AskRequest } from '../core/requests.ts';
import type { AddressListing, BatchPlan } from '../core/task.ts';
import { AgentCatalog } from './agent/catalog.ts';
import { firstThatStarts, withSubagentFiles } from './agent/choose.ts';
import { completePlan } from './batch.ts';
import { remoteAddresses, remoteAgentAt } from './cluster/remote-agent.ts';
import type { PlanningContext } from './context.ts';
import { firstOf, layersOf } from './layers.ts';
import { lineageOfAsk } from './lineage.ts';
import { refusalBy, requireAccepted } from './reach.ts';
import { resolveTaskConfig, type TaskConfig } from './task-config.ts';

/** The fields of a call that hold a shell command. */
const COMMANDS = ['verify', 'verify_hidden', 'worktree_setup'] as const;

/** The agent that an address points to. */
interface AskedAgent {
  /** Spelled as registered. */
  address: string;
  /** Undefined for an agent on another machine. */
  local?: { project: Registration; agent: string };
}

export async function planAsk(request: AskRequest, planning: PlanningContext): Promise<BatchPlan> {
  const { address: written, message, context, new: fresh = false, ...call } = request;
  const { own, requester, parent } = planning;
  if (call.cwd !== undefined) {
    throw new ErrandError('invalid_input', "An asked agent works in its own project's folder. Leave cwd out.");
  }
  const { address, local } = await findAskedAgent(written, planning);
  const lineage = lineageOfAsk(address, parent);
  if (local) await requireAccepted(local.project, planning);
  const target = local
    ? { cwd: local.project.folder, askedAgent: local.agent }
    : { cwd: own.folder, remoteAgent: remoteAgentAt(address) };
  const { config, agentAccess } = await resolveTaskConfig({ kind: 'ask', calls: [call], ...target }, planning);
  const commands = COMMANDS.filter((name) => call[name]);
  if (commands.length > 0 && local && requester.isAgent) refuseCommandsWithSecrets(commands, address, config, planning);

  // An ask with less access than the agent normally has gets a separate conversation. Otherwise, what such a caller
  // said could steer the agent later, when it has more access.
  const { access } = config.settings;
  const reducedAccess = allows(access, agentAccess) ? '' : access;
  const asker = own.project ?? requester.machine ?? '';
  const conversationKey = JSON.stringify([address, asker, reducedAccess].map(foldName));
  const ask = { address, from: whoAsks(planning), conversationKey, fresh };
  const spec = { ...config, goal: message, context, lineage, after: [], ask };
  return completePlan([spec], { concurrency: call.concurrency }, planning);
}

/** The asker's command would run with the asked project's secret variables, and could read them out. */
function refuseCommandsWithSecrets(
  commands: string[],
  address: string,
  { settings }: TaskConfig,
  { parent, environment, user }: PlanningContext,
): void {
  const own = parent?.settings.env_allow ?? firstOf([environment, user], 'env_allow') ?? [];
  if (settings.env_allow.every((name) => own.includes(name))) return;
  throw new ErrandError(
    'access_denied',
    `${address} has secret variables that the caller has not, so the caller cannot run a command there. Leave ${commands.join(' and ')} out.`,
  );
}

function whoAsks({ isAgent, parent, caller, own, requester }: PlanningContext): string {
  if (requester.from) return requester.from;
  if (parent?.ask) return parent.ask.address;
  const kind = parent?.agent.name ?? caller.host;
  const agent = kind ? `an agent (${kind})` : 'an agent';
  const who = isAgent ? agent : 'the user';
  return own.project === undefined ? who : `${who} in the project ${own.project}`;
}

/** Reads `Project/Agent` in any letter case. A project's name alone means its `Main`. */
async function findAskedAgent(written: string, planning: PlanningContext): Promise<AskedAgent> {
  const [projectName = '', ...rest] = written.split('/');
  const agentName = rest.join('/').trim() || MAIN;
  const project = planning.projects.find(({ name }) => sameName(name, projectName));
  if (project) {
    requireProjectFolder(project);
    const settings = await readProjectSettings(project.folder);
    const isAsked = (name: string) => sameName(name, agentName);
    const agent =
      agentNamesOf(settings).find(isAsked) ??
      (await askableFiles(project, settings, planning)).find(({ name }) => isAsked(name))?.name;
    if (agent !== undefined) return { address: `${project.name}/${agent}`, local: { project, agent } };
  }
  const remote = project ? [] : await remoteAddresses(planning);
  const listed = remote.find(({ address }) => sameName(address, `${projectName.trim()}/${agentName}`));
  if (listed) return { address: listed.address };

  const known = [...(await listAddresses(planning)), ...remote].map(({ address }) => address);
  const nearby = project ? known.filter((address) => address.startsWith(`${project.name}/`)) : known;
  const byAgentName = known.filter((address) => sameName(address.split('/')[1] ?? '', written));
  const suggestion =
    byAgentName.length > 0 ? suggest(written, byAgentName) : suggest(`${projectName}/${agentName}`, nearby);
  const otherwise = planning.isAgent ? 'Go on without asking.' : 'Projects are registered with `errand project add`.';
  const advice = suggestion || otherwise;
  throw new ErrandError('unknown_agent', `There is no agent at "${written}". ${advice}`);
}

/**
 * Every address of this machine that the caller may ask. A broken project is listed with its problem. A model is not
 * offered an agent that cannot start.
 */
export async function listAddresses(planning: PlanningContext): Promise<AddressListing[]> {
  const lists = planning.projects.map(async (project) => {
    const { settings = {}, problem } = await readProject(project);
    if (refusalBy(project, settings, planning)) return [];
    const { isAgent } = planning.requester;
    // A model is offered the files of its own project as subagents, and need not read about them twice.
    const omitsFiles = problem || (isAgent && project.name === planning.own.project);
    const files = omitsFiles ? [] : await askableFiles(project, settings, planning);
    const agents = [
      ...agentNamesOf(settings).map((name) => ({ name, description: settings.agents?.[name]?.description })),
      ...files.flatMap((file) => ('problem' in file ? [] : file)),
    ];
    const listings = agents.map(async ({ name, description = null }) =>
      isAgent && !problem && (await cannotStart(project, name, planning))
        ? []
        : [{ address: `${project.name}/${name}`, description, ...(problem && { problem }) }],
    );
    return (await Promise.all(listings)).flat();
  });
  return (await Promise.all(lists)).flat();
}

/** The project's own subagent files. The user's belong to no project, so they have no address. */
async function askableFiles({ folder }: Registration, settings: ProjectSettings, planning: PlanningContext) {
  const catalog = new AgentCatalog([settings, planning.user], planning.drivers, await planning.fileAgents(folder));
  return catalog.files.filter(({ name, source }) => source?.root !== undefined && catalog.fileNamed(name));
}

/** Any other refusal is left for the ask itself to report. */
async function cannotStart({ folder }: Registration, askedAgent: string, planning: PlanningContext): Promise<boolean> {
  const input = { kind: 'ask' as const, cwd: folder, calls: [], askedAgent };
  try {
    await firstThatStarts(await withSubagentFiles({ input, layers: await layersOf(input, planning), planning }));
    return false;
  } catch (error) {
    return describeError(error).code === 'agent_unavailable';
  }
}

async function readProject(project: Registration): Promise<{ settings?: ProjectSettings; problem?: string }> {
  try {
    requireProjectFolder(project);
    return { settings: await readProjectSettings(project.folder) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}
