import type { ChildProcess, ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { ProcessIdentity, SpawnRequest, TaskProcesses } from '../core/processes.ts';
import type { Settings } from '../core/settings.ts';
import { branded } from './brand.ts';
import { CpuMeter } from './cpu-meter.ts';
import { taskVariables, withoutSecrets } from './environment.ts';
import { identityOf } from './identity.ts';
import { hasStarted, type Launch, launch, requireLaunchable } from './launch.ts';
import { markerOf } from './marks.ts';
import { type ConfinedTask, Confinement } from './sandbox/confinement.ts';
import { nextScan, type Scan } from './scan.ts';
import { makeScratch } from './scratch.ts';
import { forgetSessions, noteSession, type Session } from './sessions.ts';
import { sweep } from './sweep.ts';
import { processTable } from './table/index.ts';
import type { ProcessEntry } from './table/types.ts';

export interface TaskProcessesOptions extends ConfinedTask {
  /** The ids of the tasks above it. Ending one of them ends this task's processes too. */
  ancestors: string[];
  settings: Pick<Settings, 'access' | 'sandbox' | 'env_allow'>;
  /** Variables that hold a model's key, whatever they are called. */
  keyVariables?: readonly string[];
  beforeSpawn(): Promise<void>;
  /** Stores a new process, so that it can be ended after a crash. */
  record(identity: ProcessIdentity): Promise<void>;
}

interface Spawned extends Pick<SpawnRequest, 'role' | 'opaque'> {
  mark: string;
  session: Session;
  /** How many of the sandbox's processes stand between errand and the command. */
  wrappers: number;
  recorded: Promise<void>;
}

/** Touches nothing until the first spawn: most builtin tasks never start a process. */
export function createTaskProcesses(options: TaskProcessesOptions): TaskProcesses {
  return new Processes(options);
}

class Processes implements TaskProcesses {
  readonly #task: TaskProcessesOptions;
  readonly #confinement: Confinement;
  readonly #meter = new CpuMeter();
  readonly #spawned = new Map<ChildProcess, Spawned>();
  #spawnCount = 0;
  #ended = false;

  constructor(task: TaskProcessesOptions) {
    this.#task = task;
    this.#confinement = new Confinement(task);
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

    // Nothing is awaited from here on. `endAll` must see the child, and the caller must not miss its events.
    const confined = sandbox && this.#confinement.wrap(sandbox, plain, request.writable);
    const child = launch(confined ?? (request.role === 'agent' ? branded(plain, taskId) : plain), [taskId, mark]);
    if (!hasStarted(child)) throw (await once(child, 'error'))[0];
    // Writing to a child that has exited fails, and its exit is the better account of that.
    child.stdin.on('error', () => {});
    const { role, opaque } = request;
    this.#spawned.set(child, { role, opaque, mark, wrappers: sandbox?.wrappers ?? 0, ...this.#register(child) });
    return child;
  }

  canConfine(): Promise<boolean> {
    return this.#confinement.isPossible();
  }

  async end(child: ChildProcessWithoutNullStreams): Promise<void> {
    const spawned = this.#spawned.get(child);
    if (spawned) await endSpawned([spawned], spawned.mark);
  }

  async toolCpuMs(): Promise<number> {
    if (this.#spawned.size === 0) return 0;
    const scan = await nextScan();
    const all = [...this.#spawned.values()];
    const found = scan.find({ marks: all.map(({ mark }) => mark), sessions: all.map(({ session }) => session) });
    return this.#meter.read(found, new Set(all.flatMap((spawned) => agentItself(spawned, scan))));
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
    const place = cwd ?? folder;
    return {
      command,
      cwd: place,
      env: { ...inherited, PWD: place, ...added, ...taskVariables(taskId, markerOf(marks)) },
    };
  }

  #register(child: ChildProcess & { pid: number }): Pick<Spawned, 'session' | 'recorded'> {
    try {
      // Node has not waited for it yet, so it is in the table even if it has already exited.
      const entry = processTable.read(child.pid);
      if (!entry) throw new ErrandError('unsupported', 'errand cannot see the process that it has just started.');
      const identity = identityOf(entry);
      const session = noteSession(this.#task.taskId, identity, child);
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

function endSpawned(spawned: Spawned[], mark: string): Promise<void> {
  const wrappers = spawned.filter(({ wrappers }) => wrappers > 0).map(({ session }) => session.pid);
  return sweep({ marks: [mark], sessions: spawned.map(({ session }) => session) }, { wrappers });
}

/** An agent program is often several processes, a launcher and the real one. Its tools get new sessions. */
function agentItself({ role, opaque, session, wrappers }: Spawned, scan: Scan): ProcessEntry[] {
  if (role !== 'agent') return [];
  const members = scan.membersOf(session);
  if (!opaque) return members;
  let agent = members.find(({ pid }) => pid === session.pid);
  for (let layer = 0; agent && layer < wrappers; layer++) {
    agent = scan.childrenOf(agent.pid).toSorted((a, b) => a.startedAt - b.startedAt)[0];
  }
  return agent ? [agent] : [];
}
