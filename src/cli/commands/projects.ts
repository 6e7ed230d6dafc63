// The commands for registered projects and their named agents: project and agents.

import type { Command } from 'commander';
import { errandHome } from '../../config/home.ts';
import type { ProjectSummary } from '../../config/projects.ts';
import { ErrandError } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import type { SubagentListing } from '../../core/task.ts';
import { oneLine, shortId } from '../../core/text.ts';
import type { Workstate } from '../../core/views.ts';
import { currentFolder, refuseInsideTask, withDelegation } from '../connect.ts';
import { print } from '../output.ts';
import { type Screen, type Style, table } from '../terminal.ts';

type AddedProject = ProjectSummary & { trusted_values: Record<string, unknown> };

const WORKSTATE_STYLES: Record<Workstate['state'], Style> = {
  idle: 'green',
  working: 'cyan',
  waiting: 'yellow',
  failed: 'red',
};

const loadRegistry = () => import('../../config/projects.ts');

export function addProjectCommand(program: Command): void {
  const project = program.command('project').description('Register and trust projects, so that they can be asked');
  project
    .command('add')
    .description("Register folders, and trust their errand.yaml as it is now and their agent programs' settings")
    .argument('[dir...]', 'default: this folder')
    .option('--name <name>', "default: errand.yaml's name, else the folder's")
    .action(addProjects);
  project.command('list').description('List the registered projects').action(printProjects);
  project
    .command('remove')
    .description('Forget projects; their folders are not touched')
    .argument('[name...]', 'names or folders; default: this folder')
    .action(removeProjects);
}

async function addProjects(folders: string[], { name }: { name?: string }): Promise<void> {
  refuseInsideTask('register or trust a project');
  if (name !== undefined && folders.length > 1) {
    throw new ErrandError('invalid_input', '--name names one project, so give one folder with it.');
  }
  const { addProject: register } = await loadRegistry();
  const added = await changeEach(folders, 'added', (folder) =>
    register({ home: errandHome(process.env), folder, name }),
  );
  const projects = await Promise.all(added.map(withTrustedValues));
  await print({ projects }, addedLines);
}

async function printProjects(): Promise<void> {
  const { listProjects } = await loadRegistry();
  await print({ projects: await listProjects({ home: errandHome(process.env) }) }, projectLines);
}

async function removeProjects(names: string[]): Promise<void> {
  refuseInsideTask('remove a project');
  const { removeProject } = await loadRegistry();
  const projects = await changeEach(names, 'removed', (name) => removeProject({ home: errandHome(process.env), name }));
  await print({ projects }, ({ projects }) => projects.map(({ name, folder }) => `Removed ${name} (${folder}).`));
}

/**
 * Applies `change` to each project in turn, or to the current folder if none is named. If a project is refused part of
 * the way through, the error says which projects were already changed.
 */
async function changeEach(
  foldersOrNames: string[],
  pastTense: string,
  change: (folderOrName: string) => Promise<ProjectSummary>,
) {
  const changed: ProjectSummary[] = [];
  for (const folderOrName of foldersOrNames.length > 0 ? foldersOrNames : [currentFolder()]) {
    try {
      changed.push(await change(folderOrName));
    } catch (error) {
      if (changed.length === 0 || !(error instanceof ErrandError)) throw error;
      const names = changed.map(({ name }) => name).join(', ');
      throw new ErrandError(error.code, `${error.message} Already ${pastTense}: ${names}.`);
    }
  }
  return changed;
}

/** Reads the value of each trusted key, because a key's name alone would not tell the user what they have allowed. */
async function withTrustedValues(project: ProjectSummary): Promise<AddedProject> {
  const { folder, trusted } = project;
  const { readProjectSettings } = await import('../../config/settings-file.ts');
  const settings = await readProjectSettings(folder);
  const servers = new Map(await (await loadRegistry()).subagentServersOf(folder));
  const valueAt = (key: string) => {
    if (servers.has(key)) return servers.get(key);
    // A key is either a top-level field or `agents.NAME.FIELD`.
    const [, agent, field = key] = /^agents\.(.+)\.(\w+)$/s.exec(key) ?? [];
    const section: unknown = agent === undefined ? settings : settings.agents?.[agent];
    return isRecord(section) ? section[field] : undefined;
  };
  return { ...project, trusted_values: Object.fromEntries(trusted.map((key) => [key, valueAt(key)])) };
}

