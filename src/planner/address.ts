import { sameName, suggest } from '../config/names.ts';
import type { Registration } from '../config/projects/registry.ts';
import { agentNamesOf, MAIN, requireProjectFolder } from '../config/projects.ts';
import { readProjectSettings } from '../config/settings-file.ts';
import type { ProjectSettings } from '../config/settings-keys.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { Listing } from '../core/task.ts';
import { refusalBy } from './acceptance.ts';
import { remoteAddresses } from './remote/addresses.ts';
import type { Scope } from './scope.ts';

/** A named agent. */
export interface Addressee {
  /** Spelled as registered. */
  address: string;
  /** Absent for a project on another machine. */
  project?: Registration;
  agent: string;
}

/** `Project/Agent` in any letter case, or a bare project for its `Main`. */
export async function findAddressee(written: string, scope: Scope): Promise<Addressee> {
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
export async function listAddresses(scope: Scope): Promise<Listing[]> {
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
