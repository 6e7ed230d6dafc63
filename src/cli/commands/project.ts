import type { Command } from 'commander';
import { errandHome } from '../../config/home.ts';
import type { ProjectSummary } from '../../config/projects.ts';
import { ErrandError } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { currentFolder, refuseInsideTask } from '../connect.ts';
import { print } from '../output.ts';
import { addedLines, projectLines } from '../views/projects.ts';

const registry = () => import('../../config/projects.ts');

export function addProject(program: Command): void {
  const project = program.command('project').description('Register and trust projects, so that they can be asked');
  project
    .command('add')
    .description('Register folders, and trust their errand.yaml as it is now')
    .argument('[dir...]', 'default: this folder')
    .option('--name <name>', "default: errand.yaml's name, else the folder's")
    .action(add);
  project.command('list').description('List the registered projects').action(list);
  project
    .command('remove')
    .description('Forget projects; their folders are not touched')
    .argument('[name...]', 'names or folders; default: this folder')
    .action(remove);
}

async function add(folders: string[], { name }: { name?: string }): Promise<void> {
  refuseInsideTask('register or trust a project');
  if (name !== undefined && folders.length > 1) {
    throw new ErrandError('invalid_input', '--name names one project, so give one folder with it.');
  }
  const { addProject: register } = await registry();
  const added = await inTurn(folders, 'added', (folder) => register({ home: errandHome(process.env), folder, name }));
  const projects = await Promise.all(added.map(async (one) => ({ ...one, trusted_values: await trustedValues(one) })));
  await print({ projects }, addedLines);
}

async function list(): Promise<void> {
  const { listProjects } = await registry();
  await print({ projects: await listProjects({ home: errandHome(process.env) }) }, projectLines);
}

async function remove(names: string[]): Promise<void> {
  refuseInsideTask('remove a project');
  const { removeProject } = await registry();
  const projects = await inTurn(names, 'removed', (name) => removeProject({ home: errandHome(process.env), name }));
  await print({ projects }, ({ projects }) => projects.map(({ name, folder }) => `Removed ${name} (${folder}).`));
}

/** A refusal part of the way through says what was already done. */
async function inTurn(given: string[], done: string, change: (one: string) => Promise<ProjectSummary>) {
  const changed: ProjectSummary[] = [];
  for (const one of given.length > 0 ? given : [currentFolder()]) {
    try {
      changed.push(await change(one));
    } catch (error) {
      if (changed.length === 0 || !(error instanceof ErrandError)) throw error;
      const names = changed.map(({ name }) => name).join(', ');
      throw new ErrandError(error.code, `${error.message} Already ${done}: ${names}.`);
    }
  }
  return changed;
}

/** A key's name alone would not tell the user what they have just allowed. */
async function trustedValues({ folder, trusted }: ProjectSummary): Promise<Record<string, unknown>> {
  const { readProjectSettings } = await import('../../config/settings-file.ts');
  const settings = await readProjectSettings(folder);
  const valueAt = (key: string) => {
    const [, agent, field = key] = /^agents\.(.+)\.(\w+)$/s.exec(key) ?? [];
    const section: unknown = agent === undefined ? settings : settings.agents?.[agent];
    return isRecord(section) ? section[field] : undefined;
  };
  return Object.fromEntries(trusted.map((key) => [key, valueAt(key)]));
}