function addedLines({ projects }: { projects: AddedProject[] }, { paint }: Screen): string[] {
  return projects.flatMap(({ name, folder, agents, trusted_values }) => {
    const trusted = Object.entries(trusted_values).map(
      ([key, value]) => `    ${paint('yellow', key)}: ${JSON.stringify(value)}`,
    );
    return [
      `${paint('green', 'Added')} ${paint('bold', name)} (${folder})`,
      `  Addresses: ${agents.map((agent) => `${name}/${agent}`).join(', ')}`,
      "  Agent programs will load this project's settings, including its hooks and MCP servers.",
      ...(trusted.length > 0 ? ['  Trusted until they change:', ...trusted] : []),
    ];
  });
}

function projectLines({ projects }: { projects: ProjectSummary[] }, screen: Screen): string[] {
  if (projects.length === 0) return ['No project is registered. Add one with `errand project add DIR`.'];
  const rows = table(
    projects,
    [
      { title: 'NAME', cell: ({ name }) => [[name, 'bold']] },
      { title: 'FOLDER', cell: ({ folder }) => [[folder]] },
      { title: 'AGENTS', shrinksTo: 12, cell: ({ agents }) => [[agents.join(', ')]] },
    ],
    screen,
  );
  const problems = projects.filter(({ problem }) => problem);
  return [...rows, ...problems.map(({ name, problem }) => `${screen.paint('yellow', `${name}:`)} ${problem}`)];
}

export function addAgentsCommand(program: Command): void {
  program
    .command('agents')
    .description('List every address with its workstate, and the agents to delegate to')
    .action(printAgents);
}

async function printAgents(): Promise<void> {
  const [agents, subagents] = await withDelegation((api) => Promise.all([api.agents(), api.subagents()]));
  await print({ agents, subagents }, (all, screen) => [...workstateLines(all, screen), ...subagentLines(all, screen)]);
}

function subagentLines({ subagents }: { subagents: SubagentListing[] }, { paint, width }: Screen): string[] {
  if (subagents.length === 0) return [];
  const margin = Math.max(...subagents.map(({ name }) => width(name))) + 2;
  const lines = subagents.flatMap(({ name, description, file, runs_on, model, read_only, problem }) => {
    const facts = [runs_on, model, read_only && 'read only', file].filter(Boolean).join(' / ');
    const details = problem ? `${paint('red', 'unusable')}: ${oneLine(problem, 400)}` : oneLine(facts, 400);
    const line = paint('bold', name) + ' '.repeat(margin - width(name)) + details;
    return description ? [line, ' '.repeat(margin) + paint('dim', oneLine(description, 200))] : line;
  });
  return ['', 'For `errand delegate --agent NAME` in this folder:', ...lines];
}

/** The lines are never cut to the width of the screen, because the reason for a failure comes last and matters most. */
export function workstateLines({ agents }: { agents: Workstate[] }, { paint, width }: Screen): string[] {
  if (agents.length === 0) return ['There is nobody to ask yet. Register a project with `errand project add DIR`.'];
  const margin = Math.max(...agents.map(({ address }) => width(address))) + 2;
  return agents.flatMap(({ address, description, state, kind, task_id, message, queued }) => {
    const activity = [paint(WORKSTATE_STYLES[state], state), kind, task_id && shortId(task_id)]
      .filter(Boolean)
      .join(' / ');
    const details = (queued > 0 ? ` (${queued} queued)` : '') + (message ? `: ${oneLine(message, 400)}` : '');
    const line = paint('bold', address) + ' '.repeat(margin - width(address)) + activity + details;
    return description ? [line, ' '.repeat(margin) + paint('dim', oneLine(description, 200))] : line;
  });
}
