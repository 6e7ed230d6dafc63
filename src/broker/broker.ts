import type { DelegationApi, SubmitOptions } from '../core/delegation.ts';
import type { Driver } from '../core/driver.ts';
import type { Launcher } from '../core/launcher.ts';
import type { BatchOutcome } from '../core/outcome.ts';
import type { ResumeRequest } from '../core/requests.ts';
import type { Environment } from '../core/settings.ts';
import { type Caller, mayAsk, mayDelegate, type Planner, type Resolving } from '../core/task.ts';
import { DeadRunnerCleaner } from '../recovery/dead-runners.ts';
import { requireNoFault } from '../recovery/runner-health.ts';
import { untilEnded } from '../store/changes.ts';
import { latestTaskOfPiece } from '../store/piece-of-work.ts';
import type { Store } from '../store/store.ts';
import { unfetchedTasks } from '../store/task-lists.ts';
import { findTask, markFetched, type TaskRow } from '../store/tasks.ts';
import { recoverInterruptedMerges } from '../workspace/worktree/merge/interrupted.ts';
import { type Answer, answerApproval, approvalsFor, attend, denialWith } from './approvals.ts';
import { AttachedWorkWatcher } from './attach/watch.ts';
import { steerTasks, stopTasks } from './control.ts';
import { listEvents, listTasks, matchingTasks, summarizer, workstateOf } from './listing.ts';
import { batchOutcomeOf, detailOf } from './outcomes.ts';
import { planResume } from './resume.ts';
import { isOutsideAgent, requireAuthority, resolveId, resolveIds, resolveTask } from './scope.ts';
import { type SubmissionPlan, submit } from './submit.ts';
import { asWaiter } from './waiters.ts';
import { actOnWorktrees } from './worktrees.ts';

export interface BrokerOptions {
  store: Store;
  env: Environment;
  launcher: Launcher;
  /** Called only when something is to be planned, so that a command that only reads never loads the planner. */
  planner(): Promise<Planner>;
  /** Called only when a conversation is handed to a person. */
  drivers(): Promise<Driver[]>;
  /** Called after each call that may have put something in the inbox: a lost task that it ended, or a conflict. */
  afterCall?(): void;
}

/**
 * Implements `DelegationApi` for any caller. The broker stores tasks, steers and stops, and reads outcomes. It never runs
 * a task: runners do that.
 */
