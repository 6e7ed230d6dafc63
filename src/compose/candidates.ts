// The ids and names that a shell offers at a Tab. Finding them starts no process, changes no file and asks no cluster.

import { errandHome } from '../config/home.ts';
import { readRegistry } from '../config/projects/registry.ts';
import type { Environment } from '../core/settings.ts';
import { shortId } from '../core/text.ts';
import { enclosingTask } from '../processes/enclosing-task.ts';
import { pendingApprovals } from '../store/approvals.ts';
import type { Database } from '../store/database.ts';
import { whatWaits } from '../store/inbox.ts';
import { peekAtStore, type RecentTask, recentTasks, type TaskSelection } from '../store/recent.ts';
import { findTask } from '../store/tasks.ts';

export interface Candidate {
  value: string;
  description?: string;
}

/** Where Tab was pressed. */
export interface Place {
  env: Environment;
  cwd: string;
}

/** As many as a screen shows. Typing the start of an id reaches older tasks. */
const MOST_TASKS = 30;

const FINDERS = {
  'any work': ids((db, typed) => workIn(db, 'all', typed)),
  'live work': ids((db, typed) => workIn(db, 'live', typed)),
  'awaited work': ids((db, typed) => workIn(db, 'unfetched', typed)),
  'ended work': ids((db, typed) => workIn(db, 'ended', typed)),
  worktrees: ids((db, typed) => workIn(db, 'withWorktree', typed)),
  'single tasks': ids((db, typed) => recentTasks(db, 'all', typed, MOST_TASKS).map(taskCandidate)),
  'waiting work': ids(waitingWork),
  approvals: ids((db) =>
    pendingApprovals(db, Date.now())
      .toReversed()
      .map(({ approval_id, call }) => ({ value: approval_id, description: call })),
  ),
  projects: async (_: string, { env }: Place) =>
    readRegistry(errandHome(env)).map(({ name, folder }) => ({ value: name, description: folder })),
  addresses: (_: string, place: Place) => addresses(place),
  agents: (_: string, place: Place) => agents(place),
};

export type CandidateKind = keyof typeof FINDERS;

export async function findCandidates(kind: CandidateKind, typed: string, place: Place): Promise<Candidate[]> {
  // A task may see only its own descendants and the projects that accept its asks, which only its runner can tell.
  return enclosingTask(place.env) ? [] : FINDERS[kind](typed, place);
}

/** Offers the ids that `find` reads from the store, as short as the commands print them unless more has been typed. */
function ids(find: (db: Database, typed: string) => Candidate[]) {
  return async (typed: string, { env }: Place): Promise<Candidate[]> =>
    peekAtStore(errandHome(env), (db) => find(db, typed))
      .filter(({ value }) => value.startsWith(typed))
      .map(({ value, description }) => ({
        value: shortId(value).startsWith(typed) ? shortId(value) : value,
        description,
      }));
}

/** Tasks, newest first. A batch of several tasks comes before the newest of them. */
function workIn(db: Database, selection: TaskSelection, typed: string): Candidate[] {
  return recentTasks(db, selection, typed, MOST_TASKS).flatMap((task, index, tasks) => {
    const { batch_id, batch_size, goal } = task;
    const opensBatch = batch_size > 1 && tasks.findIndex((other) => other.batch_id === batch_id) === index;
    const batch = { value: batch_id, description: `batch of ${batch_size}: ${goal}` };
    return opensBatch ? [batch, taskCandidate(task)] : taskCandidate(task);
  });
}

function waitingWork(db: Database, typed: string): Candidate[] {
  const isWaiting = ({ id }: RecentTask) => {
    const task = findTask(db, id);
    return task && whatWaits(db, task);
  };
  // Some of the store's candidates have been dealt with since the inbox was last read.
  return recentTasks(db, 'inboxCandidates', typed, 10 * MOST_TASKS)
    .filter(isWaiting)
    .slice(0, MOST_TASKS)
    .map(taskCandidate);
}

function taskCandidate({ id, name, goal }: RecentTask): Candidate {
  return { value: id, description: name === null ? goal : `${name}: ${goal}` };
}

/** The planner is given no way to reach a cluster, so it lists only the agents of this machine. */
async function planningAt({ env, cwd }: Place) {
  const [{ openPlanningContext }, { DRIVERS }] = await Promise.all([
    import('../planner/context.ts'),
    import('./drivers.ts'),
  ]);
  return openPlanningContext({ home: errandHome(env), env, drivers: DRIVERS }, { id: 'completion', kind: 'user', cwd });
}

async function addresses(place: Place): Promise<Candidate[]> {
  const { listAddresses } = await import('../planner/ask.ts');
  const listed = await listAddresses(await planningAt(place));
  return listed.map(({ address, description }) => ({ value: address, description: description ?? undefined }));
}

/** Reads the settings and the subagent files, and does not try which of the agents can start. */
async function agents(place: Place): Promise<Candidate[]> {
  const [{ AgentCatalog }, planning] = await Promise.all([import('../planner/agent/catalog.ts'), planningAt(place)]);
  const { own, user, drivers } = planning;
  const settings = [await planning.projectSettings(own.folder).catch(() => ({})), user];
  const catalog = new AgentCatalog(settings, drivers, await planning.fileAgents(own.folder));
  return catalog.names().map((value) => {
    const { entries, file } = catalog.require(value);
    return { value, description: file?.description ?? entries[0]?.description };
  });
}
