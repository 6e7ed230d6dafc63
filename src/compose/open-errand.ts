import { createBroker } from '../broker/broker.ts';
import { errandHome } from '../config/home.ts';
import type { Delegation } from '../core/delegation.ts';
import type { Driver } from '../core/driver.ts';
import { ErrandError } from '../core/errors.ts';
import type { Launcher } from '../core/launcher.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller } from '../core/task.ts';
import { type EnclosingTask, enclosingTask } from '../processes/enclosing-task.ts';
import { openStore, type Store } from '../store/store.ts';
import { settleInterruptedMerges } from '../workspace/worktree/merge/interrupted.ts';
import { DetachedLauncher } from './detached-launcher.ts';
import { lazyPlanner } from './lazy-planner.ts';

/** How a front door describes its caller. Without an `id`, each `as` is a caller of its own. */
export type CallerOptions = Omit<Caller, 'id' | 'task'> & { id?: string };

/** A front door's way into errand: the store, or from inside a task, that task's runner. */
export interface ErrandHandle {
  /** Set inside a task. Every caller then acts as that task, and a visitor can only narrow its rights. */
  taskId: string | undefined;
  as(visitor: CallerOptions): Delegation;
  /** Starts the runner ahead of the first submission, so that the two start-ups overlap. */
  warmUp(): void;
  /** Prunes old records. Refused inside a task. */
  gc(limits?: { maxAgeMs?: number; maxBytes?: number }): Promise<{ tasks_removed: number; bytes: number }>;
  /** Stops the tasks that run in this process, and takes no more of them. */
  stopInProcess(): Promise<void>;
  /** Lets go of the store and the runner. Detached work goes on. */
  close(): Promise<void>;
}

export interface OpenOptions {
  env: Environment;
  /** Runs the tasks that need the caller's own functions. */
  inProcess?: (store: Store) => Launcher & { drivers: Driver[]; close(): Promise<void> };
}

/** Opens errand for a front door. */
export async function openErrand({ env: given, inProcess }: OpenOptions): Promise<ErrandHandle> {
  const task = enclosingTask(given);
  if (task && inProcess) {
    throw new ErrandError(
      'unsupported',
      "Inside a task, work runs in that task's runner, which cannot call this program's functions.",
    );
  }
  if (task) return enterAsTask(task);

  const home = errandHome(given);
  // A relative ERRAND_HOME would be another folder for a runner, which works from elsewhere.
  const env = given.ERRAND_HOME && given.ERRAND_HOME !== home ? { ...given, ERRAND_HOME: home } : given;
  const store = await openStore(home, env);
  const detached = new DetachedLauncher(store, env);
  const local = inProcess?.(store);
  const planner = lazyPlanner(home, env, local?.drivers);
  const broker = createBroker({
    store,
    env,
    planner,
    launcher: {
      runnerFor: (plan, gone) =>
        (local && plan.tasks.some((spec) => spec.functions) ? local : detached).runnerFor(plan, gone),
    },
  });

  return {
    taskId: undefined,
    as: (visitor) => broker({ ...visitor, id: visitor.id ?? newCallerId() }),
    warmUp() {
      // Whatever fails here fails again, and is reported, at the first submission.
      detached.runnerFor().catch(() => {});
      planner().catch(() => {});
    },
    async gc(limits) {
      const { collectGarbage } = await import('./garbage-collection.ts');
      return collectGarbage(store, env, limits);
    },
    stopInProcess: async () => local?.close(),
    async close() {
      await Promise.all([local?.close(), detached.close()]);
      await store.close();
    },
  };
}

/** It need only be unique, and loading Node's crypto for it would slow every command. */
function newCallerId(): string {
  return [process.pid, Date.now(), Math.random()].join(':');
}

async function enterAsTask({ taskId, socket }: EnclosingTask): Promise<ErrandHandle> {
  const { delegationOverSocket } = await import('./task-socket.ts');
  const closed = new AbortController();
  return {
    taskId,
    as: (visitor) => delegationOverSocket(socket, visitor, closed.signal),
    warmUp() {},
    stopInProcess: async () => {},
    gc: () => Promise.reject(new ErrandError('access_denied', 'Records cannot be pruned from inside a task.')),
    close: async () => closed.abort(),
  };
}

/** For a command that may open no store: finishes or undoes the merges that were cut off. A task leaves that to others. */
export async function recoverInterruptedMerges(env: Environment, tell: (notice: string) => void): Promise<void> {
  if (!enclosingTask(env)) await settleInterruptedMerges(env, tell);
}

// FORWARD

export type { ErrandHandle as Entrance }; // FORWARD

// FORWARD

export { openErrand as enter }; // FORWARD

// FORWARD

export { recoverInterruptedMerges as settleMerges }; // FORWARD
