import { createBroker } from '../broker/broker.ts';
import { narrower } from '../core/access.ts';
import type { Delegation } from '../core/delegation.ts';
import type { Driver } from '../core/driver.ts';
import type { RunnerRef } from '../core/launcher.ts';
import { isWithin } from '../core/paths.ts';
import type { Environment } from '../core/settings.ts';
import { type Caller, mayAsk, mayDelegate } from '../core/task.ts';
import { makeScratch, socketOf } from '../processes/scratch.ts';
import type { CallingTask, TaskConnection } from '../runner/host.ts';
import { Runner } from '../runner/runner.ts';
import { openRunners } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { MCP_COMMAND } from './installation.ts';
import { lazyPlanner } from './lazy-planner.ts';
import type { CallerOptions } from './open-errand.ts';

interface Parts {
  id: string;
  store: Store;
  env: Environment;
  drivers: Driver[];
}

type Broker = (caller: Caller) => Delegation;

/** A runner whose tasks reach errand through a broker of its own, so that their descendants run in it too. */
export function assembleRunner({ id, store, env, drivers }: Parts): Runner {
  const self = async (): Promise<RunnerRef> =>
    openRunners(store.db).find((runner) => runner.id === id) ?? { id, keeper: null };
  const broker = createBroker({
    store,
    env,
    planner: lazyPlanner(store.home, env, drivers),
    launcher: { runnerFor: self },
  });
  return new Runner({ id, store, env, drivers, connect: (task) => connectTask(broker, task) });
}

function connectTask(broker: Broker, task: CallingTask): TaskConnection {
  const { id, spec } = task;
  let server: Promise<{ close(): void }> | undefined;
  const listen = async () => {
    const { serveDelegation } = await import('./task-socket.ts');
    await makeScratch(id);
    return serveDelegation(socketOf(id), (visitor) => actingAs(broker, task, visitor));
  };
  return {
    delegation: actingAs(broker, task),
    errandServer:
      mayDelegate(spec) || mayAsk(spec)
        ? { command: MCP_COMMAND, env: { ERRAND_TASK_ID: id, ERRAND_SOCKET: socketOf(id) } }
        : undefined,
    async listen() {
      server ??= listen();
      await server;
    },
    close: () =>
      void server?.then(
        (open) => open.close(),
        () => {},
      ),
  };
}

/** A process inside the task may say where it stands, choose defaults and give up rights; it is still that task. */
function actingAs(
  broker: Broker,
  { id, spec, whileWaiting }: CallingTask,
  visitor?: Partial<CallerOptions>,
): Delegation {
  const { access } = spec.settings;
  const cwd = visitor?.cwd && (access === 'full' || isWithin(spec.cwd, visitor.cwd)) ? visitor.cwd : spec.cwd;
  const delegation = broker({
    id,
    kind: 'agent',
    cwd,
    access: narrower(access, visitor?.access ?? access),
    defaults: visitor?.defaults,
    task: { id, spec },
  });
  return { ...delegation, wait: (ids, options) => whileWaiting(() => delegation.wait(ids, options)) };
}
