import { createBroker } from '../broker/broker.ts';
import { narrower } from '../core/access.ts';
import type { DelegationApi } from '../core/delegation.ts';
import type { Driver } from '../core/driver.ts';
import type { Launcher } from '../core/launcher.ts';
import { isWithin } from '../core/paths.ts';
import type { Environment } from '../core/settings.ts';
import { type Caller, mayAsk, mayDelegate } from '../core/task.ts';
import { makeScratch, socketOf } from '../processes/scratch.ts';
import { Runner } from '../runner/runner.ts';
import type { CallingTask, TaskConnection } from '../runner/services.ts';
import { openRunners } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { MCP_COMMAND } from './installation.ts';
import { lazyPlanner } from './lazy-planner.ts';
import type { SocketCaller } from './task-socket.ts';

interface RunnerParts {
  id: string;
  store: Store;
  env: Environment;
  drivers: Driver[];
}

type BrokerFor = (caller: Caller) => DelegationApi;

/**
 * Builds a `Runner`, for a detached process or for a library caller's own. The runner gets a broker of its own, which
 * its tasks call when they delegate or ask. That broker starts no process, so a task's descendants run in this runner.
 */
export function assembleRunner({ id, store, env, drivers }: RunnerParts): Runner {
  const alwaysThisRunner: Launcher = {
    runnerFor: async () => openRunners(store.db).find((runner) => runner.id === id) ?? { id, keeper: null },
  };
  const planner = lazyPlanner(store.home, env, drivers);
  const brokerFor = createBroker({ store, env, planner, drivers: async () => drivers, launcher: alwaysThisRunner });
  return new Runner({ id, store, env, drivers, connect: (task) => connectTask(brokerFor, task) });
}

/** Lets a task call errand: the builtin agent through `delegation`, and the task's processes through its socket. */
function connectTask(brokerFor: BrokerFor, task: CallingTask): TaskConnection {
  const { id, spec } = task;
  const mayStartTasks = mayDelegate(spec) || mayAsk(spec);
  const mcpServer = { command: MCP_COMMAND, env: { ERRAND_TASK_ID: id, ERRAND_SOCKET: socketOf(id) } };
  let socketServer: Promise<{ close(): void }> | undefined;

  async function startSocketServer() {
    const { serveDelegation } = await import('./task-socket.ts');
    await makeScratch(id);
    return serveDelegation(socketOf(id), (caller) => delegationForTask(brokerFor, task, caller));
  }

  return {
    delegation: delegationForTask(brokerFor, task),
    errandServer: mayStartTasks ? mcpServer : undefined,
    async listen() {
      socketServer ??= startSocketServer();
      await socketServer;
    },
    close() {
      socketServer?.then(
        (server) => server.close(),
        () => {},
      );
    },
  };
}

/**
 * A `DelegationApi` that acts as the task. A process inside the task may ask for its own working directory, its own
 * defaults and less access, but never gets more than the task has.
 */
function delegationForTask(brokerFor: BrokerFor, task: CallingTask, requested: SocketCaller = {}): DelegationApi {
  const { id, spec, whileWaiting } = task;
  const { access } = spec.settings;
  const mayWorkIn = (folder: string) => access === 'full' || isWithin(spec.cwd, folder);
  const delegation = brokerFor({
    id,
    kind: 'agent',
    cwd: requested.cwd && mayWorkIn(requested.cwd) ? requested.cwd : spec.cwd,
    access: narrower(access, requested.access ?? access),
    defaults: requested.defaults,
    task: { id, spec, resumedIds: task.resumedIds, discardedSubtasks: task.discardedSubtasks },
  });
  return {
    ...delegation,
    wait: (ids, options) => whileWaiting(() => delegation.wait(ids, options)),
    // A landing's checks and resumes have time limits of their own, and may be silent for longer than the task may.
    land: (request, options) => whileWaiting(() => delegation.land(request, options)),
  };
}
