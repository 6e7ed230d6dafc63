import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { ErrandError } from '../core/errors.ts';
import type { ProcessIdentity, SpawnRequest, TaskProcesses } from '../core/processes.ts';
import type { Environment, Settings } from '../core/settings.ts';
import type { Worktree } from '../core/worktree.ts';
import { CpuMeter } from './cpu-meter.ts';
import { taskVariables, withoutSecrets } from './environment.ts';
import { identityOf } from './identity.ts';
import { nextScan } from './scan.ts';
import { makeScratch } from './scratch.ts';
import { forgetSessions, noteSession, type Session } from './sessions.ts';
import { sweep } from './sweep.ts';
import { processTable } from './table/index.ts';

export interface TaskProcessesOptions {
  taskId: string;
  /** The ids of the tasks above it. Ending one of them ends this task's processes too. */
  ancestors: string[];
  folder: string;
  worktree?: Worktree;
  settings: Pick<Settings, 'access' | 'sandbox' | 'env_allow'>;
  env: Environment;
  /** errand's home. */
  home: string;
  beforeSpawn(): Promise<void>;
  /** Stores a new process, so that it can be ended after a crash. */
  record(identity: ProcessIdentity): Promise<void>;
  warn(text: string): void;
}

export function createTaskProcesses(options: TaskProcessesOptions): TaskProcesses {
  const { taskId } = options;
  const spawned = new Map<ChildProcessWithoutNullStreams, { mark: string; session: Session; role: string }>();
  const meter = new CpuMeter();
  let ended = false;
  let count = 0;
  return {
    async spawn(request: SpawnRequest) {
      await makeScratch(taskId);
      await options.beforeSpawn();
      if (ended) throw new ErrandError('wrong_state', 'The task has ended, so it can start no process.');
      const mark = `${taskId}.${++count}`;
      const [program = '', ...args] = request.command;
      const child = spawn(program, args, {
        cwd: request.cwd ?? options.folder,
        detached: true,
        env: {
          ...withoutSecrets(options.env, [...options.settings.env_allow, ...(request.secrets ?? [])]),
          ...request.env,
          ...taskVariables(taskId, [...options.ancestors, taskId, mark]),
        },
      });
      const entry = child.pid === undefined ? undefined : processTable.read(child.pid);
      if (!entry) throw (await once(child, 'error'))[0];
      child.stdin.on('error', () => {});
      const identity = identityOf(entry);
      spawned.set(child, { mark, session: noteSession(taskId, identity, child), role: request.role });
      options.record(identity).catch(() => {});
      return child;
    },
    canConfine: async () => false,
    async end(child) {
      const one = spawned.get(child);
      if (one) await sweep({ marks: [one.mark], sessions: [one.session] });
    },
    async toolCpuMs() {
      if (spawned.size === 0) return 0;
      const all = [...spawned.values()];
      const scan = await nextScan();
      const agents = all.filter(({ role }) => role === 'agent').flatMap(({ session }) => scan.membersOf(session));
      const found = scan.find({ marks: all.map(({ mark }) => mark), sessions: all.map(({ session }) => session) });
      return meter.read(found, new Set(agents));
    },
    async endAll() {
      ended = true;
      if (spawned.size === 0) return;
      const sessions = [...spawned.values()].map(({ session }) => session);
      await sweep({ marks: [taskId], sessions });
      forgetSessions(sessions);
    },
  };
}
