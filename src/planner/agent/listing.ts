import { sameName } from '../../config/names.ts';
import { MAIN } from '../../config/projects.ts';
import { ErrandError } from '../../core/errors.ts';
import { mayDelegate, type SubagentListing } from '../../core/task.ts';
import type { PlanningContext } from '../context.ts';
import { firstOf, layersOf } from '../layers.ts';
import { chosenFolder } from '../reach.ts';
import { firstThatStarts, withSubagentFiles } from './choose.ts';
import type { AgentSearch } from './search.ts';

/** The names that the caller can give as `agent`. A person is also told of those that do not work, and why. */
export async function listSubagents(planning: PlanningContext): Promise<SubagentListing[]> {
  if (planning.parent && !mayDelegate(planning.parent)) return [];
  // Settings that are broken or untrusted stop every agent in the folder, so they are reported once.
  const all = await listAll(planning).catch((error: unknown) => [unusable(MAIN, null, problemOf(error))]);
  return planning.isAgent ? all.filter(({ problem }) => problem === null) : all;
}

async function listAll(planning: PlanningContext): Promise<SubagentListing[]> {
  const input = { kind: 'delegate' as const, cwd: await chosenFolder(planning.defaults.cwd, planning), calls: [] };
  const search = await withSubagentFiles({ input, layers: await layersOf(input, planning), planning });
  const { catalog, layers } = search;
  const names = catalog.names().filter((name) => !sameName(name, MAIN));
  const named = await Promise.all(names.map((name) => listingOf(name, search)));
  const configured = layers.configured.flatMap(({ agents = {} }) => Object.keys(agents));
  // A program that the user has neither installed nor configured is not a problem.
  const wanted = named.filter(({ name, file, problem }) => !problem || file || configured.includes(name));
  const unused = catalog.files.flatMap((file) => {
    if (!file.source) return [];
    const { path } = file.source;
    if ('problem' in file) return file.isIntended ? [] : unusable(file.name, path, file.problem);
    return catalog.fileNamed(file.name) ? [] : unusable(file.name, path, `${path} is not used: the name is taken.`);
  });
  return [...wanted, ...unused];
}

async function listingOf(name: string, search: AgentSearch): Promise<SubagentListing> {
  const { catalog, layers } = search;
  const file = catalog.fileNamed(name)?.source?.path ?? null;
  try {
    const { agent, entries } = await firstThatStarts({ ...search, layers: { ...layers, calls: [{ agent: name }] } });
    return {
      name,
      description: agent.description ?? null,
      file,
      runs_on: agent.preset ?? agent.driver,
      model: agent.model ?? null,
      read_only: firstOf(entries, 'access') === 'read',
      problem: null,
    };
  } catch (error) {
    return unusable(name, file, problemOf(error));
  }
}

function unusable(name: string, file: string | null, problem: string): SubagentListing {
  return { name, description: null, file, runs_on: null, model: null, read_only: false, problem };
}

function problemOf(error: unknown): string {
  if (error instanceof ErrandError) return error.message;
  throw error;
}
