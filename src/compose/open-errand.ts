import type { TakenConversation, TakeOverOptions } from '../broker/attach/take-over.ts';
import { createBroker } from '../broker/broker.ts';
import { errandHome } from '../config/home.ts';
import type { DelegationApi } from '../core/delegation.ts';
import type { Driver } from '../core/driver.ts';
import { ErrandError } from '../core/errors.ts';
import type { Launcher } from '../core/launcher.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller } from '../core/task.ts';
import { type EnclosingTask, enclosingTask } from '../processes/enclosing-task.ts';
import type { Pruned } from '../store/prune.ts';
import { openStore, type Store } from '../store/store.ts';
import { recoverInterruptedMerges } from '../workspace/worktree/merge/interrupted.ts';
import { lazyPlanner } from './lazy-planner.ts';
import { NotifierLauncher } from './notify/launcher.ts';
import { RunnerProcessLauncher } from './runner-process-launcher.ts';

export { refuseInAgentsShell } from '../processes/agent-shell.ts';

/**
 * What every entry point holds while it uses errand. The entry point calls `openErrand` once, asks the handle for a
 * `DelegationApi` for each caller that it serves, and closes the handle when it is done.
 */
export interface ErrandHandle {
  /**
   * The task that this process runs in, if any. Every caller then acts as that task, and `CallerOptions` can only
   * narrow the task's rights.
   */
  taskId: string | undefined;
  delegationFor(caller: CallerOptions): DelegationApi;
  /** Starts the runner process before the first submission, so that its start-up overlaps with the entry point's. */
  warmUp(): void;
  /** Locks a task's conversation for this process, which is to open it for a person. Refused inside a task. */
  takeOver(caller: CallerOptions, id: string, options?: TakeOverOptions): Promise<TakenConversation>;
  /** Calls `listener` whenever tasks may have changed, until the returned function is called. Never inside a task. */
  onChange(listener: () => void): () => void;
  /** Prunes old records. Refused inside a task. */
  gc(limits?: { maxAgeMs?: number; maxBytes?: number }): Promise<Pruned>;
  /** Stops the tasks that run in this process, and refuses new tasks that would run in it. */
  stopInProcess(): Promise<void>;
  /** Closes the store and lets the runner exit once it is idle. Tasks in a detached runner keep running. */
  close(): Promise<void>;
}

/** How an entry point describes a caller. Without an `id`, each `DelegationApi` counts as a separate caller. */
export type CallerOptions = Omit<Caller, 'id' | 'task'> & { id?: string };

interface OpenOptions {
  env: Environment;
  /** Creates the launcher for tasks that need a library caller's own model object or tool functions. */
  inProcess?: (store: Store) => Launcher & { drivers: Driver[]; close(): Promise<void> };
}

/** Opens errand for an entry point: on the store, or inside a task, through the socket of that task's runner. */
export async function openErrand(options: OpenOptions): Promise<ErrandHandle> {
  const task = enclosingTask(options.env);
  if (!task) return openOnStore(options);
  if (options.inProcess) {
    throw new ErrandError(
      'unsupported',
      "Inside a task, work runs in that task's runner, which cannot call this program's functions.",
    );
  }
  return openInsideTask(task);
}

/** Wires up a broker in this process, with the store, a planner, and a launcher that starts runners. */
async function openOnStore(options: OpenOptions): Promise<ErrandHandle> {
  const home = errandHome(options.env);
  const env = withAbsoluteHome(options.env, home);
  const store = await openStore(home, env);
  const processLauncher = new RunnerProcessLauncher(store, env);
  const inProcessLauncher = options.inProcess?.(store);
  const loadPlanner = lazyPlanner(home, env, inProcessLauncher?.drivers);
  const launcher: Launcher = {
    runnerFor(plan, closedRunner) {
      const needsThisProcess = inProcessLauncher && plan.tasks.some((spec) => spec.functions);
      return (needsThisProcess ? inProcessLauncher : processLauncher).runnerFor(plan, closedRunner);
    },
  };
  const notifier = new NotifierLauncher(store, env);
  const drivers = async () => (await import('./drivers.ts')).DRIVERS;
  const brokerFor = createBroker({
    store,
    env,
    planner: loadPlanner,
    drivers,
    launcher,
    afterCall: () => notifier.check(),
  });
  const delegationFor = (caller: CallerOptions) => brokerFor({ ...caller, id: caller.id ?? newCallerId() });

  return {
    taskId: undefined,
    delegationFor,
    warmUp() {
      // Whatever fails here fails again at the first submission, which reports the error.
      processLauncher.runnerFor().catch(() => {});
      loadPlanner().catch(() => {});
    },
    async takeOver(caller, id, takeOverOptions) {
      const { takeOver } = await import('../broker/attach/take-over.ts');
      return takeOver({ store, env, drivers, caller: { id: newCallerId(), ...caller } }, id, takeOverOptions);
    },
    onChange: (listener) => store.changes.listen(listener),
    async gc(limits) {
      const { collectGarbage } = await import('./garbage-collection.ts');
      return collectGarbage(store, env, limits);
    },
    stopInProcess: async () => inProcessLauncher?.close(),
    async close() {
      await Promise.all([inProcessLauncher?.close(), processLauncher.close()]);
      await notifier.close();
      await store.close();
    },
  };
}

/** The runner has another working directory, so a relative ERRAND_HOME would lead it to the wrong folder. */
function withAbsoluteHome(env: Environment, home: string): Environment {
  return env.ERRAND_HOME && env.ERRAND_HOME !== home ? { ...env, ERRAND_HOME: home } : env;
}

/** The id need only be unique. Loading Node's crypto module for a UUID would slow every command. */
function newCallerId(): string {
  return [process.pid, Date.now(), Math.random()].join(':');
}

/** Opens no store and starts no runner: every call goes to the runner of the enclosing task. */
async function openInsideTask({ taskId, socket }: EnclosingTask): Promise<ErrandHandle> {
  const { delegationOverSocket } = await import('./task-socket.ts');
  const closed = new AbortController();
  const delegationFor = (caller: CallerOptions) => delegationOverSocket(socket, caller, closed.signal);
  return {
    taskId,
    delegationFor,
    warmUp() {},
    onChange: () => () => {},
    stopInProcess: async () => {},
    takeOver: () => Promise.reject(new ErrandError('access_denied', 'A task cannot take over a conversation.')),
    gc: () => Promise.reject(new ErrandError('access_denied', 'Records cannot be pruned from inside a task.')),
    close: async () => closed.abort(),
  };
}

/**
 * Finishes or undoes merges that were interrupted. The broker does this too, but some commands never open the store.
 * Inside a task this does nothing, and leaves the merges to the next command outside.
 */
export async function recoverMergesOutsideTask(env: Environment, onNotice: (notice: string) => void): Promise<void> {
  if (!enclosingTask(env)) await recoverInterruptedMerges(env, onNotice);
}