export function createBroker(options: BrokerOptions): (caller: Caller) => DelegationApi {
  const { store, env, launcher, planner, drivers, afterCall } = options;
  const { db } = store;
  const deadRunners = new DeadRunnerCleaner(store);
  const attachedWork = new AttachedWorkWatcher(store, env);

  const recoverMerges = () => recoverInterruptedMerges(env, (notice) => console.error(`errand: ${notice}`));

  /** Cleans up after crashes first, so that no dead runner's task shows as live and no checkout has half a merge. */
  async function afterRecovery<T>(act: () => T | Promise<T>): Promise<T> {
    await Promise.all([deadRunners.cleanUp(), recoverMerges()]);
    try {
      return await act();
    } finally {
      afterCall?.();
    }
  }

  /** The check that a waiter makes each second, so that it never waits for a runner that cannot store an outcome. */
  function runnerCheckFor(tasks: TaskRow[]): () => Promise<void> {
    const runnerIds = new Set(tasks.filter((task) => task.ended_at === null).map((task) => task.runner_id));
    return () => afterRecovery(() => requireNoFault(store, runnerIds));
  }

  async function fetchOutcomes(caller: Caller, tasks: TaskRow[]): Promise<BatchOutcome> {
    await attachedWork.measure(() => tasks);
    const current = tasks.map((task) => (task.ended_at === null ? (findTask(db, task.id) ?? task) : task));
    const outcome = batchOutcomeOf(db, caller, current, Date.now());
    const unfetched = current.filter((task) => task.ended_at !== null && !task.fetched);
    // A store that cannot be written just now is no reason to withhold an outcome.
    if (unfetched.length > 0)
      await store.write(() => markFetched(db, unfetched), { giveUpEarly: true }).catch(() => {});
    return outcome;
  }

  return (caller) => {
    function start(
      request: unknown,
      options: SubmitOptions | undefined,
      plan: (using: Planner) => Promise<SubmissionPlan>,
    ) {
      return submit(store, launcher, caller, {
        ...options,
        request,
        plan: () => recoverMerges().then(planner).then(plan),
      });
    }

    /** For the calls that show or take work, which must know what a person has changed in it. */
    function afterMeasuring<T>(id: string, act: () => T | Promise<T>): Promise<T> {
      return afterRecovery(() => attachedWork.measure(() => resolveId(db, caller, id).tasks).then(act));
    }

    /** Acts only if the caller may direct the tasks that `id` names, and also the tasks that have continued them. */
    async function ifAuthorized<T>(id: string, act: () => Promise<T>): Promise<T> {
      if (isOutsideAgent(caller)) {
        const tasks = resolveId(db, caller, id).tasks.flatMap((task) => [task, latestTaskOfPiece(db, task)]);
        await requireAuthority(db, planner, caller, tasks);
      }
      return afterMeasuring(id, act);
    }

    const worktrees = { store, env, caller, planner };

    const resumeToResolve = (request: ResumeRequest, resolves: Resolving) =>
      start(['resolve', request], undefined, async (using) => {
        const plan = await planResume(db, env, using, caller, request);
        const tasks = plan.tasks.map((spec) => ({ ...spec, resumes: spec.resumes && { ...spec.resumes, resolves } }));
        return { ...plan, tasks };
      });

    const storeAnswer = (id: string, answer: Answer) =>
      store.write(() => answerApproval(db, caller, id, answer, Date.now()), { notify: true });

    const api: DelegationApi = {
      delegate: (request, options) => start(['delegate', request], options, (using) => using.delegate(request, caller)),
      run: (request, options) => start(['run', request], options, (using) => using.run(request, caller)),
      ask: (request, options) => start(['ask', request], options, (using) => using.ask(request, caller)),
      resume: (request, options) =>
        start(['resume', request], options, (using) =>
          afterMeasuring(request?.id, () => planResume(db, env, using, caller, request)),
        ),

      async wait(ids, options = {}) {
        const tasks = await afterRecovery(() => resolveIds(db, caller, ids));
        // Outcomes that were fetched before are left out, or a wait with `until: 'any'` would return them again at once.
        const awaited = tasks.filter((task) => task.ended_at === null || !task.fetched).map((task) => task.id);
        const seen = options.untilApproval?.seen;
        const endsEarly =
          seen && (() => approvalsFor(db, caller, tasks).some((each) => !seen.includes(each.approval_id)));
        // A store that cannot be written just now is no reason to refuse a wait.
        if (options.attended)
          await store.write(() => attend(db, caller, awaited), { giveUpEarly: true }).catch(() => {});
        return asWaiter(store, tasks, async () => {
          // A task that waits for its children does not check their runner, because that is its own runner too.
          await untilEnded(store, awaited, { ...options, endsEarly }, caller.task ? undefined : runnerCheckFor(tasks));
          // A caller that gave up waiting may never read the outcomes, so they do not count as fetched.
          if (!options.signal?.aborted) return fetchOutcomes(caller, tasks);
          return batchOutcomeOf(db, caller, resolveIds(db, caller, ids), Date.now());
        });
      },
      show: (ids) => afterRecovery(() => fetchOutcomes(caller, resolveIds(db, caller, ids))),
      list: (query = {}) =>
        afterRecovery(async () => {
          await attachedWork.measure(() => matchingTasks(db, caller, query), { isPolled: query.signs });
          return listTasks(db, caller, query);
        }),
      detail: (id) => afterMeasuring(id, () => detailOf(db, env, caller, resolveTask(db, caller, id))),
      logs: async (query) => listEvents(db, caller, query),
      async unfetched() {
        const tasks = unfetchedTasks(db, caller.id);
        return tasks.map(summarizer(db, tasks, Date.now()));
      },
      async agents() {
        const addresses = await (await planner()).addresses(caller);
        return afterRecovery(() => addresses.map((address) => workstateOf(db, address)));
      },
      subagents: async () => (await planner()).subagents(caller),
      usage: (query) => afterRecovery(async () => (await import('./usage.ts')).readUsage(store, caller, query)),

      approvals: (ids) => afterRecovery(() => approvalsFor(db, caller, ids && resolveIds(db, caller, ids))),
      approve: (id) => afterRecovery(() => storeAnswer(id, { type: 'approved' })),
      deny: (id, text) => afterRecovery(() => storeAnswer(id, denialWith(text))),

      steer: (id, text) => ifAuthorized(id, () => steerTasks(store, caller, id, text)),
      stop: (ids) => afterRecovery(() => stopTasks(store, caller, ids)),
      diff: (id, options) => afterRecovery(() => actOnWorktrees(worktrees, 'diff', id, options)),
      merge: (id, options) => ifAuthorized(id, () => actOnWorktrees(worktrees, 'merge', id, options)),
      discard: (id, options) => ifAuthorized(id, () => actOnWorktrees(worktrees, 'discard', id, options)),
      land: (request, options) =>
        afterRecovery(async () => {
          await attachedWork.measure();
          const { land } = await import('./land/land.ts');
          return land({ ...worktrees, resume: resumeToResolve, wait: api.wait }, request, options);
        }),
      inbox: (query) =>
        afterRecovery(async () => {
          await attachedWork.measure(undefined, { isPolled: query?.recent !== undefined });
          return (await import('./inbox/inbox.ts')).readInbox(store, env, caller, query);
        }),
      dismiss: (ids) => afterRecovery(async () => (await import('./inbox/inbox.ts')).dismissItems(store, caller, ids)),

      attachCommand: (id) =>
        afterRecovery(async () =>
          (await import('./attach/print.ts')).attachCommand({ store, env, caller, drivers }, id),
        ),

      async rights() {
        const spec = caller.task?.spec;
        return { delegate: !spec || mayDelegate(spec), ask: !spec || mayAsk(spec) };
      },
    };
    return api;
  };
}
