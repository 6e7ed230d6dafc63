import { existsSync, realpathSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { ErrandError } from '../core/errors.ts';
import { requireFolder } from './folders.ts';
import { sameName, suggest } from './names.ts';
import {
  deleteRegistration,
  digestOf,
  type Registration,
  readRegistry,
  writeRegistration,
} from './projects/registry.ts';
import { digestsOf, untrustedKeys } from './projects/trust.ts';
import { addressPart } from './reading/settings.ts';
import { InputPosition } from './reading/values.ts';
import { type ProjectSettings, readProjectSettings, readUserSettings } from './settings-file.ts';
import { projectSubagentFiles } from './subagents/find.ts';
import { serversByTrustKey } from './subagents/trust.ts';

/** Every project has this agent, whether or not its file describes it. */
export const MAIN = 'Main';

export interface ProjectSummary {
  name: string;
  folder: string;
  agents: string[];
  /** The keys of the project's `errand.yaml` and subagent files that were trusted when the project was added. */
  trusted: string[];
  /** Why the project cannot be used at present, or null if it can. */
  problem: string | null;
}

/** Registers a folder and trusts its `errand.yaml` as the file is now. Adding the folder again renews the trust. */
export async function addProject(options: { home: string; folder: string; name?: string }): Promise<ProjectSummary> {
  const { home } = options;
  const folder = requireFolder(resolve(options.folder), 'The folder');
  const settings = await readProjectSettings(folder);
  const earlier = readRegistry(home).filter((project) => project.folder === folder);
  const chosen = options.name ?? settings.name ?? earlier[0]?.name ?? basename(folder);
  const name = addressPart(chosen, new InputPosition({ code: 'invalid_input' }, ["A project's name"]));
  const servers = (await subagentServersOf(folder)).map(([key, value]) => [key, digestOf(value)]);
  const trusted = { ...digestsOf(settings), ...Object.fromEntries(servers) };
  const project = { name, folder, trusted, accept_from: settings.accept_from };
  writeRegistration(home, project);
  for (const old of earlier) if (!sameName(old.name, name)) deleteRegistration(home, old);
  return summarize(project, home);
}

/** The MCP servers in a project's subagent files, by the keys under which they are trusted. */
export async function subagentServersOf(folder: string): Promise<[key: string, servers: object][]> {
  return serversByTrustKey(await projectSubagentFiles([folder]));
}

export function listProjects({ home }: { home: string }): Promise<ProjectSummary[]> {
  return Promise.all(readRegistry(home).map((project) => summarize(project, home)));
}

/** Forgets a project and its trust. `name` may also be the project's folder. Nothing in the folder is touched. */
export async function removeProject({ home, name }: { home: string; name: string }): Promise<ProjectSummary> {
  const projects = readRegistry(home);
  const folder = existsSync(name) ? realpathSync(name) : resolve(name);
  const project = projects.find((each) => sameName(each.name, name)) ?? projects.find((each) => each.folder === folder);
  if (!project) {
    const names = projects.map((each) => each.name);
    const advice = suggest(name, names);
    throw new ErrandError('not_found', `No project is registered as "${name}". ${advice}`.trim());
  }
  deleteRegistration(home, project);
  return summarize(project, home);
}

/** The names of a project's agents, with `Main` first and spelled as the project's file spells it. */
export function agentNamesOf({ agents = {} }: ProjectSettings): string[] {
  const names = Object.keys(agents);
  return [names.find((name) => sameName(name, MAIN)) ?? MAIN, ...names.filter((name) => !sameName(name, MAIN))];
}

export function requireProjectFolder({ name, folder }: Registration): void {
  if (existsSync(folder)) return;
  const advice = `Run \`errand project add\` where it is now, or \`errand project remove ${name}\`.`;
  throw new ErrandError('not_found', `The folder of the project ${name}, ${folder}, no longer exists. ${advice}`);
}

async function summarize(project: Registration, home: string): Promise<ProjectSummary> {
  const summary = { name: project.name, folder: project.folder, trusted: Object.keys(project.trusted) };
  try {
    requireProjectFolder(project);
    const settings = await readProjectSettings(project.folder);
    const changed = untrustedKeys(settings, [project.trusted], await readUserSettings(home));
    const problem = changed.length > 0 ? `Changed since it was added: ${changed.join(', ')}.` : null;
    return { ...summary, agents: agentNamesOf(settings), problem };
  } catch (error) {
    if (!(error instanceof ErrandError)) throw error;
    return { ...summary, agents: [MAIN], problem: error.message };
  }
}
