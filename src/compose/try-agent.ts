import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { Driver, DriverContext } from '../core/driver.ts';
import { messageOf } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Environment } from '../core/settings.ts';
import type { TaskSpec } from '../core/task.ts';
import { formatDuration } from '../core/text.ts';
import { makeScratch, removeScratch } from '../processes/scratch.ts';
import { createTaskProcesses } from '../processes/task-processes.ts';

export interface Trial {
  version: string | null;
  /** Why it did not start. */
  problem: string | null;
}

/** Far less than a task's `startup`, since a person is waiting; enough for the slowest known program on a quiet machine. */
const PATIENCE_MS = 30_000;

/** Starts an agent program just as a task would, up to the point where it wants a prompt, and ends it again. */
export async function tryAgent(
  driver: Driver,
  spec: TaskSpec,
  where: { env: Environment; home: string; signal: AbortSignal },
): Promise<Trial> {
  const patience = Math.min(PATIENCE_MS, spec.settings.startup);
  const ending = new AbortController();
  const end = () => ending.abort();
  const timer = setTimeout(end, patience);
  const overdue = once(ending.signal, 'abort');
  where.signal.addEventListener('abort', end);
  if (where.signal.aborted) end();
  const context = contextOf(spec, { ...where, signal: ending.signal });
  try {
    const [version, problem] = await Promise.all([
      Promise.race([versionOf(context).catch(() => null), overdue.then(() => null)]),
      Promise.race([
        overdue.then(
          () => `It was not ready within ${formatDuration(patience)}. Run it by hand to see what it waits for.`,
        ),
        startAndClose(driver, context).then(() => null, messageOf),
      ]),
    ]);
    return { version, problem };
  } finally {
    clearTimeout(timer);
    await context.processes.endAll();
    await removeScratch(context.taskId);
  }
}

async function startAndClose(driver: Driver, context: DriverContext): Promise<void> {
  if (!('open' in driver)) return;
  const session = await driver.open(context);
  await session.close();
}

async function versionOf({ agent, processes }: DriverContext): Promise<string | null> {
  // Any other program might take the flag for a task.
  if (!agent.preset && !['claude', 'codex'].includes(agent.driver)) return null;
  const [program = ''] = agent.command ?? [];
  const child = await processes.spawn({ command: [program, '--version'], role: 'agent', confine: false });
  child.stdin.end();
  child.stderr.resume();
  return /\d+\.\d+[\w.+-]*/.exec(await text(child.stdout))?.[0] ?? null;
}

/** What a driver needs of a task, for a task that is never stored and never gets a prompt. */
function contextOf(spec: TaskSpec, where: { env: Environment; home: string; signal: AbortSignal }): DriverContext {
  const taskId = newId();
  const nothing = async () => {};
  const shared = { ...where, taskId, folder: spec.cwd };
  return {
    ...shared,
    spec,
    agent: spec.agent,
    scratch: () => makeScratch(taskId),
    processes: createTaskProcesses({
      ...shared,
      ancestors: [],
      settings: spec.settings,
      beforeSpawn: nothing,
      record: nothing,
      warn: nothing,
    }),
    instructions: '',
    session: undefined,
    recovering: false,
    journal: { read: () => [], append: nothing },
    get delegation(): never {
      throw new Error('An agent that is only tried cannot delegate.');
    },
    errandServer: undefined,
    emit: nothing,
    beforeChanges: nothing,
  };
}
