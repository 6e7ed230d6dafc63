import type { TaskProcesses } from '../../core/processes.ts';
import { addNote, type TaskRecord } from '../../core/record.ts';
import { makeScratch } from '../../processes/scratch.ts';
import { createTaskProcesses } from '../../processes/task-processes.ts';
import { footprintsNear, saveFootprint } from '../../store/footprints.ts';
import { recordProcess } from '../../store/runners.ts';
import { ancestorsOf, type TaskRow } from '../../store/task-rows.ts';
import { type ChangeWatch, watchChanges } from '../../workspace/changes/watch.ts';
import { environmentIn, recordAround } from '../../workspace/worktree/environment.ts';
import type { WorktreeRecord } from '../../workspace/worktree/records.ts';
import type { CallingTask, Host, TaskConnection } from '../host.ts';
import type { Recorder } from './recorder.ts';

/** Where an attempt works, with what it needs there. */
export interface Workplace {
  folder: string;
  /** The worktree that holds the folder: the task's own, or that of a task above it. */
  worktree: WorktreeRecord | undefined;
  processes: TaskProcesses;
  changes: ChangeWatch;
  connection: TaskConnection;
}

interface Occupant {
  task: TaskRow;
  record: TaskRecord;
  recorder: Recorder;
  recovering: boolean;
  caller: CallingTask;
}

export function openWorkplace(host: Host, { task, record, recorder, recovering, caller }: Occupant): Workplace {
  const { env, store } = host;
  const { db } = store;
  const { cwd: folder, settings } = caller.spec;
  const connection = host.connect(caller);
  const worktree = recordAround(folder, env);
  const processes = createTaskProcesses({
    taskId: task.id,
    ancestors: ancestorsOf(task),
    folder,
    worktree: record.worktree,
    settings,
    env: worktree ? environmentIn(worktree, env) : env,
    home: store.home,
    keyVariables: db.redactor.variables,
    brief: [caller.spec.goal, caller.spec.context].join('\n'),
    beforeSpawn: () => connection.listen(),
    record: (identity) => recorder.write(() => recordProcess(db, task.id, identity)),
    warn: (text) => recorder.observe({ type: 'warning', text }),
  });
  const changes = watchChanges({
    taskId: task.id,
    folder,
    scope: record.worktree?.path,
    env,
    recovering,
    scratch: () => makeScratch(task.id),
    footprints: {
      leave: (footprint) => void recorder.write(() => saveFootprint(db, footprint)),
      // As a write, so that it sees the footprints that this runner has yet to commit.
      near: (near, since) => store.write(() => footprintsNear(db, near, since), { patient: true }),
    },
  });
  return { folder, worktree, processes, changes, connection };
}

/** Once the task's processes are gone. What earlier attempts measured is kept. */
export async function measureFiles(workplace: Workplace | undefined, record: TaskRecord): Promise<void> {
  if (!workplace) return;
  const { modified, maybe, warnings } = await workplace.changes.finish();
  const certain = new Set([...record.filesModified, ...modified]);
  record.filesModified = [...certain].sort();
  record.filesMaybeModified = [...new Set([...record.filesMaybeModified, ...maybe])].filter(
    (path) => !certain.has(path),
  );
  for (const warning of warnings) addNote(record.warnings, warning);
}
