import type { Delegation, SubmitOptions } from '../core/delegation.ts';
import type { Launcher } from '../core/launcher.ts';
import type { BatchOutcome } from '../core/outcome.ts';
import type { Environment } from '../core/settings.ts';
import { type Caller, mayAsk, mayDelegate, type Planner } from '../core/task.ts';
import { RunnerPatrol } from '../recovery/lost-runners.ts';
import { requireUnhindered } from '../recovery/vital-signs.ts';
import { LIST } from '../store/database.ts';
import type { Store } from '../store/store.ts';
import { findTask, type TaskRow } from '../store/task-rows.ts';
import { untilEnded } from '../store/waiting.ts';
import { settleInterruptedMerges } from '../workspace/worktree/merge/interrupted.ts';
import { steerTasks, stopTasks } from './control.ts';
import { listEvents, listTasks, unfetchedTasks } from './listing.ts';
import { batchOutcomeOf, detailOf } from './outcomes.ts';
import { planResume } from './resume.ts';
import { requireAuthority, resolveIds, resolveTask } from './scope.ts';
import { type Order, submit } from './submit.ts';
import { summarizer } from './summaries.ts';
import { workstateOf } from './workstates.ts';
import { actOnWorktrees } from './worktrees.ts';

export interface BrokerOptions {
  store: Store;
  env: Environment;
  launcher: Launcher;
  /** Called only when something is to be planned, so that a look at the store loads none of it. */
  planner(): Promise<Planner>;
}

/** The one API, for any caller. It records work and reads outcomes; runners do the rest. */
export function createBroker({ store, env, launcher, planner }: BrokerOptions): (caller: Caller) => Delegation {
  const { db } = store;
  const patrol = new RunnerPatrol(store);

  const settleMerges = () => settleInterruptedMerges(env, (notice) => console.error(`errand: ${notice}`));

  /** No task of a dead runner is ever shown as live, and no checkout is left with half a merge. */
  async function truthfully<T>(read: () => T | Promise<T>): Promise<T> {
    await Promise.all([patrol.round(), settleMerges()]);
    return read();
  }

  /** What a waiter does each second, so that it never waits for a runner that cannot deliver. */
  function watchOver(tasks: TaskRow[]): () => Promise<void> {
    const runnerIds = new Set(tasks.filter((task) => task.ended_at === null).map((task) => task.runner_id));
    return () => truthfully(() => requireUnhindered(store, runnerIds));
  }

  async function fetchOutcomes(tasks: TaskRow[]): Promise<BatchOutcome> {
    const current = tasks.map((task) => (task.ended_at === null ? (findTask(db, task.id) ?? task) : task));
    const outcome = batchOutcomeOf(db, current, Date.now());
    const fresh = current.filter((task) => task.ended_at !== null && !task.fetched).map((task) => task.seq);
    // A store that cannot be written just now is no reason to withhold an outcome.
    const mark = () => db.run(`UPDATE tasks SET fetched = 1 WHERE seq IN ${LIST}`, JSON.stringify(fresh));
    if (fresh.length > 0) await store.write(mark, { hasty: true }).catch(() => {});
    return outcome;
  }

  return (caller) => {
    const start = (request: unknown, options: SubmitOptions | undefined, plan: (using: Planner) => Promise<Order>) =>
      submit(store, launcher, caller, { ...options, request, plan: () => settleMerges().then(planner).then(plan) });
    const summaries = (tasks: TaskRow[]) => tasks.map(summarizer(db, Date.now()));
    const direct = <T>(id: string, act: () => Promise<T>) =>
      requireAuthority(db, planner, caller, id).then(() => truthfully(act));

    return {
      delegate: (request, options) => start(['delegate', request], options, (using) => using.delegate(request, caller)),
      run: (request, options) => start(['run', request], options, (using) => using.run(request, caller)),
      ask: (request, options) => start(['ask', request], options, (using) => using.ask(request, caller)),
      resume: (request, options) =>
        start(['resume', request], options, (using) =>
          direct(request?.id, () => planResume(db, using, caller, request)),
        ),

      async wait(ids, options = {}) {
        const tasks = await truthfully(() => resolveIds(db, caller, ids));
        // An outcome that was fetched before is no news, so `any` waits for one of the others.
        const awaited = tasks.filter((task) => task.ended_at === null || !task.fetched).map((task) => task.id);
        // A task shares its runner with its children, and is held along with them, so it has nothing to look out for.
        await untilEnded(store, awaited, options, caller.task ? undefined : watchOver(tasks));
        // Whoever gave up waiting may never read this, so it does not count as fetched.
        if (!options.signal?.aborted) return fetchOutcomes(tasks);
        return batchOutcomeOf(db, resolveIds(db, caller, ids), Date.now());
      },
      show: (ids) => truthfully(() => fetchOutcomes(resolveIds(db, caller, ids))),
      list: (query = {}) => truthfully(() => summaries(listTasks(db, caller, query))),
      detail: (id) => truthfully(() => detailOf(db, resolveTask(db, caller, id))),
      logs: async (query) => listEvents(db, caller, query),
      unfetched: async () => summaries(unfetchedTasks(db, caller)),
      async agents() {
        const addresses = await (await planner()).addresses(caller);
        return truthfully(() => addresses.map((address) => workstateOf(db, address)));
      },

      steer: (id, text) => direct(id, () => steerTasks(store, caller, id, text)),
      stop: (ids) => truthfully(() => stopTasks(store, caller, ids)),
      diff: (id) => truthfully(() => actOnWorktrees(db, env, caller, 'diff', id)),
      merge: (id) => direct(id, () => actOnWorktrees(db, env, caller, 'merge', id)),
      discard: (id) => direct(id, () => actOnWorktrees(db, env, caller, 'discard', id)),

      async rights() {
        const spec = caller.task?.spec;
        return { delegate: !spec || mayDelegate(spec), ask: !spec || mayAsk(spec) };
      },
    };
  };
}
