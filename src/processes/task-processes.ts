import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { OpenCommands, ProcessIdentity, SpawnRequest, TaskProcesses } from '../core/processes.ts';
import type { Settings } from '../core/settings.ts';
import { taskVariables, withoutSecrets } from './environment.ts';
import { identityOf } from './identity.ts';
import { markerOf, usingTag, withLockLimit, withTag } from './marks.ts';
import { processTable } from './process-table.ts';
import { findProgram } from './programs.ts';
import { type ConfinedTask, SandboxDecider } from './sandbox/confinement.ts';
import type { Launch } from './sandbox/types.ts';
import { makeScratch } from './scratch.ts';
import { forgetSessions, recordSession } from './sessions.ts';
import { nextScan, sweep } from './sweep.ts';
import { type SpawnedProcess, ToolCpuMeter } from './tool-cpu.ts';

export interface TaskProcessesOptions extends ConfinedTask {
  /** The ids of the tasks above this one. Ending one of them ends this task's processes too. */
  ancestors: string[];
  settings: Pick<Settings, 'access' | 'sandbox' | 'env_allow' | 'worktree_root'>;
  /** Variables that hold a model's key, whatever they are called. */
  keyVariables?: readonly string[];
  beforeSpawn(): Promise<void>;
  /** Stores a new process, so that it can be ended after a crash. */
  record(identity: ProcessIdentity): Promise<void>;
}

interface TrackedProcess extends SpawnedProcess {
  recorded: Promise<void>;
}

/** Does no work until the first spawn, because most builtin tasks never start a process. */
export function createTaskProcesses(options: TaskProcessesOptions): TaskProcesses {
  return new TrackedProcesses(options);
}

class TrackedProcesses implements TaskProcesses {
  readonly #task: TaskProcessesOptions;
  readonly #confinement: SandboxDecider;
  readonly #meter = new ToolCpuMeter();
  readonly #spawned = new Map<ChildProcess, TrackedProcess>();
  #spawnCount = 0;
  #ended = false;

  constructor(task: TaskProcessesOptions) {
    this.#task = task;
    this.#confinement = new SandboxDecider(task);
  }

  async spawn(request: SpawnRequest): Promise<ChildProcessWithoutNullStreams> {
    const { taskId, ancestors } = this.#task;
    const mark = `${taskId}.${++this.#spawnCount}`;
    const plain = this.#launchOf(request, [...ancestors, taskId, mark]);
    requireLaunchable(plain);
    const sandbox = await this.#confinement.sandboxFor(request);
    this.#refuseIfEnded();
    await makeScratch(taskId);
    await this.#task.beforeSpawn();
    this.#refuseIfEnded();

    // Nothing is awaited after a child has started, so `endAll` sees it and the caller misses none of its events.
    let wrapped = plain;
    if (sandbox) wrapped = this.#confinement.wrap(sandbox, plain, request.writable);
    else if (request.role === 'agent') wrapped = { ...plain, command: withLockLimit(plain.command, taskId) };
    const child = launch(wrapped, [taskId, mark]);
    if (!hasStarted(child)) throw (await once(child, 'error'))[0];
    // Writing to a child that has exited fails. That error is ignored, because the child's exit explains more.
    child.stdin.on('error', () => {});
    const { role, opaque, shellDepth } = request;
    this.#spawned.set(child, {
      role,
      opaque,
      shellDepth,
      mark,
      wrappers: sandbox?.wrappers ?? 0,
      ...this.#register(child),
    });
    return child;
  }

  canConfine(): Promise<boolean> {
    return this.#confinement.isPossible();
  }

  async end(child: ChildProcessWithoutNullStreams): Promise<void> {
    const spawned = this.#spawned.get(child);
    if (spawned) await endSpawned([spawned], spawned.mark, new Promise((done) => child.once('exit', done)));
  }

  async toolCpuMs(commands?: OpenCommands): Promise<number> {
    return this.#spawned.size === 0 ? 0 : this.#meter.read([...this.#spawned.values()], await nextScan(), commands);
  }

  async endAll(): Promise<void> {
    this.#ended = true;
    if (this.#spawned.size === 0) return;
    const all = [...this.#spawned.values()];
    await endSpawned(all, this.#task.taskId);
    await Promise.all(all.map(({ recorded }) => recorded));
    forgetSessions(all.map(({ session }) => session));
  }

  #launchOf({ command, cwd, env: added, secrets = [] }: SpawnRequest, marks: string[]): Launch {
    const { taskId, folder, env, settings, keyVariables } = this.#task;
    const inherited = withoutSecrets(env, [...settings.env_allow, ...secrets], keyVariables);
    const workingFolder = cwd ?? folder;
    return {
      command,
      cwd: workingFolder,
      env: { ...inherited, PWD: workingFolder, ...added, ...taskVariables(taskId, markerOf(marks)) },
    };
  }

  #register(child: ChildProcess & { pid: number }): Pick<TrackedProcess, 'session' | 'recorded'> {
    try {
      // Node has not waited for the child yet, so the child is in the table even if it has already exited.
      const entry = processTable.read(child.pid);
      if (!entry) throw new ErrandError('unsupported', 'errand cannot see the process that it has just started.');
      const identity = identityOf(entry);
      const session = recordSession(this.#task.taskId, identity, child);
      const recorded = this.#task.record(identity).catch((error: unknown) => {
        this.#task.warn(`A process of this task could not be recorded: ${messageOf(error)}`);
      });
      return { session, recorded };
    } catch (error) {
      process.kill(-child.pid, 'SIGKILL');
      throw error;
    }
  }

  #refuseIfEnded(): void {
    if (this.#ended) throw new ErrandError('wrong_state', 'The task has ended, so it can start no process.');
  }
}

function endSpawned(spawned: SpawnedProcess[], mark: string, exited?: Promise<unknown>): Promise<void> {
  const wrappers = spawned.filter(({ wrappers }) => wrappers > 0).map(({ session }) => session.pid);
  return sweep({ marks: [mark], sessions: spawned.map(({ session }) => session) }, { wrappers, exited });
}

/**
 * Checked beforehand, because ENOENT does not say whether the folder or the program is missing, and a sandbox
 * hides it.
 */
function requireLaunchable({ command: [name = ''], cwd, env }: Launch): void {
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new ErrandError('not_found', `Cannot start ${name}: the folder ${cwd} does not exist.`);
  }
  if (!findProgram(name, { env, cwd })) {
    const problem = name.includes('/') ? 'it does not exist or is not executable' : 'it is not on the PATH';
    throw new ErrandError('not_found', `Cannot start ${name}: ${problem}.`);
  }
}

/** Starts the command in a new session. A child that could not start has no pid, and emits `error`. */
function launch({ command: [program = '', ...args], cwd, env }: Launch, marks: string[]): ChildProcess {
  return usingTag(marks, (tag) =>
    spawn(program, args, { cwd, env, detached: true, stdio: withTag(['pipe', 'pipe', 'pipe'], tag) }),
  );
}

function hasStarted(child: ChildProcess): child is ChildProcessWithoutNullStreams & { pid: number } {
  return child.pid !== undefined;
}
